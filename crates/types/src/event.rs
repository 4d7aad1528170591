//! What happened, for the event log and for runs' inboxes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{NeedKind, RunId};

/// One entry of the event log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Made from what happened, so that seeing the same thing twice gives one event.
    pub id: String,
    #[serde(flatten)]
    pub kind: EventKind,
    pub timestamp: Timestamp,
    pub message: String,
    /// The vigne's name.
    pub project: String,
    pub repo: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mr: Option<u64>,
    /// The issue's number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iid: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
    /// What a person is needed for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub need: Option<NeedKind>,
}

/// An event's `type`, with the fields that only this type has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    ReviewComment {
        notes: Vec<ReviewNote>,
    },
    PipelineFailed {
        attempt: u32,
        max: u32,
        jobs: Vec<FailedJob>,
        /// It is a merge train's, which tested the change together with the target and the cars ahead.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        train: bool,
    },
    PipelineCancelled,
    MergeConflict,
    /// Someone has pushed while the run waits at a gate.
    BranchMoved,
    /// The pipeline has passed while the run waits at a gate.
    PipelineRecovered,
    MrMerged,
    AutoMerged,
    MrClosed,
    MainPipelinePassed,
    MainPipelineFailed {
        jobs: Vec<FailedJob>,
    },
    TagPipelinePassed {
        tag: String,
    },
    TagPipelineFailed {
        tag: String,
        jobs: Vec<FailedJob>,
    },
    PostMergeDone {
        success: bool,
    },
    PipelinePassed,
    NeedsApproval,
    CircuitBreaker {
        fail_count: u32,
    },
    IssuesNew {
        author: String,
        trusted: bool,
        body: String,
    },
    IssuesComment {
        author: String,
        trusted: bool,
        body: String,
        /// None for an operator's message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note_id: Option<u64>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        edited: bool,
    },
    Breakpoint {
        question: String,
        options: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gate_id: Option<String>,
    },
    BudgetExhausted,
    ProcessCompleted,
    ProcessFailed,
    Reaped,
    Notification,
}

impl Event {
    /// The same event, as one that needs a person for that.
    pub fn needing(self, kind: NeedKind) -> Self {
        Self { need: Some(kind), ..self }
    }
}

impl EventKind {
    /// The types that can reach a run's inbox.
    pub const FOR_RUNS: [&str; 15] = [
        "review_comment",
        "pipeline_failed",
        "pipeline_cancelled",
        "merge_conflict",
        "mr_merged",
        "auto_merged",
        "mr_closed",
        "main_pipeline_passed",
        "main_pipeline_failed",
        "tag_pipeline_passed",
        "tag_pipeline_failed",
        "post_merge_done",
        "issues_comment",
        "branch_moved",
        "pipeline_recovered",
    ];

    /// The value of `type`.
    pub fn name(&self) -> String {
        let json = serde_json::to_value(self).unwrap_or_default();
        json["type"].as_str().unwrap_or_default().to_owned()
    }

    /// Whether something will not go on, or has gone wrong, until a person acts.
    pub fn needs_a_person(&self) -> bool {
        self.need().is_some() || *self == Self::Notification
    }

    /// What a person is needed for, as far as the type tells.
    pub fn need(&self) -> Option<NeedKind> {
        match self {
            Self::Breakpoint { .. } => Some(NeedKind::Gate),
            Self::NeedsApproval => Some(NeedKind::Review),
            Self::CircuitBreaker { .. } => Some(NeedKind::Breaker),
            Self::BudgetExhausted => Some(NeedKind::Budget),
            Self::ProcessFailed => Some(NeedKind::Failure),
            Self::MainPipelineFailed { .. } | Self::TagPipelineFailed { .. } => Some(NeedKind::RedTarget),
            _ => None,
        }
    }

    /// Whether the event is about one commit, and means nothing once another is the head.
    pub fn is_about_the_head(&self) -> bool {
        matches!(
            self,
            Self::PipelineFailed { .. }
                | Self::PipelineCancelled
                | Self::MergeConflict
                | Self::BranchMoved
                | Self::PipelineRecovered
        )
    }
}

/// A trusted comment on a merge request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewNote {
    pub note_id: u64,
    pub discussion_id: String,
    pub author: String,
    pub body: String,
    /// An earlier text of it has been read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    pub file: Option<String>,
    pub line: Option<u64>,
    /// About how much the comments before it in its thread take up in a prompt.
    #[serde(default)]
    pub earlier_bytes: usize,
    /// The shell command that answers in the thread.
    pub reply_command: String,
}

/// A job that made a pipeline fail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FailedJob {
    /// None if the pipeline failed with no job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    pub name: String,
    pub failure_reason: String,
    /// The part of its log that shows the failure.
    pub excerpt: String,
}
