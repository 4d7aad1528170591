//! The actions' results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RunId;

/// An issue as an agent may read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IssueText {
    pub iid: u64,
    /// With `description`, the text as it was approved.
    pub title: String,
    pub description: String,
    pub author: String,
    pub labels: Vec<String>,
    pub url: String,
    pub confidential: bool,
    pub comments: Vec<Comment>,
    /// How many comments were left out because their authors are not trusted.
    pub withheld: u64,
    /// Only for an operator: the comments that were left out, and whether the issue's author is trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub screening: Option<Screening>,
}

/// What an operator is told of an issue, and a run is not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screening {
    pub author_is_trusted: bool,
    pub untrusted_comments: Vec<Comment>,
}

/// A trusted person's comment on an issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comment {
    pub author: String,
    pub body: String,
}

/// Where to find an issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IssueLink {
    pub iid: u64,
    pub url: String,
    /// Of the comment, if a run wrote one. Later comments have higher ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note_id: Option<u64>,
}

/// Where to find a merge request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MrLink {
    pub iid: u64,
    pub url: String,
}

/// The result of `push`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pushed {
    pub status: PushStatus,
    /// The worktree's head.
    pub sha: String,
    /// The files in conflict, or what the hooks or the forge said.
    pub detail: String,
    /// Nothing was pushed, and the pipeline has failed with no job retried since the run was told so.
    pub still_red: bool,
}

/// How a push went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushStatus {
    Pushed,
    Unchanged,
    Conflict,
    HookFailed,
    Rejected,
    // The merge request is merged or closed, and the worktree has more.
    TooLate,
}

/// The result of `open_mr`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MrOpened {
    #[serde(flatten)]
    pub push: Pushed,
    /// The merge request's number; null if the push did not go through, or the branch changes nothing.
    pub iid: Option<u64>,
    pub url: Option<String>,
}

/// The result of `reply`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replied {
    /// Null if the merge request has no such thread, as when it was deleted.
    pub note_id: Option<u64>,
}

/// The result of `retry_jobs`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Retried {
    /// The ids of the pipelines whose jobs run again.
    pub pipelines: Vec<u64>,
}

/// The result of `tidy`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tidied {
    /// False if an agent has to fix something first.
    pub ready: bool,
    /// What that is.
    pub detail: String,
    /// What the worktree has or had, and the change does not.
    pub left_out: Vec<String>,
    /// The worktree holds something that has not been pushed, or that an agent has pushed by itself.
    pub changed: bool,
}

/// The result of `sync_branch`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    /// The commits that others pushed to the run's branch, a line each.
    pub incoming: Vec<String>,
    /// The files that a merge left in conflict.
    pub conflicts: Vec<String>,
}

/// The result of `spawn_agent`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spawned {
    pub run: RunId,
    pub branch: String,
}

/// The result of `answer_breakpoint`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Answered {
    pub run: RunId,
    pub option: String,
    pub approved: bool,
}

/// A branch that gathers merge requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cuvee {
    pub project: String,
    pub branch: String,
    /// The numbers of the merge requests that were merged into it.
    pub merged: Vec<u64>,
    /// The numbers of those into it that are still open.
    pub open: Vec<u64>,
    /// Its own merge request to the default branch.
    pub mr: Option<MrLink>,
}

/// The result of `list_cuvees`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cuvees {
    pub cuvees: Vec<Cuvee>,
}

/// The result of `rewind_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rewound {
    pub run: RunId,
    pub step: u64,
    /// The name, in the run's folder, of the journal as it was.
    pub old_journal: String,
}

impl Rewound {
    /// The result for a journal that was kept at `old_journal`.
    pub fn new(run: RunId, step: u64, old_journal: &std::path::Path) -> Self {
        Self { run, step, old_journal: old_journal.file_name().unwrap_or_default().display().to_string() }
    }
}

/// The result of `upgrade_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upgraded {
    /// False if the run had that very source already.
    pub changed: bool,
}

/// The result of an action that has nothing to tell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}
