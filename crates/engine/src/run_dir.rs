//! A run's folder, and the lock that gives it one writer.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use crate::{EngineError, error::AtPath};

/// `<runs-dir>/<run-id>/`: the journal, the pinned source and `artifacts/`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RunDir(PathBuf);

impl RunDir {
    /// Names a folder, which need not exist. The path is made absolute, since tasks run elsewhere.
    pub fn new(path: PathBuf) -> Self {
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    /// Takes the lock unless somebody holds it. It has a file of its own, since a rewind replaces the journal.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>, EngineError> {
        let path = self.0.join(".lock");
        let file = File::options().create(true).append(true).open(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { file, dir: self.clone() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(EngineError::Io { path, cause }),
        }
    }
}

/// The proof that one may write to a run's folder.
#[derive(Debug)]
pub struct Lock {
    file: File,
    dir: RunDir,
}

impl Lock {
    pub fn dir(&self) -> &RunDir {
        &self.dir
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.file.unlock();
    }
}

/// Durably gives a file these bytes, all or none.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), EngineError> {
    let draft = path.with_extension("tmp");
    File::create(&draft).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all())).at(&draft)?;
    fs::rename(&draft, path).at(path)?;
    sync_name(path)
}

/// Makes a new file's or folder's name durable.
pub(crate) fn sync_name(path: &Path) -> Result<(), EngineError> {
    let Some(folder) = path.parent() else { return Ok(()) };
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}
