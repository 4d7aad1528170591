//! The `nats` section of credentials.yaml.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{ConfigError, Environment, account::env_file, forms::Span};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct NatsSection {
    pub user: Option<String>,
    url: Option<String>,
    password_env: Option<String>,
    pub credentials: Option<String>,
    ca_file: Option<String>,
    worker_timeout: Option<Span>,
}

/// How to reach NATS.
#[derive(Debug, Clone)]
pub struct Nats {
    /// The file that says so.
    pub file: PathBuf,
    /// One server's address, or several with commas between them.
    pub url: String,
    pub user: Option<String>,
    pub password_env: String,
    pub password: Option<SecretString>,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// How long a worker may be silent before its runs move.
    pub worker_timeout: Duration,
}

impl NatsSection {
    /// None if it names no server.
    pub fn check(self, file: &Path, environment: &Environment) -> Result<Option<Nats>, ConfigError> {
        let wrong = |problem: &str| ConfigError::at(file, problem);
        let Some(url) = self.url.map(|url| url.replace(' ', "")).filter(|url| !url.is_empty()) else { return Ok(None) };
        if url.contains('@') {
            return Err(wrong("nats.url must hold no user or password; use nats.user and nats.password_env"));
        }
        let is_named = self.password_env.is_some();
        let password_env = self.password_env.unwrap_or("PINARD_NATS_PASSWORD".into());
        if !Environment::is_name(&password_env) {
            return Err(wrong("nats.password_env must be the name of a variable, not the password itself"));
        }
        let password = environment.secret(&password_env);
        if password.is_none() && is_named && self.credentials.is_none() {
            let beside = env_file(file);
            let remedy = format!("set {password_env}, in the environment or in {}", beside.display());
            return Err(ConfigError(format!("the NATS password is missing: {remedy}")));
        }
        let worker_timeout = self.worker_timeout.map_or(Duration::from_secs(30), |span| span.0);
        if worker_timeout < Duration::from_secs(1) {
            return Err(wrong("nats.worker_timeout must be 1s or more"));
        }
        Ok(Some(Nats {
            file: file.to_owned(),
            url,
            user: self.user.map(|user| user.trim().to_owned()),
            password_env,
            password,
            credentials: environment.existing_file(file, "nats.credentials", self.credentials)?,
            ca_file: environment.existing_file(file, "nats.ca_file", self.ca_file)?,
            worker_timeout,
        }))
    }
}

impl PartialEq for Nats {
    fn eq(&self, other: &Self) -> bool {
        let key = |nats: &Self| {
            let password = nats.password.as_ref().map(|it| it.expose_secret().to_owned());
            let Self { url, user, credentials, ca_file, worker_timeout, .. } = nats.clone();
            (url, user, password, credentials, ca_file, worker_timeout)
        };
        key(self) == key(other)
    }
}
