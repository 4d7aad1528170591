//! What can keep the daemon from doing something.

use pinard_forge::TaskApiError;
use pinard_types::{ActionError, TaskError};

pub type Result<T> = std::result::Result<T, Error>;

/// The cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that a person has to set up or fix first.
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Forge(#[from] pinard_forge::Error),
    #[error(transparent)]
    Git(#[from] pinard_git::GitError),
    #[error(transparent)]
    Store(#[from] pinard_store::StoreError),
    #[error(transparent)]
    Engine(#[from] pinard_engine::EngineError),
    #[error(transparent)]
    Task(#[from] TaskError),
    #[error(transparent)]
    Action(#[from] ActionError),
}

impl Error {
    pub fn invalid(message: impl ToString) -> Self {
        ActionError::Invalid(message.to_string()).into()
    }

    pub fn refused(message: impl ToString) -> Self {
        ActionError::Refused(message.to_string()).into()
    }

    pub fn failed(message: impl ToString) -> Self {
        ActionError::Failed(message.to_string()).into()
    }

    pub fn io(path: &std::path::Path, error: std::io::Error) -> Self {
        Self::Setup(format!("cannot use {}: {error}; check its permissions and the free disk space", path.display()))
    }

    /// Whether to wait and try again, rather than to give up.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Forge(error) => error.is_transient(),
            Self::Git(error) => error.is_transient(),
            Self::Store(_) | Self::Engine(pinard_engine::EngineError::Busy(_)) => true,
            _ => false,
        }
    }
}

impl From<pinard_config::ConfigError> for Error {
    fn from(error: pinard_config::ConfigError) -> Self {
        Self::Setup(error.0)
    }
}

impl From<Error> for ActionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Action(error) => error,
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<TaskApiError> for Error {
    fn from(error: TaskApiError) -> Self {
        match error {
            TaskApiError::Action(error) => error.into(),
            TaskApiError::Forge(error) => error.into(),
        }
    }
}

impl From<Error> for TaskApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Forge(error) => error.into(),
            other => Self::Action(other.into()),
        }
    }
}
