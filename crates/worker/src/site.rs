//! A folder with its confinement: where one task's commands run.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use pinard_api::TaskError;
use pinard_sandbox::{Command, Confinement, Ending, Output, SandboxError};
use tokio_util::sync::CancellationToken;

use crate::{door::Lobby, home};

/// For the worker's own scripts, which a task can stall, say with a named pipe where a file should be.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone)]
pub(crate) struct Site {
    /// With its symlinks resolved.
    pub dir: PathBuf,
    pub confinement: Confinement,
    /// Variables for the task's own commands.
    pub env: BTreeMap<String, String>,
    pub cancel: CancellationToken,
    /// Its doors to the outside, while the task works. There are none if the worker was given no program for them.
    pub lobby: Option<Arc<Lobby>>,
}

impl Site {
    /// One of the task's commands.
    pub fn command(&self, argv: &[&str]) -> Command {
        Command {
            env: self.env.clone(),
            home_programs: home::PROGRAMS,
            cancel: self.cancel.clone(),
            ..Command::new(argv, &self.dir)
        }
    }

    /// One of the worker's scripts, which the task's variables and programs must not steer.
    pub fn script(&self, script: &str, args: &[&str]) -> Command {
        let argv = [&["/bin/sh", "-c", script, "sh"], args].concat();
        Command { env: BTreeMap::new(), home_programs: &[], timeout: Some(SCRIPT_TIMEOUT), ..self.command(&argv) }
    }

    /// Runs a command. Its ending is never `Cancelled`, which is an error here.
    pub async fn run(&self, command: Command) -> Result<Output, TaskError> {
        match self.confinement.run(command).await {
            Ok(Output { ending: Ending::Cancelled, .. }) => Err(TaskError::cancelled()),
            Ok(output) => Ok(output),
            Err(error) => Err(task_error(error)),
        }
    }

    /// Runs a command without which the task cannot be tried. `doing` completes "could not ...".
    pub async fn require(&self, doing: &str, command: Command) -> Result<Output, TaskError> {
        let output = self.run(command).await?;
        if output.success() { Ok(output) } else { Err(TaskError::blocked(failure(doing, &output))) }
    }
}

pub(crate) fn task_error(error: SandboxError) -> TaskError {
    match error {
        SandboxError::BadCommand(_) => TaskError::failed(error),
        SandboxError::Unavailable { .. } | SandboxError::Io { .. } => TaskError::blocked(error),
    }
}

/// Says how a command failed.
pub(crate) fn failure(doing: &str, output: &Output) -> String {
    let ending = match output.ending {
        Ending::Exited(code) => format!("exit code {code}"),
        Ending::TimedOut | Ending::Cancelled => "it took too long".into(),
    };
    format!("could not {doing} ({ending}): {}", output.stderr.text().trim())
}

/// For the host's own file operations.
pub(crate) fn io_error(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> TaskError {
    move |error| {
        TaskError::blocked(format!("cannot use {}: {error}. Check its permissions and the free space", path.display()))
    }
}
