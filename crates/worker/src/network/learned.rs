//! The hosts that a vigne's `setup` has reached on the default branch, on this machine.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use pinard_types::HostPattern;
use serde::{Deserialize, Serialize};

/// It can be learned again, so one that cannot be read counts as none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub setup: String,
    pub commit: String,
    pub has_passed: bool,
    pub hosts: BTreeSet<HostPattern>,
}

/// No run's id starts with a dot.
fn file(homes: &Path, vigne: &str) -> PathBuf {
    homes.join(".hosts").join(format!("{vigne}.json"))
}

impl Learned {
    /// What this very command has reached.
    pub fn read(homes: &Path, vigne: &str, setup: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(homes, vigne)).ok()?).ok().filter(|learned: &Self| learned.setup == setup)
    }

    /// Replaces what was known. After a failure it adds to that, since a second try has the first one's downloads.
    pub fn store(mut self, homes: &Path, vigne: &str) -> io::Result<Self> {
        let before = Self::read(homes, vigne, &self.setup);
        let before = before.filter(|before| !self.has_passed || !before.has_passed || before.commit == self.commit);
        self.hosts.extend(before.into_iter().flat_map(|before| before.hosts));
        let folder = homes.join(".hosts");
        let mut new = fs::create_dir_all(&folder).and_then(|()| tempfile::NamedTempFile::new_in(&folder))?;
        new.write_all(&serde_json::to_vec(&self)?)?;
        new.persist(file(homes, vigne))?;
        Ok(self)
    }
}
