//! `aoc init`

mod permissions;
mod questions;

use std::{
    fs, io,
    io::{IsTerminal, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use pinard_agent::default_key_variable;
use pinard_config::{Environment, Provider, SCHEMA_FILE, Starter, starter_credentials, vignes_schema};
use pinard_types::check_name;
use serde_json::json;

use super::{Context, Sandbox};
use crate::{
    failure::{Failure, Outcome},
    output,
};

const USUAL_PROVIDER: &str = "anthropic";

#[derive(clap::Args)]
pub struct Args {
    /// Makes the folder vignoble-NAME; without a name, the current folder becomes the vignoble
    name: Option<String>,
    /// The folder to use instead
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
    /// GitLab's host name or URL; writes credentials.yaml too, if there is none
    #[arg(long, value_name = "HOST")]
    gitlab_host: Option<String>,
    /// The same for a Gitea
    #[arg(long, value_name = "HOST", conflicts_with_all = ["gitlab_host", "gitlab_group"])]
    gitea_host: Option<String>,
    /// The same for GitHub: github.com, or an Enterprise Server
    #[arg(long, value_name = "HOST", conflicts_with_all = ["gitlab_host", "gitlab_group", "gitea_host"])]
    github_host: Option<String>,
    /// The group of repos that are given without one
    #[arg(long, value_name = "GROUP")]
    gitlab_group: Option<String>,
    /// Your username there, for credentials.yaml: only your word starts work
    #[arg(long, value_name = "USERNAME")]
    owner: Option<String>,
    /// The first repository, such as group/api
    #[arg(long)]
    repo: Option<String>,
    /// The command that tests a change to that repository; by default the plan names one
    #[arg(long, value_name = "COMMAND", requires = "repo")]
    test_command: Option<String>,
    /// The model's provider; by default anthropic
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The model; anthropic, openai and gemini have a default
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// The model's address, if it is not the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// What confines the tasks
    #[arg(long, default_value = "bubblewrap")]
    sandbox: Sandbox,
}

/// Which of the two files are still to be written.
#[derive(Clone, Copy)]
struct Missing {
    vignes: bool,
    credentials: bool,
}

impl Args {
    pub(super) async fn run(mut self, Context { environment, json }: Context<'_>) -> Outcome {
        self.name.as_deref().map(|name| check_name("vignoble name", name)).transpose().map_err(Failure::usage)?;
        let named = self.name.as_ref().map(|name| format!("vignoble-{}", name.trim_start_matches("vignoble-")).into());
        let folder = self.path.clone().or(named);
        let root = folder.as_ref().map_or(environment.current_dir.clone(), |it| environment.current_dir.join(it));
        let (vignes, credentials) = (root.join("vignes.yaml"), environment.credentials_path());
        let missing = Missing { vignes: !vignes.exists(), credentials: !credentials.exists() };

        let has_terminal = !json && io::stdin().is_terminal() && io::stderr().is_terminal();
        let secrets = if has_terminal { questions::ask(&mut self, missing, environment)? } else { vec![] };
        let (forge, host) = self.forge();
        host.map(|host| forge.url(host)).transpose().map_err(Failure::usage)?;
        let new_host = host.filter(|_| missing.credentials);
        if !missing.vignes && new_host.is_none() {
            return Err(Failure::usage(format!("{} is already a vignoble; edit its vignes.yaml", root.display())));
        }
        let key_variable = default_key_variable(self.provider()).map_err(Failure::usage)?;

        let mut written = vec![];
        if missing.vignes {
            written.push(create(&vignes, &self.starter().text(&vignes, environment)?, 0o644)?);
            let beside =
                [(".gitignore", "/.state/\n/logs/\n/parcelles/*/runs/\n".into()), (SCHEMA_FILE, vignes_schema())];
            for (name, text) in beside.iter().filter(|(name, _)| !root.join(name).exists()) {
                create(&root.join(name), text, 0o644)?;
            }
        } else {
            output::tell(format!("Kept {} as it is.", vignes.display()));
        }
        match new_host {
            Some(host) => {
                written.push(create(&credentials, &starter_credentials(forge, host, self.owner.as_deref()), 0o600)?)
            }
            None if missing.credentials => {
                output::warn("there is no credentials.yaml; `aoc init --gitlab-host HOST --owner YOU` writes it")
            }
            None => output::tell(format!("Kept {}: its owner and host hold.", credentials.display())),
        }
        if new_host.is_some() && self.owner.is_none() {
            output::warn(format!("no issue starts by itself until you set `owner` in {}", credentials.display()));
        }
        if !secrets.is_empty() {
            let file = credentials.with_file_name("env");
            add_secrets(&file, &secrets).map_err(Failure::at(&file))?;
            written.push(file);
        }

        let lines: Vec<_> = written.iter().map(|file| format!("Wrote {}", file.display())).collect();
        output::report(json, &json!({"path": root, "written": written}), lines.join("\n"));
        let needed = [
            new_host.or(host.filter(|_| forge != Provider::default())).and(Some(forge.token_variable())),
            key_variable.filter(|_| missing.vignes),
        ];
        let unsaved = needed.into_iter().flatten().filter(|name| secrets.iter().all(|(saved, _)| saved != name));
        let mut with_secrets = environment.clone();
        with_secrets.variables.extend(secrets.iter().map(|(name, value)| (name.to_string(), value.clone())));
        permissions::explain(forge, &root, &with_secrets).await;
        output::tell(next_steps(folder, missing.vignes && self.repo.is_none(), unsaved, environment));
        Ok(())
    }

    fn forge(&self) -> (Provider, Option<&str>) {
        match (&self.gitea_host, &self.github_host) {
            (Some(host), _) => (Provider::Gitea, Some(host)),
            (_, Some(host)) => (Provider::GitHub, Some(host)),
            _ => (Provider::GitLab, self.gitlab_host.as_deref()),
        }
    }

    fn provider(&self) -> &str {
        self.provider.as_deref().unwrap_or(USUAL_PROVIDER)
    }

    fn starter(&self) -> Starter<'_> {
        let (forge, host) = self.forge();
        Starter {
            forge,
            host,
            group: self.gitlab_group.as_deref(),
            sandbox: self.sandbox.into(),
            provider: self.provider(),
            model: self.model.as_deref(),
            base_url: self.base_url.as_deref(),
            repo: self.repo.as_deref(),
            test_command: self.test_command.as_deref(),
        }
    }
}

fn next_steps<'a>(
    folder: Option<PathBuf>,
    needs_vigne: bool,
    variables: impl Iterator<Item = &'a str>,
    environment: &Environment,
) -> String {
    let mut steps = Vec::from_iter(folder.map(|folder| format!("cd {}", folder.display())));
    steps.extend(needs_vigne.then(|| "aoc add vigne NAME --repo GROUP/PROJECT".into()));
    steps.extend(variables.filter(|name| environment.get(name).is_none()).map(|name| format!("export {name}=...")));
    format!(
        "\nNext:\n{}  aoc doctor\n  aoc daemon start",
        String::from_iter(steps.iter().map(|it| format!("  {it}\n")))
    )
}

/// Writes a file that does not exist yet.
fn create(file: &Path, text: &str, mode: u32) -> Outcome<PathBuf> {
    file.parent().map(fs::create_dir_all).transpose().map_err(Failure::at(file))?;
    let new = fs::File::options().write(true).create_new(true).mode(mode).open(file);
    new.and_then(|mut new| new.write_all(text.as_bytes())).map_err(Failure::at(file))?;
    Ok(file.to_owned())
}

/// Adds to the `env` file, which only this user may read from now on.
fn add_secrets(path: &Path, secrets: &[(&str, String)]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = fs::File::options().create(true).append(true).mode(0o600).open(path)?;
    file.set_permissions(fs::Permissions::from_mode(0o600))?;
    if fs::read(path)?.last().is_some_and(|last| *last != b'\n') {
        writeln!(file)?;
    }
    secrets.iter().try_for_each(|(name, value)| writeln!(file, "{name}='{value}'"))
}
