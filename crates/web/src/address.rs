//! How a command finds the running daemon.

use std::{fs, io, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use serde::{Deserialize, Serialize};

/// Where a daemon listens, and its secret. It has no `Debug`, so that the secret is never logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub secret: String,
    pub pid: u32,
}

impl Address {
    /// The address in `file`, if it holds one. The daemon that wrote it may have been killed since.
    pub fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    /// Writes it whole or not at all, for this user's eyes only.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        let draft = file.with_extension("tmp");
        let mut options = fs::OpenOptions::new();
        options
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(&serde_json::to_vec(self)?)?;
        fs::rename(draft, file)
    }
}
