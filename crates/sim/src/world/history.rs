//! The record of what was asked and what happened, for judging a client afterwards.

use jiff::Timestamp;
use serde::Serialize;

use crate::{Kind, State, Status};

/// One HTTP request.
#[derive(Debug, Clone, Serialize)]
pub struct RequestRecord {
    pub time: Timestamp,
    /// Whose token it carried, if a known one.
    pub user: Option<String>,
    pub method: String,
    /// Without the instance's prefix or `/api/v4` or `/api/v3`, still percent-encoded.
    pub path: String,
    pub query: String,
    /// What the forge answered, even if a fault then lost the reply.
    pub status: u16,
    /// The size of that answer's body.
    pub bytes: usize,
    /// A fault was injected into it.
    pub faulted: bool,
}

/// One request to the other host, where GitHub keeps the logs of jobs.
#[derive(Debug, Clone)]
pub struct LogDownload {
    /// An `Authorization` header came along.
    pub had_credentials: bool,
    pub status: u16,
}

/// One change of state.
#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub time: Timestamp,
    /// The project's id.
    pub project: u64,
    /// Who caused it.
    pub actor: String,
    pub change: Change,
}

/// What changed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Change {
    /// A full ref such as `refs/heads/main` moved, by a push, a merge or a rebase. `None` is "did not exist".
    Pushed {
        ref_name: String,
        old: Option<String>,
        new: Option<String>,
        forced: bool,
    },
    IssueOpened {
        iid: u64,
        title: String,
        description: String,
    },
    MrOpened {
        iid: u64,
        source_branch: String,
        target_branch: String,
        sha: Option<String>,
    },
    /// The title or the description changed; these are the new ones.
    Edited {
        kind: Kind,
        iid: u64,
        title: String,
        description: String,
    },
    Assigned {
        kind: Kind,
        iid: u64,
        assignees: Vec<String>,
    },
    Labelled {
        kind: Kind,
        iid: u64,
        label: String,
        added: bool,
    },
    /// Closed or reopened.
    StateChanged {
        kind: Kind,
        iid: u64,
        state: State,
    },
    Retargeted {
        iid: u64,
        target_branch: String,
    },
    NoteAdded {
        kind: Kind,
        iid: u64,
        note_id: u64,
        discussion_id: String,
        body: String,
        system: bool,
    },
    NoteEdited {
        kind: Kind,
        iid: u64,
        note_id: u64,
        body: String,
    },
    NoteDeleted {
        kind: Kind,
        iid: u64,
        note_id: u64,
    },
    ThreadResolved {
        kind: Kind,
        iid: u64,
        discussion_id: String,
        resolved: bool,
    },
    /// `user` was notified of a mention.
    Mentioned {
        kind: Kind,
        iid: u64,
        user: String,
    },
    /// A known quick action stood in a text, whether or not it could be applied.
    QuickAction {
        kind: Kind,
        iid: u64,
        name: String,
        applied: bool,
    },
    /// `sha` is the head at that moment.
    Approved {
        iid: u64,
        sha: Option<String>,
    },
    /// `user`'s approval was taken back, or reset by a push.
    Unapproved {
        iid: u64,
        user: String,
    },
    /// A review ended with "request changes".
    ChangesRequested {
        iid: u64,
    },
    /// It was put on its target's merge train, with `sha` as its head.
    JoinedTrain {
        iid: u64,
        sha: String,
    },
    /// It was taken off the train, unmerged.
    LeftTrain {
        iid: u64,
    },
    /// It is being merged at once, though the project has merge trains.
    SkippedTrain {
        iid: u64,
    },
    /// `sha` is the head that was merged, and `tip` the target's tip afterwards.
    Merged {
        iid: u64,
        sha: String,
        target_branch: String,
        tip: String,
    },
    /// A pipeline was created or changed its status.
    Pipeline {
        id: u64,
        ref_name: String,
        sha: String,
        source_sha: String,
        source: &'static str,
        status: Status,
    },
    /// A trigger job of the pipeline `id` started another, perhaps in another project.
    Triggered {
        id: u64,
        downstream: u64,
        allow_failure: bool,
    },
    /// The status `manual` that the pipeline `id` has just got hides a job that has failed.
    FailureHidden {
        id: u64,
    },
}
