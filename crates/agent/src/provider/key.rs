//! The key for a request: a fixed one, or a token that a command prints and that expires.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use pinard_types::model::ModelError;
use secrecy::{ExposeSecret, SecretString};
use tokio::{process::Command, sync::Mutex};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// A shell command that prints a fresh token. It has no `Debug`, since its variables hold secrets.
pub struct TokenCommand {
    /// The variable that it was read from, for messages.
    pub variable: String,
    pub script: String,
    /// Its whole environment.
    pub variables: BTreeMap<String, String>,
}

pub(super) struct Key {
    current: Mutex<Option<SecretString>>,
    pub command: Option<TokenCommand>,
}

impl Key {
    pub fn fixed(key: Option<&SecretString>) -> Self {
        let key = key.map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        Self { current: Mutex::new(key.map(SecretString::from)), command: None }
    }

    pub fn printed_by(command: TokenCommand) -> Self {
        Self { current: Mutex::default(), command: Some(command) }
    }

    /// The key to use, which is a new one if there is a command and the last was `refused`.
    pub async fn get(&self, refused: Option<&str>) -> Result<Option<SecretString>, ModelError> {
        let mut current = self.current.lock().await;
        if let Some(command) = &self.command
            && current.as_ref().is_none_or(|key| Some(key.expose_secret()) == refused)
        {
            let token = command.run().await.map_err(|why| ModelError::Misconfigured {
                message: format!(
                    "the command in {} gave no token: {why}. Run it in a shell to see why",
                    command.variable
                ),
            })?;
            *current = Some(token);
        }
        Ok(current.clone())
    }
}

impl TokenCommand {
    /// What it writes on failing is not passed on, since errors are posted where others read them.
    async fn run(&self) -> Result<SecretString, String> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.script]).env_clear().envs(&self.variables).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(COMMAND_TIMEOUT, command.output()).await;
        let output = output.map_err(|_| "it did not end in a minute")?.map_err(|error| error.to_string())?;
        match String::from_utf8_lossy(&output.stdout).trim() {
            _ if !output.status.success() => Err(output.status.to_string()),
            token if token.is_empty() || token.contains(char::is_whitespace) => Err("it must print one word".into()),
            token => Ok(token.into()),
        }
    }
}
