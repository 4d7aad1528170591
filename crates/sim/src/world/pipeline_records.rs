//! What the forge stores of a pipeline.

use jiff::Timestamp;

use crate::{Commit, Job, Status};

/// A pipeline, or on GitHub the run of one workflow.
#[derive(Debug, Clone, Default)]
pub struct Pipeline {
    pub id: u64,
    pub iid: u64,
    /// The commit that the jobs run on.
    pub sha: String,
    /// Differs from `sha` in a merged-results pipeline, where it is the merge request's head.
    pub source_sha: String,
    pub before_sha: Option<String>,
    /// A branch, a tag, or `refs/merge-requests/N/head`, `/merge` or `/train`.
    pub ref_name: String,
    pub tag: bool,
    /// `push`, `api`, `schedule`, `external`, `merge_request_event`, `parent_pipeline` or `pipeline`. On
    /// GitHub it is the event: `push`, `schedule`, `pull_request` or `merge_group`.
    pub source: &'static str,
    pub mr: Option<u64>,
    pub user: String,
    pub status: Status,
    /// Why it could not start. Only GraphQL tells.
    pub refusal: Option<Refusal>,
    /// Oldest first, with trigger jobs, external statuses and retried ones.
    pub jobs: Vec<Job>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub workflow: Option<Workflow>,
    /// GitHub's `run_attempt`.
    pub attempt: u32,
}

impl Pipeline {
    /// The commit that GitHub shows it on.
    pub fn head_sha(&self) -> &str {
        if self.source == "merge_group" { &self.sha } else { &self.source_sha }
    }
}

/// The workflow that a run on GitHub is of.
#[derive(Debug, Clone)]
pub struct Workflow {
    pub name: String,
    pub path: String,
    pub(crate) commit: Commit,
}

/// Why a pipeline has failed with no jobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// What is wrong with the configuration.
    Config(String),
    /// On GitHub, it waits for a maintainer to allow it, as that of a stranger's pull request does.
    UserNotVerified,
}

impl Refusal {
    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Config(error) => error,
            Self::UserNotVerified => "Identity verification is required in order to run CI jobs",
        }
    }
}
