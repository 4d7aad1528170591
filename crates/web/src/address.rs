//! How a command finds the running daemon, and how a bookmark finds the next one.

use std::{fs, io, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Where a daemon listens, and its secrets. It has no `Debug`, so that they are never logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    /// For the control API. It is new at each start, so a client that outlives its daemon gives nothing of worth to
    /// whoever has the port by then.
    pub secret: String,
    pub pid: u32,
    pub tokens: Tokens,
    /// Where colleagues reach the dashboard, if not at `url`.
    #[serde(default)]
    pub team_url: Option<String>,
}

/// The secrets that outlast a daemon. Each opens only its own routes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub dashboard: String,
    pub metrics: String,
    /// It opens the dashboard's views, and no action. Empty in a file that has none yet.
    #[serde(default)]
    pub read_only: String,
}

/// What one daemon leaves to the next.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedAddress {
    pub port: u16,
    pub tokens: Tokens,
}

impl Address {
    /// The address in `file`, if it holds one. The daemon that wrote it may have been killed since.
    pub fn read(file: &Path) -> Option<Self> {
        read(file)
    }

    /// Writes it whole or not at all, for this user's eyes only.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        write(self, file)
    }

    /// The link that opens the dashboard. A browser never sends the part after `#`.
    pub fn dashboard_link(&self) -> String {
        format!("{}/#token={}", self.team_url.as_ref().unwrap_or(&self.url), self.tokens.dashboard)
    }

    /// The same for somebody who is only to look.
    pub fn read_only_link(&self) -> String {
        format!("{}/#token={}", self.team_url.as_ref().unwrap_or(&self.url), self.tokens.read_only)
    }
}

impl Tokens {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { dashboard: new_secret()?, metrics: new_secret()?, read_only: new_secret()? })
    }
}

impl SavedAddress {
    /// None if the file is damaged, or has been edited to hold a token that could be guessed.
    pub fn read(file: &Path) -> Option<Self> {
        let is_strong = |token: &str| token.len() >= 32;
        let mut saved =
            read(file).filter(|Self { tokens, .. }| is_strong(&tokens.dashboard) && is_strong(&tokens.metrics))?;
        if !is_strong(&saved.tokens.read_only) {
            saved.tokens.read_only = new_secret().ok()?;
        }
        Some(saved)
    }

    pub fn write(&self, file: &Path) -> io::Result<()> {
        write(self, file)
    }
}

pub(crate) fn new_secret() -> io::Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(secret))
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn write(value: &impl Serialize, file: &Path) -> io::Result<()> {
    let draft = file.with_extension("tmp");
    let mut options = fs::OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?.write_all(&serde_json::to_vec(value)?)?;
    fs::rename(draft, file)
}
