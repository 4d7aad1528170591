//! A run as its journal tells it.

use std::{collections::BTreeSet, fmt, time::Duration};

use jiff::Timestamp;
use pinard_types::{Gate, ModelUsage, RunId, Snapshot, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a run has done, and what it waits for.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub id: RunId,
    /// The name of the current process.
    pub process: String,
    /// Whether the current process took over from another.
    pub handed_over: bool,
    /// The current process's inputs.
    pub inputs: Value,
    pub dry_run: bool,
    pub ending: Option<Ending>,
    /// In the order of their numbers, those of earlier processes included.
    pub steps: Vec<StepSummary>,
    /// The open gates by step, oldest first.
    pub gates: Vec<(u64, Gate)>,
    /// The types of each pending event task. An empty list takes any type.
    pub awaited: Vec<Vec<String>>,
    /// The earliest end of a sleep or of an event task's timeout.
    pub wake_at: Option<Timestamp>,
    /// Includes what was spent on results that a rewind or a retry voided.
    pub usage: Usage,
    pub snapshot: Option<Snapshot>,
    /// The name of the journal that the latest rewind kept. When it changes, the files have to go back to `snapshot`.
    pub last_rewind: Option<String>,
    pub taken_events: BTreeSet<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub logs: Vec<LogLine>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The process returned this.
    Completed(Value),
    /// The message starts with `file:line:column` where that is known.
    Failed(String),
    /// The process called `ctx.halt`, or did not read a refusal.
    Halted { reason: String, payload: Value },
    /// The run was ended from outside.
    Stopped(String),
}

/// One step.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StepSummary {
    pub number: u64,
    /// The id given to `defineTask`, or `breakpoint` or `sleep`.
    pub task: String,
    pub title: Option<String>,
    pub kind: StepKind,
    /// Absent when they were so long that the journal holds only their digest. A gate's payload is always kept.
    pub args: Option<Value>,
    /// The number of the latest attempt.
    pub attempts: u32,
    /// When the latest attempt started.
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// What the process was given: a result, or an error's message.
    #[serde(flatten, serialize_with = "result_or_error")]
    pub result: Option<Result<Value, String>>,
    /// The step has no result, and nothing waits for one.
    pub cancelled: bool,
    /// Of the attempt that gave the result.
    pub usage: Usage,
    /// Of all attempts, once there is a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_model: Vec<ModelUsage>,
}

impl StepSummary {
    /// How long the latest attempt took.
    pub fn duration(&self) -> Option<Duration> {
        self.finished_at?.duration_since(self.started_at).try_into().ok()
    }

    /// Whether the process still waits for this step.
    pub fn is_pending(&self) -> bool {
        self.result.is_none() && !self.cancelled
    }
}

fn result_or_error<S: serde::Serializer>(result: &Option<Result<Value, String>>, to: S) -> Result<S::Ok, S::Error> {
    match result {
        Some(Ok(value)) => to.collect_map([("result", value)]),
        Some(Err(message)) => to.collect_map([("error", message)]),
        None => to.serialize_none(),
    }
}

/// What a step is, once the SDK's other kinds are mapped onto these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Agent,
    Shell,
    Action,
    Event,
    Breakpoint,
    Sleep,
    /// Its definition could not be understood, so it failed at once.
    Invalid,
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Agent => "agent",
            Self::Shell => "shell",
            Self::Action => "action",
            Self::Event => "event",
            Self::Breakpoint => "breakpoint",
            Self::Sleep => "sleep",
            Self::Invalid => "invalid",
        })
    }
}

/// One call of `ctx.log` or of `console`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LogLine {
    pub at: Timestamp,
    /// The newest step at the time; 0 before the first.
    pub after_step: u64,
    pub message: String,
}
