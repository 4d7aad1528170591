//! The changes that Pinard makes on the forge, as the outbox keeps them.

use pinard_forge::{DiffLine, Issue};
use pinard_types::{
    BranchName, ItemRef, RunId, Sha, VigneName,
    action::{IssueState, UpdateIssue},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A write that the forge is to see once.
#[derive(Debug, Clone, PartialEq)]
pub struct Intent {
    /// Says which write this is. It never depends on a model's words, which differ when a task runs again.
    pub key: String,
    pub vigne: VigneName,
    pub write: Write,
}

/// A change on the forge. Texts are raw here, and sanitised as they are sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Write {
    /// A comment. When rewritten, it is edited in place.
    Note {
        on: ItemRef,
        body: String,
    },
    Reply {
        mr: u64,
        discussion: String,
        body: String,
    },
    /// An answer in a thread. If there is none, or none any more, it is a plain comment.
    Respond {
        on: ItemRef,
        discussion: Option<String>,
        body: String,
    },
    /// A review's finding on its line, by that run.
    Finding {
        mr: u64,
        line: DiffLine,
        body: String,
        run: RunId,
    },
    /// The summary of a review of `head`.
    EndReview {
        mr: u64,
        head: Sha,
        body: String,
    },
    UpdateIssue {
        iid: u64,
        change: IssueChange,
    },
    /// Assign the bot afresh, if the issue's title and description still have that [`digest`](Write::text_of).
    Assign {
        iid: u64,
        text: String,
        /// With the owner's token, which makes it an approval.
        as_owner: bool,
    },
    CreateIssue {
        title: String,
        description: String,
        labels: Vec<String>,
    },
    OpenMr(NewMr),
    UpdateMr(MrUpdate),
    /// Put this warning at the top of a merge request's description, in place of an older one.
    Warn {
        mr: u64,
        warning: String,
    },
    /// Close the merge request from that branch, if there is one and it is open.
    CloseMr {
        branch: BranchName,
    },
    /// Close a second merge request that the forge has made of a repeated request.
    CloseDuplicate {
        mr: u64,
    },
    /// Run a pipeline's failed jobs again, if they are still these.
    RetryJobs {
        pipeline: u64,
        jobs: Vec<u64>,
    },
    /// Take a merge request off its merge train, if the bot put it there.
    LeaveTrain {
        mr: u64,
    },
    /// Start a new pipeline for a merge request's head.
    RunPipeline {
        mr: u64,
    },
}

impl Write {
    /// What an assignment is bound to.
    pub fn text_of(issue: &Issue) -> String {
        digest(&format!("{}\0{}", issue.title, issue.description))
    }

    /// What it changes. Writes to one subject are sent in order.
    pub fn subject(&self) -> Option<ItemRef> {
        match self {
            Self::Note { on, .. } | Self::Respond { on, .. } => Some(*on),
            Self::Finding { mr, .. } | Self::EndReview { mr, .. } => Some(ItemRef::Mr(*mr)),
            Self::UpdateIssue { iid, .. } | Self::Assign { iid, .. } => Some(ItemRef::Issue(*iid)),
            Self::Reply { mr, .. } | Self::Warn { mr, .. } | Self::RunPipeline { mr } | Self::CloseDuplicate { mr } => {
                Some(ItemRef::Mr(*mr))
            }
            Self::UpdateMr(update) => Some(ItemRef::Mr(update.mr)),
            // It must not wait behind a note: the train does not.
            Self::LeaveTrain { .. } => None,
            Self::CreateIssue { .. } | Self::OpenMr(_) | Self::CloseMr { .. } | Self::RetryJobs { .. } => None,
        }
    }

    /// Whether the forge would make a second thing of a second request.
    pub fn can_double(&self) -> bool {
        self.is_a_comment() || matches!(self, Self::CreateIssue { .. })
    }

    pub fn is_a_comment(&self) -> bool {
        matches!(
            self,
            Self::Note { .. }
                | Self::Reply { .. }
                | Self::Respond { .. }
                | Self::Finding { .. }
                | Self::EndReview { .. }
        )
    }

    /// Whether a second request can make a second thing while the forge is still at work on the first.
    pub fn can_race(&self) -> bool {
        self.can_double() || matches!(self, Self::OpenMr(_))
    }

    /// The write as a sentence for an agent that was interrupted after making it.
    pub fn recalled(&self) -> String {
        match self {
            Self::Note { body, .. }
            | Self::Respond { body, .. }
            | Self::Finding { body, .. }
            | Self::EndReview { body, .. } => format!("You commented: {body}"),
            Self::Reply { discussion, body, .. } => format!("You replied in thread {discussion}: {body}"),
            Self::UpdateIssue { iid, .. } | Self::Assign { iid, .. } => format!("You changed issue #{iid}."),
            Self::CreateIssue { title, .. } => format!("You created the issue {title:?}."),
            Self::OpenMr(mr) => format!("You opened the merge request {:?}.", mr.title),
            Self::UpdateMr(update) => format!("You changed the title or the description of !{}.", update.mr),
            Self::Warn { mr, .. } => format!("Your push put a warning at the top of !{mr}."),
            Self::CloseMr { branch } => format!("You closed the merge request from {branch}."),
            Self::CloseDuplicate { mr } => format!("!{mr} was closed as a duplicate."),
            Self::RetryJobs { pipeline, .. } => format!("You retried the jobs of pipeline {pipeline}."),
            Self::LeaveTrain { mr } => format!("!{mr} was taken off the merge train."),
            Self::RunPipeline { mr } => format!("A new pipeline was started for !{mr}."),
        }
    }
}

/// A change to an issue that can be repeated without harm.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueChange {
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    pub state: Option<IssueState>,
    /// A username to make the only assignee, or an empty text for nobody.
    pub assignee: Option<String>,
    /// Take the bot off the assignees, and leave the others.
    pub unassign_bot: bool,
}

impl IssueChange {
    /// The comment and the change that a call of `update_issue` asks for, or the complaint that it asks for nothing.
    pub fn asked_by(args: UpdateIssue) -> Result<(Option<String>, Self), &'static str> {
        let UpdateIssue { comment, labels: add_labels, remove_labels, state, assignee, .. } = args;
        let assignee = assignee.map(|name| name.trim().trim_start_matches('@').to_owned());
        let change = Self { add_labels, remove_labels, state, assignee, unassign_bot: false };
        match comment.filter(|comment| !comment.trim().is_empty()) {
            None if change == Self::default() => {
                Err("update_issue needs one of: comment, labels, remove_labels, state, assignee")
            }
            comment => Ok((comment, change)),
        }
    }

    /// Adds and removes labels.
    pub fn labels(add: &[&str], remove: &[&str]) -> Self {
        let owned = |labels: &[&str]| labels.iter().map(|&label| label.to_owned()).collect();
        Self { add_labels: owned(add), remove_labels: owned(remove), ..Self::default() }
    }
}

/// A merge request to open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewMr {
    pub source: BranchName,
    pub target: BranchName,
    pub title: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_draft: bool,
    pub reviewer: Option<String>,
    /// Those after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_reviewers: Vec<String>,
    pub labels: Vec<String>,
    pub squash: Option<bool>,
    pub remove_source_branch: bool,
}

/// A new title or description for a merge request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MrUpdate {
    pub mr: u64,
    pub title: Option<String>,
    /// Without the warning, which stays as it is.
    pub description: Option<String>,
    /// The [`version`](crate::description::version) of the text that this replaces. A later one is not overwritten.
    pub replaces: String,
}

/// A short, stable name for a text of any length.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
