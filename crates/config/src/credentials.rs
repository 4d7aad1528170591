//! credentials.yaml, and the `env` file beside it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{
    ConfigError, Environment, Nats,
    forms::{gitlab_url, username},
    nats::NatsSection,
    yaml,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
struct CredentialsFile {
    owner: Option<String>,
    gitlab: Option<GitLabSection>,
    nats: Option<NatsSection>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
struct GitLabSection {
    host: Option<String>,
    user: Option<String>,
    token_env: Option<String>,
    owner_token_env: Option<String>,
    ssh_key: Option<String>,
    git_name: Option<String>,
    git_email: Option<String>,
    reviewer: Option<String>,
    ca_file: Option<String>,
}

/// Who Pinard is on which GitLab, and whom it works for.
#[derive(Debug, Clone)]
pub struct Credentials {
    pub file: PathBuf,
    pub owner: Option<String>,
    /// With scheme, port and path prefix, and no last slash.
    pub gitlab_url: String,
    /// The account that the token is expected to belong to.
    pub user: Option<String>,
    pub token: SecretString,
    /// The variable that the token came from.
    pub token_env: String,
    /// The variable with the owner's own token, which no worker may ever get.
    pub owner_token_env: Option<String>,
    pub owner_token: Option<SecretString>,
    pub ssh_key: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub git_name: Option<String>,
    pub git_email: Option<String>,
    pub reviewer: Option<String>,
    /// None unless `nats.url` is set.
    pub nats: Option<Nats>,
    pub warnings: Vec<String>,
}

impl Credentials {
    /// Reads credentials.yaml, and the token from the variable that it names.
    ///
    /// `default_host` counts if the file names none.
    pub fn load(environment: &Environment, default_host: Option<&str>) -> Result<Self, ConfigError> {
        let file = environment.credentials_path();
        let wrong = |problem: String| ConfigError::at(&file, problem);
        if !file.exists() {
            let remedy =
                "run `aoc init --gitlab-host HOST --owner YOU` to write it, or set PINARD_CREDENTIALS to its path";
            return Err(wrong(format!("this file does not exist; {remedy}")));
        }
        let mut warnings = vec![];
        let written: CredentialsFile = yaml::parse(&file, &yaml::read_text(&file)?, &mut warnings)?;
        let gitlab = written.gitlab.unwrap_or_default();
        let host = gitlab.host.or(default_host.map(str::to_owned));
        let host = host.ok_or_else(|| wrong("no GitLab is named; add `gitlab: {host: gitlab.example.com}`".into()))?;

        let token_env = gitlab.token_env.unwrap_or("PINARD_GITLAB_TOKEN".into());
        for (key, name) in [("token_env", Some(&token_env)), ("owner_token_env", gitlab.owner_token_env.as_ref())] {
            if name.is_some_and(|name| !Environment::is_name(name)) {
                return Err(wrong(format!("gitlab.{key} must be the name of a variable, not the token itself")));
            }
        }
        let token = environment.secret(&token_env).ok_or_else(|| {
            ConfigError(format!(
                "the GitLab token is missing: set {token_env} to the bot's access token (scopes: api, \
                 write_repository), in the environment or in {}",
                env_file(&file).display()
            ))
        })?;

        let name = |name: Option<String>| name.as_deref().and_then(username);
        let nats = written.nats.unwrap_or_default();
        let owner = name(written.owner).or(name(nats.user.clone()));
        Ok(Self {
            gitlab_url: gitlab_url(&host).map_err(wrong)?,
            user: name(gitlab.user),
            ssh_key: environment.existing_file(&file, "gitlab.ssh_key", gitlab.ssh_key)?,
            ca_file: environment.existing_file(&file, "gitlab.ca_file", gitlab.ca_file)?,
            git_name: gitlab.git_name,
            git_email: gitlab.git_email,
            reviewer: name(gitlab.reviewer).or(owner.clone()),
            nats: nats.check(&file, environment)?,
            file: file.clone(),
            owner,
            token,
            token_env,
            owner_token: gitlab.owner_token_env.as_deref().and_then(|name| environment.secret(name)),
            owner_token_env: gitlab.owner_token_env,
            warnings,
        })
    }

    /// Whether both sign in to GitLab in the same way, and expect the same account.
    pub fn sign_in_as(&self, other: &Self) -> bool {
        self.token.expose_secret() == other.token.expose_secret()
            && (&self.user, &self.ca_file) == (&other.user, &other.ca_file)
    }

    /// What to say when GitLab does not take the token.
    pub fn token_refused(&self, cause: impl std::fmt::Display) -> String {
        format!(
            "the token in {} does not work ({cause}); make a new one for the bot at {}/-/user_settings/personal_access_tokens \
             with the scopes api and write_repository, and set that variable to it, in the environment or in {}",
            self.token_env,
            self.gitlab_url,
            env_file(&self.file).display()
        )
    }

    /// The variables that hold GitLab's tokens and NATS's password.
    pub fn token_variables(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.token_env)
            .chain(&self.owner_token_env)
            .chain(self.nats.iter().map(|nats| &nats.password_env))
    }

    /// The files that hold secrets, which no task may see.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let of_nats = self.nats.as_ref().and_then(|nats| nats.credentials.clone());
        [self.file.clone(), env_file(&self.file)].into_iter().chain(self.ssh_key.clone()).chain(of_nats).collect()
    }
}

impl Nats {
    /// Reads just the `nats` section of credentials.yaml, for a machine that has no business with GitLab.
    pub fn load(environment: &Environment, warnings: &mut Vec<String>) -> Result<Self, ConfigError> {
        let file = environment.credentials_path();
        let missing = || {
            let remedy = "write `nats: {url: tls://nats.example.com:4222, user: NAME}` there; see docs/fleet.md";
            ConfigError::at(&file, format!("no NATS server is named; {remedy}"))
        };
        if !file.exists() {
            return Err(missing());
        }
        let written: CredentialsFile = yaml::parse(&file, &yaml::read_text(&file)?, warnings)?;
        written.nats.unwrap_or_default().check(&file, environment)?.ok_or_else(missing)
    }
}

pub(crate) fn env_file(credentials: &Path) -> PathBuf {
    credentials.with_file_name("env")
}

/// Sets the variables of the `env` file that are not set yet. Call it before any other thread exists.
pub fn load_env_file(environment: &Environment) -> Result<(), ConfigError> {
    read_env_file(environment, |text| dotenvy::from_read(text))
}

/// `inherited` with the variables of the `env` file that it lacks, as that file is now.
pub fn with_env_file(inherited: &Environment) -> Result<Environment, ConfigError> {
    let mut environment = inherited.clone();
    for (name, value) in read_env_file(inherited, |text| dotenvy::from_read_iter(text).collect::<Result<Vec<_>, _>>())?
    {
        environment.variables.entry(name).or_insert(value);
    }
    Ok(environment)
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
