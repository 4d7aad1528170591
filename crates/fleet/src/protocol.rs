//! What workers and funders say to the daemon, and what it answers.

use std::{collections::BTreeSet, time::Duration};

use pinard_types::{
    Attempt, BrokerRequest, RunId, Task, TaskError, TaskOutcome, TranscriptEntry, WorkerCard, action::Pledge,
    model::Request,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names::Lane;

/// A message in the work queue. It holds no task, so it can neither go stale nor grow too large.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub ticket: String,
    pub needs_slot: bool,
}

/// A worker's call.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    /// Asks which of these are over. It gives [`News`].
    CheckIn { worker: WorkerCard, tickets: Vec<String>, assignments: Vec<(RunId, String)> },
    /// Asks for the consumers of the worker's [lanes].
    Equip { worker: WorkerCard },
    /// Says that the worker has taken itself off the roll.
    Leave,
    /// Asks for a ticket. It gives its [`Order`], or null if it is gone.
    Claim { worker: WorkerCard, ticket: String },
    /// It gives [`Heard`].
    About { worker: String, ticket: String, matter: Box<Matter> },
}

/// What the holder of a ticket may ask.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Matter {
    /// Put one of the order's loads in the object store. It gives the object's name or a [`Snag`].
    Fetch {
        load: usize,
        known: BTreeSet<String>,
    },
    /// The same for the project's branches and tags as they are now, which a task's `git fetch` has been told of.
    FetchLatest {
        known: BTreeSet<String>,
    },
    /// It gives nothing or a [`Snag`]. `pack` is the object with the snapshot.
    Finish {
        outcome: TaskOutcome,
        pack: Option<String>,
    },
    Action {
        at: Attempt,
        name: String,
        args: Value,
    },
    BrokerRequest {
        at: Attempt,
        errand: BrokerRequest,
    },
    MaySpend {
        at: Attempt,
    },
    Complete {
        at: Attempt,
        request: Request,
    },
    TakeMessages {
        at: Attempt,
    },
    Record {
        at: Attempt,
        entry: TranscriptEntry,
    },
}

/// The reply to [`Call::About`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Heard<T> {
    Answer(T),
    /// The ticket is over, or another worker's.
    TooLate,
}

/// The reply to [`Call::CheckIn`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct News {
    /// How long a worker's key in the roll lasts.
    pub timeout: Duration,
    /// Tickets whose task is to end, and still to be reported.
    pub stopped: Vec<String>,
    /// Tickets of which the daemon wants to hear no more.
    pub over: Vec<String>,
    pub ended_stays: Vec<(RunId, String)>,
}

/// A task, with what its worker needs besides.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub task: Task,
    pub assignment: String,
    /// The repository's first, and then those of its submodules.
    pub loads: Vec<Load>,
}

/// Commits that one of the daemon's mirrors has, and the worker's needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Load {
    /// Within the folder of mirrors.
    pub mirror: String,
    pub commits: BTreeSet<String>,
}

/// Why commits did not arrive.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Snag {
    /// NATS failed on the way, so it is worth another try.
    Transport(String),
    Final(TaskError),
}

impl Snag {
    pub fn blocked(cause: impl ToString) -> Self {
        Self::Final(TaskError::blocked(cause))
    }
}

/// A funder's call. It gives a [`PledgeStanding`](pinard_types::action::PledgeStanding).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub capsule: String,
    /// With none, it only asks.
    pub pledge: Option<Pledge>,
}

/// The parts of the work queue that a worker takes from.
pub(crate) fn lanes(worker: &WorkerCard) -> Vec<Lane> {
    [Lane::Worker(worker.id.clone()), Lane::Any]
        .into_iter()
        .chain(worker.labels.iter().cloned().map(Lane::Label))
        .collect()
}
