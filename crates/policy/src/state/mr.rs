//! What is remembered of a merge request between polls.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pinard_forge::Memo;
use pinard_types::{BranchName, RunId, Sha, VigneName};
use serde::{Deserialize, Serialize};

use super::{issue::SentBack, read_comments::ReadComments};

/// What is remembered of a tracked merge request between polls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MrWatch {
    pub run: RunId,
    pub vigne: VigneName,
    pub iid: u64,
    pub url: String,
    pub branch: BranchName,
    pub target: BranchName,
    pub stage: Stage,
    /// What stands between it and its next stage.
    pub waiting_for: Option<String>,
    /// That is something which only a person can do.
    #[serde(default)]
    pub needs_a_person: bool,
    /// When its run first watched it. None if the run has taken it over from another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Timestamp>,
    /// The pipelines of its head, when it was last read while open.
    pub ci: Option<Ci>,
    /// Failed pipelines since the last green one.
    pub fail_count: u32,
    /// Comments that were kept from the agent.
    pub withheld: u64,
    /// Comments that were delivered or withheld. A set, since paging can show an older note after a newer one.
    pub(crate) handled_notes: BTreeSet<u64>,
    #[serde(default)]
    pub(crate) comments: ReadComments,
    /// The keys of the failures that were acted on.
    pub(crate) handled_failures: BTreeSet<String>,
    pub(crate) retried: Option<Retry>,
    /// The head when it was last read.
    pub(crate) head: Option<Sha>,
    /// What the forge's adapter keeps.
    #[serde(default)]
    pub(crate) memo: Memo,
    pub(crate) refused: Option<Refusals>,
    /// An approver's comment has overridden the requests for changes up to this note.
    #[serde(default)]
    pub(crate) overridden_at_note: u64,
    /// The key of the last failure that is for a person to fix, and what they were told.
    #[serde(default)]
    pub(crate) left_to_people: Option<(String, String)>,
    /// Since when the forge has not shown its pipelines.
    #[serde(default)]
    pub(crate) hidden_since: Option<Timestamp>,
    #[serde(default)]
    pub(crate) train: Train,
    /// The newest note when it was last read.
    #[serde(default)]
    pub(crate) last_note: u64,
    /// By the user's id.
    #[serde(default)]
    pub(crate) sent_back: BTreeMap<u64, SentBack>,
    /// The comment that has stopped the run for a fresh one.
    #[serde(default)]
    pub(crate) retry_note: Option<u64>,
    /// By the forge's clock.
    #[serde(default)]
    pub merged_at: Option<Timestamp>,
}

/// How far a merge request has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Open,
    /// Merged as `sha`; the pipelines on that commit are being followed.
    Merged {
        sha: Sha,
        seen_at: Timestamp,
    },
    /// Merged, with nothing more to follow.
    Done {
        success: bool,
    },
    Closed,
}

/// The joint state of some pipelines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ci {
    Absent,
    Running,
    Failed,
    Cancelled,
    /// Skipped, or waiting for a manual or delayed job.
    Blocked,
    Green,
}

/// A retry that Pinard made without asking a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub(crate) sha: Sha,
    pub(crate) failure: String,
    pub(crate) at: Timestamp,
}

/// The forge's refusals to merge one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusals {
    pub(crate) sha: Sha,
    pub(crate) count: usize,
    pub(crate) last: Timestamp,
    pub(crate) reason: String,
}

/// What is remembered of a merge request's rides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Train {
    pub(crate) ride: Option<Ride>,
    /// The head at each red pipeline that may have been the change's fault.
    pub(crate) failed_heads: Vec<Sha>,
    /// This head does not join again until someone approves after this note.
    pub(crate) given_up: Option<(Sha, u64)>,
    /// The last ride that ended.
    pub(crate) ended: Option<Ride>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ride {
    pub(crate) sha: Sha,
    /// The newest note before it.
    pub(crate) after_note: u64,
    /// False while the request may not have arrived.
    pub(crate) has_joined: bool,
    pub(crate) is_leaving: bool,
    pub(crate) unseen_since: Option<Timestamp>,
}
