//! What the engine needs from the program around it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use pinard_types::{
    AgentSpec, Attempt, Earlier, Event, Gate, GateResponse, ModelUsage, ShellSpec, Snapshot, TaskOutcome, Usage,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::StepKind;

/// Carries out a run's steps, and holds its inbox.
#[async_trait]
pub trait Host: Send + Sync {
    /// Carries out one step, and returns soon once `cancel` fires. Steps of one run may overlap.
    async fn perform(&self, step: StepRequest, cancel: CancellationToken) -> TaskOutcome;

    /// What all attempts at an agent's step have cost so far. It is journaled with the step's outcome.
    fn usage(&self, _step: u64) -> Vec<ModelUsage> {
        vec![]
    }

    /// The queued events, oldest first. The engine skips those that its journal holds.
    async fn inbox(&self) -> Vec<Event>;

    /// The journal durably holds this event. It is said again whenever the event is still in the inbox.
    async fn taken(&self, _event_id: &str) {}

    /// Something happened just now. A replay tells nothing.
    fn progress(&self, _progress: Progress) {}
}

/// One attempt at a step that the host carries out.
#[derive(Debug, Clone, PartialEq)]
pub struct StepRequest {
    pub at: Attempt,
    /// The id given to `defineTask`.
    pub task: String,
    pub title: Option<String>,
    pub work: StepWork,
    /// The label that a worker needs for it.
    pub label: Option<String>,
    /// The process's inputs.
    pub inputs: Arc<Value>,
    /// The run's variables, with `BABYSITTER_RUN_ID` and `BABYSITTER_PROCESS_PATH`.
    pub env: BTreeMap<String, String>,
    /// For an agent: the latest results, shortened, oldest first.
    pub earlier: Vec<Earlier>,
    /// For an agent: the latest answers to gates that came with words, oldest first.
    pub responses: Vec<GateResponse>,
    /// The newest in the journal.
    pub snapshot: Option<Snapshot>,
}

/// What a step does.
#[derive(Debug, Clone, PartialEq)]
pub enum StepWork {
    Agent(Box<AgentSpec>),
    Shell(ShellSpec),
    Action { name: String, args: Value },
}

/// Progress of a live run. Every kind of step starts and finishes, waits included.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Started {
        step: u64,
        task: String,
        title: Option<String>,
        kind: StepKind,
    },
    Finished {
        step: u64,
        task: String,
        title: Option<String>,
        ok: bool,
        duration: Duration,
        usage: Usage,
    },
    Log {
        message: String,
    },
    /// A likely mistake that does not stop this run.
    Warning {
        message: String,
    },
    GateOpened {
        step: u64,
        gate: Gate,
    },
}
