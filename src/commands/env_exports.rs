//! `aoc env-exports`

use std::collections::BTreeMap;

use clap::ValueEnum;
use pinard_config::{Config, Credentials, Vignoble};

use super::Context;
use crate::{failure::Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// Only the conductor gets the owner's token
    #[arg(long, default_value = "worker")]
    role: Role,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Role {
    Worker,
    Conductor,
}

impl Args {
    pub(super) fn run(self, Context { environment, json }: Context) -> Outcome {
        let config = Vignoble::find(environment).ok().map(|it| Config::load(&it, environment)).transpose()?;
        let credentials = Credentials::load(environment, config.and_then(|config| config.gitlab_host).as_deref())?;
        let (protocol, host) = credentials.gitlab_url.split_once("://").unwrap_or_default();
        let ssh = credentials
            .ssh_key
            .as_ref()
            .map(|key| format!("ssh -i {} -o IdentitiesOnly=yes", quoted(&key.to_string_lossy())));
        let ca_file = credentials.ca_file.as_ref().map(|file| file.to_string_lossy());
        let token = environment.get(&credentials.token_env);
        let (name, email) = (credentials.git_name.as_deref(), credentials.git_email.as_deref());
        let owners = credentials.owner_token_env.as_deref().filter(|_| self.role == Role::Conductor);

        let wanted = [
            ("GITLAB_HOST", Some(host)),
            ("API_PROTOCOL", Some(protocol).filter(|&protocol| protocol != "https")),
            ("GITLAB_TOKEN", token),
            (&credentials.token_env, token),
            ("GIT_AUTHOR_NAME", name),
            ("GIT_COMMITTER_NAME", name),
            ("GIT_AUTHOR_EMAIL", email),
            ("GIT_COMMITTER_EMAIL", email),
            ("GIT_SSH_COMMAND", ssh.as_deref()),
            ("GIT_SSL_CAINFO", ca_file.as_deref()),
        ];
        let wanted = wanted.into_iter().chain(owners.map(|name| (name, environment.get(name))));
        let exports: BTreeMap<_, _> = wanted.filter_map(|(name, value)| Some((name, value?))).collect();
        let lines: Vec<_> = exports.iter().map(|(name, value)| format!("export {name}={}", quoted(value))).collect();
        output::report(json, &exports, lines.join("\n"));
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
