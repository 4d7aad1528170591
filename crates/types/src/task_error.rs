//! How a task can fail.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Why a task has no result. The message gives the cause and, where there is one, the remedy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct TaskError {
    pub kind: TaskErrorKind,
    pub message: String,
}

/// What a failure means for the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskErrorKind {
    /// The task itself failed: the process sees an `Error`.
    Failed,
    /// The task could not be tried, for a reason outside it, such as a broken sandbox.
    /// Nothing is journaled, so the step runs again once the cause is fixed.
    Blocked,
    /// Like `Blocked`, since the model's provider does not take the key. A daemon then holds the run.
    KeyRefused,
    /// The model's provider is down or its quota is spent. Nothing is journaled, and the step runs again by itself.
    Postponed {
        /// How long the provider asked to be left alone.
        retry_after: Option<Duration>,
        /// It did not turn the request down, but took too long over it.
        timed_out: bool,
    },
    /// The worker on another machine is gone. Nothing is journaled, and the step runs again from the last snapshot.
    Lost,
    /// Like `Blocked`, on another machine that has no worktree of the run, so the next try may go to any.
    Unfit,
    /// The task was stopped from outside. Nothing is journaled.
    Cancelled,
}

impl TaskError {
    /// See [`TaskErrorKind::Failed`].
    pub fn failed(message: impl ToString) -> Self {
        Self { kind: TaskErrorKind::Failed, message: message.to_string() }
    }

    /// See [`TaskErrorKind::Blocked`].
    pub fn blocked(message: impl ToString) -> Self {
        Self { kind: TaskErrorKind::Blocked, message: message.to_string() }
    }

    /// See [`TaskErrorKind::KeyRefused`].
    pub fn key_refused(message: impl ToString) -> Self {
        Self { kind: TaskErrorKind::KeyRefused, message: message.to_string() }
    }

    /// See [`TaskErrorKind::Postponed`].
    pub fn postponed(message: impl ToString, retry_after: Option<Duration>) -> Self {
        Self { kind: TaskErrorKind::Postponed { retry_after, timed_out: false }, message: message.to_string() }
    }

    /// Postponed, because the provider took too long over a request.
    pub fn timed_out(message: impl ToString) -> Self {
        Self { kind: TaskErrorKind::Postponed { retry_after: None, timed_out: true }, message: message.to_string() }
    }

    /// See [`TaskErrorKind::Lost`].
    pub fn lost(worker: &str) -> Self {
        Self { kind: TaskErrorKind::Lost, message: format!("the worker {worker} is gone") }
    }

    /// See [`TaskErrorKind::Cancelled`].
    pub fn cancelled() -> Self {
        Self { kind: TaskErrorKind::Cancelled, message: "the task was stopped".into() }
    }
}
