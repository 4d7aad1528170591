//! A run's folder, and the lock that gives it one writer.

use std::{
    fs::{self, File, TryLockError},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use crate::{EngineError, Summary, error::AtPath, history::History, journal, source};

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

    /// Whether a run was created here.
    pub fn exists(&self) -> bool {
        match self.first_line() {
            Ok(line) => journal::is_whole(&line),
            // A journal that cannot be read is still somebody's run.
            Err(_) => self.journal().exists(),
        }
    }

    /// Fails if a newer Pinard wrote the journal, and for no other reason.
    pub fn check_format(&self) -> Result<(), EngineError> {
        match self.first_line().ok().and_then(|line| journal::newer_format(&line)) {
            Some(format) => Err(EngineError::NewerFormat { path: self.journal(), format }),
            None => Ok(()),
        }
    }

    fn first_line(&self) -> std::io::Result<Vec<u8>> {
        let mut line = Vec::new();
        BufReader::new(File::open(self.journal())?).read_until(b'\n', &mut line)?;
        Ok(line)
    }

    /// Reads the journal. It runs no JavaScript, takes no lock and never writes.
    pub fn summary(&self) -> Result<Summary, EngineError> {
        Ok(self.history()?.into_summary())
    }

    /// The run's own copy of its current process file.
    pub fn process_path(&self) -> Result<PathBuf, EngineError> {
        Ok(source::unpacked_path(&self.0, &self.history()?.process.source.entry))
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    fn history(&self) -> Result<History, EngineError> {
        History::of(journal::read(self)?, self)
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
