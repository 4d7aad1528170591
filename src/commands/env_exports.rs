//! `aoc env-exports`

use std::collections::BTreeMap;

use clap::ValueEnum;
use pinard_config::{Account, Config, Credentials, Environment, Provider, Vignoble};

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    output,
};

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
        let credentials = Credentials::load(environment, config.as_ref())?;
        let mut exports = BTreeMap::new();
        // Git has one set of these variables, so the first account that has a setting gives it.
        for account in credentials.accounts.values().rev() {
            exports.extend(variables(account, self.role, environment)?);
        }
        let lines = exports.iter().map(|(name, value)| Ok(format!("export {name}={}", quoted(value)?)));
        let lines = lines.collect::<Outcome<Vec<_>>>()?;
        output::report(json, &exports, lines.join("\n"));
        Ok(())
    }
}

/// Those that the forge's own client and git go by.
fn variables(account: &Account, role: Role, environment: &Environment) -> Outcome<Vec<(String, String)>> {
    let token = environment.get(&account.token_env).filter(|_| account.app.is_none());
    let of_client = match account.provider {
        Provider::GitLab => vec![
            ("GITLAB_HOST", Some(account.host())),
            ("API_PROTOCOL", account.url.starts_with("http:").then_some("http")),
            ("GITLAB_TOKEN", token),
        ],
        Provider::Gitea => vec![("GITEA_SERVER_URL", Some(&*account.url)), ("GITEA_SERVER_TOKEN", token)],
        Provider::GitHub if account.host() == "github.com" => vec![("GH_TOKEN", token)],
        Provider::GitHub if account.host().ends_with(".ghe.com") => {
            vec![("GH_HOST", Some(account.host())), ("GH_TOKEN", token)]
        }
        Provider::GitHub => vec![("GH_HOST", Some(account.host())), ("GH_ENTERPRISE_TOKEN", token)],
    };
    let key = account.ssh_key.as_ref().map(|key| quoted(&key.to_string_lossy())).transpose()?;
    let ssh = key.map(|key| format!("ssh -i {key} -o IdentitiesOnly=yes"));
    let ca_file = account.ca_file.as_ref().map(|file| file.to_string_lossy());
    let (name, email) = (account.git_name.as_deref(), account.git_email.as_deref());
    let common = [
        (&*account.token_env, token),
        ("GIT_AUTHOR_NAME", name),
        ("GIT_COMMITTER_NAME", name),
        ("GIT_AUTHOR_EMAIL", email),
        ("GIT_COMMITTER_EMAIL", email),
        ("GIT_SSH_COMMAND", ssh.as_deref()),
        ("GIT_SSL_CAINFO", ca_file.as_deref()),
    ];
    let owners = account.owner_token_env.as_deref().filter(|_| role == Role::Conductor);
    let wanted = of_client.into_iter().chain(common).chain(owners.map(|name| (name, environment.get(name))));
    Ok(wanted.filter_map(|(name, value)| Some((name.into(), value?.into()))).collect())
}

fn quoted(text: &str) -> Outcome<String> {
    Ok(shlex::try_quote(text).map_err(Failure::usage)?.into_owned())
}
