//! A job, and the statuses that it shares with pipelines.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::config::JobSpec;

/// The status of a pipeline or a job. It displays as GitLab spells it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Created,
    Pending,
    Running,
    Manual,
    Success,
    Failed,
    Canceled,
    Skipped,
}

impl Status {
    /// Whether it has ended. `Manual` has not: it is blocked.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Success | Self::Failed | Self::Canceled | Self::Skipped)
    }

    pub(crate) fn is_active(self) -> bool {
        matches!(self, Self::Created | Self::Pending | Self::Running)
    }

    /// The `conclusion` that GitHub shows once it has ended.
    pub(crate) fn conclusion(self) -> Option<&'static str> {
        match self {
            Self::Success => Some("success"),
            Self::Failed => Some("failure"),
            Self::Canceled => Some("cancelled"),
            Self::Skipped => Some("skipped"),
            _ => None,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// A job of a pipeline.
#[derive(Debug, Clone, Default)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub stage: String,
    pub status: Status,
    pub allow_failure: bool,
    pub failure_reason: Option<String>,
    /// A later job has taken its place.
    pub retried: bool,
    /// On GitHub, the attempt of its run that it belongs to.
    pub attempt: u32,
    /// The pipeline that a trigger job started.
    pub downstream: Option<u64>,
    /// The description and the link of a status that another system has posted, and that no runner runs.
    pub external: Option<(Option<String>, Option<String>)>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub(crate) log: Arc<Vec<u8>>,
    pub(crate) spec: Arc<JobSpec>,
}

impl Job {
    /// The log, with its colours and section markers.
    pub fn trace(&self) -> String {
        String::from_utf8_lossy(&self.log).into_owned()
    }

    /// With `continue-on-error` a job still shows its failure, though its run passes.
    pub(crate) fn conclusion(&self) -> Option<&'static str> {
        let timed_out = self.failure_reason.as_deref() == Some("job_execution_timeout");
        if timed_out { Some("timed_out") } else { self.status.conclusion() }
    }
}
