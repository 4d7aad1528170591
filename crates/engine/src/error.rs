//! Why the engine could not do what was asked. A process that fails is no error here: it is an `Ending`.

use std::{io, path::PathBuf};

use pinard_types::UnknownOption;

/// The cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// A process file is missing, or cannot be compiled.
    #[error("{0}")]
    Source(String),
    #[error("there is no run in {}; check the run id and --runs-dir", .0.display())]
    NoSuchRun(PathBuf),
    #[error("there is already a run in {}; choose another run id", .0.display())]
    AlreadyExists(PathBuf),
    #[error("another program is working on the run in {}; try again when it waits or has ended", .0.display())]
    Busy(PathBuf),
    #[error("{}: line {line} is damaged ({cause}); restore the file from a backup, or start a new run", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error("{} has format {format}, which needs a newer Pinard; upgrade Pinard to open it", path.display())]
    NewerFormat { path: PathBuf, format: u64 },
    /// The source does not ask for the steps that the journal holds.
    #[error("step {step} differs: {difference}")]
    Diverged { step: u64, difference: String },
    #[error(transparent)]
    UnknownOption(#[from] UnknownOption),
    /// The run is not in a state that allows this.
    #[error("{0}")]
    Refused(String),
    #[error("cannot use {}: {cause}; check its permissions and the free disk space", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the process keeps computing without waiting for a step; look for a loop that never ends")]
    Stuck,
    #[error("the process engine failed, which is a bug in Pinard: {0}")]
    Internal(String),
}

/// Names the file that an I/O error is about.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, EngineError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, EngineError> {
        self.map_err(|cause| EngineError::Io { path: path.into(), cause })
    }
}
