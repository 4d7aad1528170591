//! credentials.yaml, and the `env` file beside it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use crate::{
    Account, Config, ConfigError, Environment, Nats, Provider, WEBHOOK_SECRET,
    account::{ForgeSection, env_file},
    forms::username,
    nats::NatsSection,
    yaml,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
struct CredentialsFile {
    owner: Option<String>,
    gitlab: Option<ForgeSection>,
    gitea: Option<ForgeSection>,
    github: Option<ForgeSection>,
    nats: Option<NatsSection>,
}

impl CredentialsFile {
    fn if_readable(environment: &Environment) -> Self {
        let file = environment.credentials_path();
        yaml::read_text(&file).and_then(|text| yaml::parse(&file, &text, &mut vec![])).unwrap_or_default()
    }

    fn secret_files(&self, environment: &Environment) -> Vec<PathBuf> {
        let file = environment.credentials_path();
        let keys = [&self.gitlab, &self.gitea, &self.github].into_iter().flatten().flat_map(ForgeSection::key_files);
        let named = keys.chain(self.nats.iter().flat_map(|nats| &nats.credentials));
        let named = named.map(|key| environment.path(key, file.parent().unwrap_or(&file)));
        [file.clone(), env_file(&file)].into_iter().chain(named).collect()
    }
}

/// Who Pinard is on each forge that a vignoble uses, and how it reaches other machines.
#[derive(Debug, Clone)]
pub struct Credentials {
    pub file: PathBuf,
    /// Never empty.
    pub accounts: BTreeMap<Provider, Account>,
    /// None unless `nats.url` is set.
    pub nats: Option<Nats>,
    /// None unless `webhooks` is set.
    pub webhook_secret: Option<SecretString>,
    pub warnings: Vec<String>,
    /// With the forge that each is for, whether or not this vignoble uses it.
    token_variables: BTreeMap<String, Provider>,
    secret_files: Vec<PathBuf>,
}

impl Credentials {
    /// Reads credentials.yaml, and the tokens from the variables that it names.
    ///
    /// One file may serve several vignobles, so only the forges of `config` need a token. With none, all in the file do.
    pub fn load(environment: &Environment, config: Option<&Config>) -> Result<Self, ConfigError> {
        let file = environment.credentials_path();
        if !file.exists() {
            let key = config.and_then(|config| config.providers().pop_first()).unwrap_or_default().key();
            let remedy = format!(
                "run `aoc init --{key}-host HOST --owner YOU` to write it, or set PINARD_CREDENTIALS to its path"
            );
            return Err(ConfigError::at(&file, format!("this file does not exist; {remedy}")));
        }
        let mut warnings = vec![];
        let parsed: CredentialsFile = yaml::parse(&file, &yaml::read_text(&file)?, &mut warnings)?;
        let (secret_files, CredentialsFile { owner, gitlab, gitea, github, nats }) =
            (parsed.secret_files(environment), parsed);
        let (sections, nats) = (
            [(Provider::GitLab, gitlab), (Provider::Gitea, gitea), (Provider::GitHub, github)],
            nats.unwrap_or_default(),
        );
        let written: BTreeSet<_> = sections.iter().filter(|(_, section)| section.is_some()).map(|it| it.0).collect();
        let used = config.map_or(written.clone(), Config::providers);
        let used = if used.is_empty() { [Provider::default()].into() } else { used };
        let owner = owner.as_deref().and_then(username).or(nats.user.clone());
        let webhook_secret = config.and_then(|config| config.webhooks.as_ref()).map(|_| {
            environment.secret(WEBHOOK_SECRET).ok_or_else(|| {
                ConfigError(format!(
                    "`webhooks` needs a secret: set {WEBHOOK_SECRET} to a long random text, in the environment or in {}",
                    env_file(&file).display()
                ))
            })
        });
        let mut credentials = Self {
            webhook_secret: webhook_secret.transpose()?,
            accounts: BTreeMap::new(),
            nats: None,
            token_variables: BTreeMap::new(),
            secret_files,
            file: file.clone(),
            warnings,
        };
        for (provider, section) in sections {
            let (host, mut section) =
                (config.and_then(|config| config.hosts.get(&provider)), section.unwrap_or_default());
            section.token_env = section.token_env.or_else(|| config?.token_variables.get(&provider).cloned());
            credentials.token_variables.extend(section.token_variables(provider).map(|name| (name, provider)));
            if !used.contains(&provider) {
                continue;
            }
            if let Some(other) = written
                .first()
                .filter(|_| host.is_none() && !written.contains(&provider) && provider == Provider::default())
            {
                let (name, key) = (other.name(), other.key());
                let remedy = format!("for {name}, say `pressoir: {{provider: {key}}}` in vignes.yaml");
                return Err(ConfigError::at(
                    &file,
                    format!("no {} is named, which a vigne is on by default; {remedy}", provider.name()),
                ));
            }
            credentials
                .accounts
                .insert(provider, section.check(provider, host.map(String::as_str), owner.as_deref(), environment)?);
        }
        Ok(Self { nats: nats.check(&file, environment)?, ..credentials })
    }

