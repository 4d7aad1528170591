//! The daemon's link to other machines: workers that carry out its tasks, and funders that pay for them.

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    ActionError, Attempt, Event, Executor, ModelCall, RunId, TaskError, WorkerCard, WorkerStatus,
    action::{Pledge, PledgeStanding},
    model::{ModelError, Reply, Request},
};

/// The other machines, as the daemon sees them.
#[async_trait]
pub trait Fleet: Send + Sync {
    /// Answers workers and funders for as long as it is polled. Nothing else here works meanwhile unless it is.
    async fn serve(&self, daemon: Arc<dyn Registry>) -> Infallible;

    /// Waits until a worker is ready for one task. It fails with [`Lost`](crate::TaskErrorKind::Lost) if the worker
    /// that was asked for is gone.
    async fn reserve(&self, run: &RunId, wish: Wish) -> Result<Reservation, TaskError>;

    /// Has a worker ask at once which of its stays are over. One that does not hear of it asks soon anyway.
    async fn nudge(&self, assignment: &Assignment);

    /// The workers that are alive.
    fn workers(&self) -> Vec<WorkerStatus>;

    /// What is wrong with the link, with the remedy.
    fn problem(&self) -> Option<String>;

    /// Publishes an event, of a run in that parcelle or of none. Repeating it is harmless.
    async fn publish(&self, parcelle: Option<&str>, event: &Event) -> Result<(), String>;

    /// Has the machine behind a pledge ask its model. None if that machine does not answer.
    async fn ask_funder(&self, pledge: &Pledge, request: &Request) -> Option<Funded>;
}

/// What only the daemon can tell the other machines.
pub trait Registry: Send + Sync {
    /// Whether a worker should still keep the worktree that it has for that stay.
    fn is_current(&self, run: &RunId, assignment: &str) -> bool;

    /// Takes note of a model call that a worker reports after its attempt is over. It was paid for all the same.
    fn record_late_call(&self, at: &Attempt, call: ModelCall);

    /// Takes note of a pledge as its funder now reports it. With none, the funder only asks.
    fn pledge(&self, capsule: &str, pledge: Option<Pledge>) -> Result<PledgeStanding, ActionError>;
}

/// Which worker is to take a task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wish {
    /// The first with a free slot, and with this label if there is one. It begins a new stay.
    Any { label: Option<String> },
    /// The one that has the run's worktree. Pinard's own git chores need no slot: a task may be waiting for them.
    Same { assignment: Assignment, needs_slot: bool },
}

/// A worker that waits for its task. Dropping it lets the worker go, and all that it says later is refused.
pub struct Reservation {
    pub assignment: Assignment,
    /// Good for one task.
    pub executor: Arc<dyn Executor>,
}

/// A run's time on one worker, and so the life of one worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// New with each move, so that a run which comes back to a worker never finds its old worktree.
    pub id: String,
    pub worker: WorkerCard,
}

/// What a funder's machine says to a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Funded {
    /// None if the pledge is over.
    pub reply: Option<Result<Reply, ModelError>>,
    /// The pledge after this request.
    pub pledge: Pledge,
}

/// Reads a worker's label, which is the same in any letter case.
pub fn worker_label(text: &str) -> Result<String, String> {
    let label = text.trim().to_lowercase();
    if (1..=64).contains(&label.len()) && label.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        Ok(label)
    } else {
        Err(format!("{text:?} cannot be a worker's label; use one word of letters, digits, '_' and '-'"))
    }
}
