//! `aoc add vigne` and `aoc add host`

use pinard_config::{NewVigne, Provider, Vignoble, add_vigne, allow_hosts, replace_file};
use pinard_types::HostPattern;
use serde_json::json;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    output,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Register a repository
    Vigne {
        /// A short name, which starts its runs' ids
        name: String,
        /// The project's path, such as group/api
        #[arg(long)]
        repo: String,
        /// gitlab or gitea; by default the one that vignes.yaml names at its top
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
    pub(super) fn run(self, Context { environment, json }: Context) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let vigne = match self {
            Self::Vigne { name, repo, forge, path, test_command, auto_merge } => {
                NewVigne { name, repo, forge, path, test_command, auto_merge }
            }
            Self::Host { hosts, project } => {
                replace_file(&vignoble.file, &allow_hosts(&vignoble, project.as_deref(), &hosts, environment)?)?;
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
        replace_file(&vignoble.file, &add_vigne(&vignoble, &vigne, environment)?)?;
        let added = json!({"name": vigne.name, "repo": vigne.repo, "file": vignoble.file});
        output::report(json, &added, format!("Added {} to {}", vigne.name, vignoble.file.display()));
        Ok(())
    }
}