    /// The variables that may hold a token, as far as credentials.yaml can be read.
    pub fn variables_with_tokens(environment: &Environment, config: Option<&Config>) -> Vec<String> {
        let CredentialsFile { gitlab, gitea, github, .. } = CredentialsFile::if_readable(environment);
        let mut variables = vec!["PINARD_OWNER_GITLAB_TOKEN".into()];
        variables.extend(config.iter().flat_map(|config| config.token_variables.values().cloned()));
        for (provider, section) in [(Provider::GitLab, gitlab), (Provider::Gitea, gitea), (Provider::GitHub, github)] {
            variables.extend(
                section.unwrap_or_default().token_variables(provider).chain([provider.token_variable().into()]),
            );
        }
        variables
    }

    /// The same for the files that hold secrets, for a command that needs no token.
    pub fn files_with_secrets(environment: &Environment) -> Vec<PathBuf> {
        CredentialsFile::if_readable(environment).secret_files(environment)
    }

    /// What people call whoever runs the daemon.
    pub fn operator(&self) -> String {
        self.accounts.values().find_map(|account| account.owner.clone()).unwrap_or("the operator".into())
    }

    /// The variables that hold the forges' tokens and NATS's password.
    pub fn token_variables(&self) -> impl Iterator<Item = &String> {
        self.token_variables.keys().chain(self.nats.iter().map(|nats| &nats.password_env))
    }

    /// What a variable holds, if it is one of those.
    pub fn secret_in(&self, variable: &str) -> Option<String> {
        let of_nats = self.nats.as_ref().filter(|nats| nats.password_env == variable).map(|_| "NATS password".into());
        of_nats
            .or((variable == WEBHOOK_SECRET).then(|| "webhooks' secret".into()))
            .or(self.token_variables.get(variable).map(|provider| format!("{} token", provider.name())))
    }

    /// The files that hold secrets, which no task may see.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.secret_files.clone()
    }
}

impl Nats {
    /// Reads just the `nats` section of credentials.yaml, for a machine that has no business with a forge.
    pub fn load(environment: &Environment, warnings: &mut Vec<String>) -> Result<Self, ConfigError> {
        let file = environment.credentials_path();
        let missing = || {
            let remedy = "write `nats: {url: tls://nats.example.com:4222, user: NAME}` there; see docs/guides/fleet.md";
            ConfigError::at(&file, format!("no NATS server is named; {remedy}"))
        };
        if !file.exists() {
            return Err(missing());
        }
        let written: CredentialsFile = yaml::parse(&file, &yaml::read_text(&file)?, warnings)?;
        written.nats.unwrap_or_default().check(&file, environment)?.ok_or_else(missing)
    }
}

/// Sets the variables of the `env` file that are not set yet. Call it before any other thread exists.
pub fn load_env_file(environment: &Environment) -> Result<(), ConfigError> {
    read_env_file(environment, |text| dotenvy::from_read(text))
}

/// The variables of the `env` file, as it is now.
pub fn env_file_variables(inherited: &Environment) -> Result<BTreeMap<String, String>, ConfigError> {
    let lines = read_env_file(inherited, |text| dotenvy::from_read_iter(text).collect::<Result<Vec<_>, _>>())?;
    // Of two lines for one variable, the first counts.
    Ok(lines.into_iter().rev().collect())
}

fn read_env_file<T: Default>(
    environment: &Environment,
    parse: impl FnOnce(&[u8]) -> dotenvy::Result<T>,
) -> Result<T, ConfigError> {
    let file = env_file(&environment.credentials_path());
    if !file.is_file() {
        return Ok(T::default());
    }
    // The parser's own message would quote the line, secret and all.
    parse(yaml::read_text(&file)?.as_bytes()).map_err(|_| {
        ConfigError::at(&file, "each line must be NAME=value or export NAME=value; quote a value with spaces")
    })
}
