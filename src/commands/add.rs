//! `aoc add vigne` and `aoc add host`

use std::{sync::Arc, time::Duration};

use pinard_config::{
    Config, Credentials, Environment, NewVigne, Provider, Vignoble, add_vigne, allow_hosts, replace_file,
};
use pinard_daemon::Offline;
use pinard_runner::{Error, Repository, Session, projects_of};
use pinard_types::{HostPattern, SystemClock};
use serde_json::json;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    forges, output,
};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Subcommand)]
pub enum Args {
    /// Register a repository
    Vigne {
        /// A short name, which starts its runs' ids
        name: String,
        /// The project's path, such as group/api, or 'group/*' for each project in a group

        #[arg(long)]
        repo: String,
        /// With 'group/*': a project or a subgroup to leave out, in which * stands for anything
        #[arg(long, value_name = "PATTERN")]
        exclude: Vec<String>,
        /// gitlab, github or gitea; by default the one that vignes.yaml names at its top
        #[arg(long, value_name = "KIND", value_parser = |kind: &str| Provider::try_from(kind.to_owned()))]
        forge: Option<Provider>,
        /// A local checkout, to speed up the first clone
        #[arg(long, value_name = "FOLDER")]
        path: Option<String>,
        /// The command that tests a change before it is pushed; by default the plan names one
        #[arg(long, value_name = "COMMAND")]
        test_command: Option<String>,
        /// Merge once approved and green
        #[arg(long)]
        auto_merge: bool,
    },
    /// Let tasks reach more hosts
    Host {
        /// Such as example.com, '*.example.com' or 10.0.0.7:8080
        #[arg(required = true, value_name = "HOST")]
        hosts: Vec<HostPattern>,
        /// Only this vigne's tasks
        #[arg(long, value_name = "VIGNE")]
        project: Option<String>,
    },
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let vigne = match self {
            Self::Vigne { name, repo, forge, path, test_command, auto_merge, exclude } => {
                NewVigne { name, repo, forge, path, test_command, auto_merge, exclude }
            }
            Self::Host { hosts, project } => {
                let config = Offline::open(&vignoble)?.knowing(Config::load(&vignoble, environment)?)?;
                let entry = project.as_deref().map(|name| config.written_as(name));
                replace_file(&vignoble.file, &allow_hosts(&vignoble, entry, &hosts, environment)?)?;
                let names = hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                let said = format!("{} allows {names}, from the next task on", vignoble.file.display());
                output::report(json, &json!({"hosts": hosts, "project": project, "file": vignoble.file}), said);
                return Ok(());
            }
        };
        let path = vigne.path.as_ref().map(|path| environment.path(path, &environment.current_dir));
        if let Some(path) = path.as_ref().filter(|path| !path.is_dir()) {
            return Err(Failure::usage(format!(
                "--path: {} is not a folder; give a checkout, or leave it out",
                path.display()
            )));
        }
        let vigne = NewVigne { path: path.map(|path| path.display().to_string()), ..vigne };
        let edited = add_vigne(&vignoble, &vigne, environment)?;
        let found = look_up(Config::parse(&vignoble.file, &edited, environment)?, &vigne.name, environment).await?;
        replace_file(&vignoble.file, &edited)?;
        let added = json!({"name": vigne.name, "repo": vigne.repo, "file": vignoble.file});
        output::report(json, &added, format!("Added {}{found} to {}", vigne.name, vignoble.file.display()));
        Ok(())
    }
}

/// Fails if the forge says that there is no such project. Gives what to say of a group.
///
/// A vignoble may be set up before its token, or far from its forge, so no answer is only a warning.
async fn look_up(mut config: Config, name: &str, environment: &Environment) -> Outcome<String> {
    let provider = config.vignes.get(name).map(|vigne| vigne.provider).unwrap_or_default();
    config.vignes.retain(|other, _| other == name);
    let credentials = Credentials::load(environment, Some(&config));
    let asked = async {
        let account = credentials
            .map_err(Error::failed)?
            .accounts
            .remove(&provider)
            .ok_or_else(|| Error::failed("it has no account"))?;
        let session = Session::open(&account, forges::connect, Arc::new(SystemClock)).await.map_err(Error::failed)?;
        config.locate(provider, &account.url);
        let vigne = &config.vignes[name];
        if vigne.group().is_none() {
            return Repository::new(vigne, session.into(), "".as_ref()).project().await.map(|_| String::new());
        }
        let projects = projects_of(vigne, &session).await?;
        let covered = projects.iter().filter(|it| !it.is_archived && vigne.covers(&it.path).is_some()).count();
        Ok(format!(", which covers {covered} of the group's {} project(s),", projects.len()))
    };
    match tokio::time::timeout(PATIENCE, asked).await.unwrap_or_else(|_| Err(Error::failed("it does not answer"))) {
        Ok(found) => Ok(found),
        Err(Error::Setup(_)) => Err(Failure::usage(format!(
            "the bot cannot see {} on {}, so nothing is added; check --repo, and make the bot a member there",
            config.vignes[name].repo,
            provider.name()
        ))),
        Err(error) => {
            output::warn(format!("{} was not asked whether it exists, since {error}", provider.name()));
            Ok(String::new())
        }
    }
}
