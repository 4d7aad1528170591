//! What workers and funders say to the daemon, and what it answers.

use std::{collections::BTreeSet, time::Duration};

use pinard_types::{
    Attempt, BrokerRequest, RunId, Task, TaskError, TaskOutcome, TranscriptEntry, WorkerCard, action::Pledge,
    model::Request,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names::Partition;

/// A message in the work queue. It holds no task, so it can neither go stale nor grow too large.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// The queue outlasts an upgrade, so the stored name does not change.
    #[serde(rename = "ticket")]
    pub lease: String,
    pub needs_slot: bool,
}

/// A worker's call.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    /// Asks which of these are over. It gives [`CheckInReply`].
    CheckIn { worker: WorkerCard, leases: Vec<String>, assignments: Vec<(RunId, String)> },
    /// Asks for the consumers of the worker's [partitions].
    CreateConsumers { worker: WorkerCard },
    /// Says that the worker has removed its presence key.
    Leave,
    /// Asks for a lease. It gives its [`ClaimedTask`], or null if it is gone.
    Claim { worker: WorkerCard, lease: String },
    /// It gives [`TaskReply`].
    About { worker: String, lease: String, request: Box<TaskRequest> },
}

/// What the holder of a lease may ask.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskRequest {
    /// Put one of the task's transfers in the object store. It gives the object's name or a [`TransferError`].
    Fetch {
        transfer: usize,
        known: BTreeSet<String>,
    },
    /// The same for the project's branches and tags as they are now, which a task's `git fetch` has been told of.
    FetchLatest {
        known: BTreeSet<String>,
    },
    /// The same for one of the checkout's Git LFS objects. It gives null if the daemon lacks that.
    FetchLfs {
        id: String,
    },
    /// Take in the object `name` as a Git LFS object. It gives nothing or a [`TransferError`].
    StoreLfs {
        id: String,
        name: String,
    },
    /// It gives nothing or a [`TransferError`]. `pack` is the object with the snapshot.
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
        request: BrokerRequest,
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
pub(crate) enum TaskReply<T> {
    Answer(T),
    /// The lease is over, or another worker's.
    TooLate,
}

/// The reply to [`Call::CheckIn`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CheckInReply {
    /// How long a worker's presence key lasts.
    pub timeout: Duration,
    /// Leases whose task is to end, and still to be reported.
    pub stopped: Vec<String>,
    /// Leases of which the daemon wants to hear no more.
    pub over: Vec<String>,
    pub ended_assignments: Vec<(RunId, String)>,
}

/// A task, with what its worker needs besides.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClaimedTask {
    pub task: Task,
    pub assignment: String,
    /// The repository's first, and then those of its submodules.
    pub transfers: Vec<Transfer>,
}

/// Commits that one of the daemon's mirrors has, and the worker's needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Transfer {
    /// Within the folder of mirrors.
    pub mirror: String,
    pub commits: BTreeSet<String>,
}

/// Why commits did not arrive.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TransferError {
    /// NATS failed on the way, so it is worth another try.
    Transport(String),
    Final(TaskError),
}

impl TransferError {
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
pub(crate) fn partitions(worker: &WorkerCard) -> Vec<Partition> {
    [Partition::Worker(worker.id.clone()), Partition::Any]
        .into_iter()
        .chain(worker.labels.iter().cloned().map(Partition::Label))
        .collect()
}
