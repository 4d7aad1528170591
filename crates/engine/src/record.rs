//! The records of a journal. Their shapes are a stored format: any change but a new optional field
//! needs a new format number.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_types::{Gate, ModelUsage, RunId, Snapshot, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Ending, StepKind, source::Pin};

/// One line of a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Started(Started),
    Requested(Requested),
    Finished(Finished),
    /// Nothing waits for this event task any more, so it takes no event.
    Cancelled {
        step: u64,
        at: Timestamp,
    },
    Log {
        at: Timestamp,
        /// How many results the process had been given. A replay tells by it what is logged already.
        turn: usize,
        message: String,
    },
    Ended {
        at: Timestamp,
        #[serde(flatten)]
        ending: Ending,
        /// The failed step that made the run fail.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<u64>,
    },
    HandedOver(Process),
    Upgraded {
        at: Timestamp,
        source: Pin,
    },
    Rewound(Rewrite),
    Retried(Rewrite),
}

/// The first record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub format: u64,
    pub run: RunId,
    pub dry_run: bool,
    /// `ctx.runDir`. It may be in a step's arguments, so it stays the same when the folder moves.
    pub dir: String,
    pub env: BTreeMap<String, String>,
    #[serde(flatten)]
    pub process: Process,
}

/// The start of a process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub at: Timestamp,
    #[serde(rename = "process")]
    pub name: String,
    pub source: Pin,
    /// What `Math.random` and the effect ids are made from.
    pub seed: String,
    pub inputs: Value,
}

/// A step starts, or starts again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requested {
    pub step: u64,
    pub attempt: u32,
    pub at: Timestamp,
    pub task: String,
    pub kind: StepKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(flatten)]
    pub args: Args,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
}

/// A step's arguments, kept to check a replay against.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Args {
    #[serde(rename = "args")]
    Whole(Value),
    /// Long arguments mostly repeat earlier results, and would make a journal grow with the square of its steps.
    #[serde(rename = "args_sha256")]
    Digest(String),
}

/// What a step waits for, when nothing has to run for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Gate(Gate),
    Event { types: Vec<String>, until: Option<Timestamp> },
    Sleep { until: Timestamp },
}

impl Wait {
    /// When the wait ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Gate(_) => None,
            Self::Event { until, .. } => *until,
            Self::Sleep { until } => Some(*until),
        }
    }
}

/// A step's outcome. Its time is the process's clock until the next one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub step: u64,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub result: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
    /// Of the attempt that gave the outcome.
    #[serde(default, skip_serializing_if = "is_nothing")]
    pub usage: Usage,
    /// Of all attempts at the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_model: Vec<ModelUsage>,
}

impl Finished {
    /// An outcome that changed no files and cost nothing.
    pub fn new(step: u64, at: Timestamp, outcome: Result<Value, String>) -> Self {
        let (result, error) = outcome.map_or_else(|message| (Value::Null, Some(message)), |value| (value, None));
        Self { step, at, result, error, snapshot: None, usage: Usage::default(), by_model: vec![] }
    }
}

/// What must outlive the records that a rewind or a retry took out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub at: Timestamp,
    /// The name of the file that keeps the journal as it was.
    pub old_journal: String,
    pub next_step: u64,
    pub used: UsedAttempts,
    /// The run's total so far.
    pub usage: Usage,
    pub snapshot: Option<Snapshot>,
}

/// Steps up to `step` may have had attempts up to `attempt` that the journal no longer shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsedAttempts {
    pub step: u64,
    pub attempt: u32,
}

fn is_nothing(usage: &Usage) -> bool {
    usage.total() == 0
}
