//! How a command can end short of done, and the exit code for each way.

use std::{fmt::Display, path::Path, process::ExitCode};

use console::style;
use pinard_engine::EngineError;
use pinard_types::ActionError;

/// What a command gives.
pub type Outcome<T = ()> = Result<T, Failure>;

/// A message with the cause and the remedy.
#[derive(Debug)]
pub enum Failure {
    Failed(String),
    /// Wrong usage or configuration.
    Usage(String),
    /// The run is waiting.
    Waiting(String),
    Interrupted(String),
}

impl Failure {
    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// For `map_err` on a file operation.
    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::failed(format!("cannot use {}: {error}", path.display()))
    }

    pub fn message(&self) -> &str {
        let (Self::Failed(message) | Self::Usage(message) | Self::Waiting(message) | Self::Interrupted(message)) = self;
        message
    }

    /// Says it on standard error, and gives the exit code.
    pub fn report(&self) -> ExitCode {
        let (label, code) = match self {
            Self::Failed(_) => (style("error:").red(), 1),
            Self::Usage(_) => (style("error:").red(), 2),
            Self::Waiting(_) => (style("waiting:").yellow(), 3),
            Self::Interrupted(_) => (style("interrupted:").yellow(), 130),
        };
        crate::output::tell(format!("{} {}", label.for_stderr().bold(), crate::output::printable(self.message())));
        ExitCode::from(code)
    }
}

impl From<pinard_config::ConfigError> for Failure {
    fn from(error: pinard_config::ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<ActionError> for Failure {
    fn from(error: ActionError) -> Self {
        match error {
            ActionError::Invalid(message) => Self::Usage(message),
            other => Self::failed(other),
        }
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::NoSuchRun(_) | EngineError::UnknownOption(_) => Self::usage(error),
            other => Self::failed(other),
        }
    }
}

impl From<pinard_daemon::Error> for Failure {
    fn from(error: pinard_daemon::Error) -> Self {
        match error {
            pinard_daemon::Error::Setup(message) => Self::Usage(message),
            other => ActionError::from(other).into(),
        }
    }
}

impl From<pinard_sim::Error> for Failure {
    fn from(error: pinard_sim::Error) -> Self {
        Self::failed(format!("the simulator: {error}"))
    }
}

impl From<pinard_forge::Error> for Failure {
    fn from(error: pinard_forge::Error) -> Self {
        Self::failed(error)
    }
}
