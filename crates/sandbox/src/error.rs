//! Why a command was not run.

use std::io;

/// Why a command was not run. A command that ran and failed is an [`Output`](crate::Output).
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// No command will run until a person fixes the machine or the settings.
    #[error("the sandbox cannot start: {cause}. {remedy}")]
    Unavailable { cause: String, remedy: String },
    /// This very command cannot be run.
    #[error("the command cannot be run: {0}")]
    BadCommand(String),
    /// The system refused something, as when it is out of processes or disk space.
    #[error("could not {doing}: {error}")]
    Io { doing: String, error: io::Error },
}

impl SandboxError {
    pub(crate) fn io(doing: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |error| Self::Io { doing: doing.into(), error }
    }
}
