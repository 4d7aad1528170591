//! A run's own copy of its source.
//!
//! `pinned/<sha256>.json` is what runs, and the journal names it. `source/` is the same as plain files, for people
//! and tasks to read, under a path that an upgrade does not change.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pinard_types::action::ProcessSource;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::check_path;
use crate::{
    EngineError, RunDir,
    error::AtPath,
    run_dir::{Lock, sync_name, write_atomically},
};

/// Names one version of a process's source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub entry: String,
    pub sha256: String,
}

impl Pin {
    /// Checks a source, which may come from outside, and names it.
    pub fn of(source: &ProcessSource) -> Result<Self, EngineError> {
        source.files.keys().try_for_each(|path| check_path(path)).map_err(EngineError::Source)?;
        if !source.files.contains_key(&source.entry) {
            return Err(EngineError::Source(format!("the process's files do not include {}", source.entry)));
        }
        Ok(Self { entry: source.entry.clone(), sha256: hex::encode(Sha256::digest(to_bytes(source)?)) })
    }

    /// Durably keeps a source in the run's folder.
    pub fn keep(lock: &Lock, source: &ProcessSource) -> Result<Self, EngineError> {
        let pin = Self::of(source)?;
        let folder = lock.dir().path().join("pinned");
        fs::create_dir_all(&folder).at(&folder)?;
        sync_name(&folder)?;
        write_atomically(&pin.path(lock.dir()), &to_bytes(source)?)?;
        Ok(pin)
    }

    /// Reads the kept source.
    pub fn load(&self, dir: &RunDir) -> Result<ProcessSource, EngineError> {
        let path = self.path(dir);
        let source = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        source.filter(|source| Self::of(source).is_ok_and(|pin| pin == *self)).ok_or_else(|| {
            EngineError::Source(format!(
                "{}, the run's copy of its process, is missing or changed; give it one with `aoc runs upgrade`",
                path.display()
            ))
        })
    }

    fn path(&self, dir: &RunDir) -> PathBuf {
        dir.path().join("pinned").join(format!("{}.json", self.sha256))
    }
}

/// Where `unpack` puts a file.
pub fn unpacked_path(run_dir: &Path, file: &str) -> PathBuf {
    run_dir.join("source").join(file)
}

/// Makes `source/` hold this source, unless it does.
pub fn unpack(lock: &Lock, source: &ProcessSource) -> Result<(), EngineError> {
    let path_of = |file: &str| unpacked_path(lock.dir().path(), file);
    if source.files.iter().all(|(file, text)| fs::read(path_of(file)).is_ok_and(|bytes| bytes == text.as_bytes())) {
        return Ok(());
    }
    if path_of("").exists() {
        fs::remove_dir_all(path_of("")).at(path_of(""))?;
    }
    source.files.iter().try_for_each(|(file, text)| {
        let path = path_of(file);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).at(&path)
    })
}

fn to_bytes(source: &ProcessSource) -> Result<Vec<u8>, EngineError> {
    serde_json::to_vec(source).map_err(|error| EngineError::Internal(error.to_string()))
}
