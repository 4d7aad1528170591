//! What a run's folder tells a reader who takes no lock.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use crate::{EngineError, RunDir, Summary, history::History, journal, source};

impl RunDir {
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
        Ok(source::unpacked_path(self.path(), &self.history()?.process.source.entry))
    }

    fn history(&self) -> Result<History, EngineError> {
        History::of(journal::read(self)?, self)
    }
}
