//! What the head's pipelines say, and the count that leads to the circuit breaker.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use pinard_api::{
    Event, EventKind, FailedJob,
    gitlab::{Job, Pipeline},
};
use serde::{Deserialize, Serialize};

use super::{Decision, MrWatch, Seen};
use crate::{Effect, Ending, People, Unread, Urgency, Write, digest, texts};

/// The failure in a row that trips the circuit breaker.
pub const MAX_FAILURES: u32 = 5;

/// Reasons for which a job fails that no change to the code can mend.
const INFRASTRUCTURE: &[&str] = &[
    "runner_system_failure",
    "stuck_or_timeout_failure",
    "scheduler_failure",
    "api_failure",
    "data_integrity_failure",
    "runner_unsupported",
    "no_matching_runner",
    "unknown_failure",
];

/// How long a retry is given to show.
const RETRY_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// A retry that Pinard made without asking a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Retry {
    sha: String,
    failure: String,
    at: Timestamp,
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

impl Ci {
    /// As `status --json` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Absent => "none",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Blocked => "blocked",
            Self::Green => "passed",
        }
    }

    /// A failure counts only when all have ended, so that two pipelines of one commit make one failure.
    pub fn of(pipelines: &[Pipeline]) -> Self {
        let any = |statuses: &[&str]| pipelines.iter().any(|pipeline| statuses.contains(&pipeline.status.as_str()));
        if pipelines.is_empty() {
            Self::Absent
        } else if any(&[
            "created",
            "waiting_for_resource",
            "preparing",
            "waiting_for_callback",
            "pending",
            "running",
            "canceling",
        ]) {
            Self::Running
        } else if any(&["failed"]) {
            Self::Failed
        } else if any(&["canceled"]) {
            Self::Cancelled
        } else if pipelines.iter().all(|pipeline| pipeline.status == "success") {
            Self::Green
        } else {
            Self::Blocked
        }
    }
}

/// The newest pipeline on each ref.
pub fn latest_per_ref(pipelines: impl IntoIterator<Item = Pipeline>) -> Vec<Pipeline> {
    let mut pipelines: Vec<_> = pipelines.into_iter().collect();
    pipelines.sort_by_key(|pipeline| pipeline.id);
    let by_ref: BTreeMap<_, _> = pipelines.into_iter().map(|pipeline| (pipeline.git_ref.clone(), pipeline)).collect();
    by_ref.into_values().collect()
}

/// Why pipelines are red.
#[derive(Debug, Clone, Default)]
pub struct Failure {
    /// Each failed pipeline's id with its failed jobs, those of its child pipelines included.
    pub jobs: Vec<(u64, Vec<Job>)>,
    /// What the run is told. Logs are read only for a failure that is new.
    pub reports: Vec<FailedJob>,
    /// The jobs whose logs GitLab does not show.
    pub unread: Vec<u64>,
}

impl Failure {
    /// A retried job keeps its pipeline's id but gets a new one itself, so the jobs' ids tell failures apart.
    fn key(&self) -> String {
        let mut ids: Vec<_> = self.all_jobs().map(|job| format!("job {}", job.id)).collect();
        ids.extend(self.jobs.iter().filter(|(_, jobs)| jobs.is_empty()).map(|(id, _)| format!("pipeline {id}")));
        ids.sort();
        digest(&ids.join(","))
    }

    fn all_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().flat_map(|(_, jobs)| jobs)
    }

    fn is_infrastructure(&self) -> bool {
        self.jobs.iter().all(|(_, jobs)| !jobs.is_empty())
            && self.all_jobs().all(|job| INFRASTRUCTURE.contains(&job.failure_reason.as_str()))
    }
}

impl MrWatch {
    /// Whether this failure has yet to be acted on.
    pub fn is_new(&self, failure: &Failure) -> bool {
        !self.handled_failures.contains(&failure.key())
    }

    /// Whether the head's present failure is one that the run has already read, so that no further event will come.
    pub fn is_stuck_on(&self, failure: &Failure, inbox: &[Event]) -> bool {
        !self.is_new(failure) && !inbox.iter().any(|event| matches!(event.kind, EventKind::PipelineFailed { .. }))
    }
}

impl Decision {
    pub(super) fn judge_pipelines(&mut self, seen: &Seen, people: &People) {
        let iid = seen.mr.iid;
        let ids = || seen.pipelines.iter().map(|pipeline| pipeline.id.to_string()).collect::<Vec<_>>().join("+");
        match *self.watch.ci.insert(Ci::of(&seen.pipelines)) {
            Ci::Absent => self.wait("a pipeline for the newest commit", Urgency::BackingOff),
            Ci::Running => self.wait("the pipeline", Urgency::EveryPoll),
            Ci::Blocked => self.wait("a pipeline that was skipped or needs a manual job", Urgency::BackingOff),
            Ci::Cancelled => {
                if seen.is_current() {
                    self.deliver(ids(), EventKind::PipelineCancelled, format!("The pipeline of !{iid} was cancelled"));
                }
                self.wait("the cancelled pipeline to run again", Urgency::BackingOff);
            }
            Ci::Failed => {
                if let Some(failure) = seen.failure.as_ref().filter(|it| seen.is_current() && self.watch.is_new(it))
                    && !self.retries_infrastructure(failure, &seen.mr.sha)
                {
                    self.failed(failure, people);
                }
                self.wait("the failed pipeline to be mended", Urgency::BackingOff);
            }
            Ci::Green => {
                self.watch.fail_count = 0;
                self.log(ids(), EventKind::PipelinePassed, format!("The pipeline of !{iid} passed"));
            }
        }
    }

    /// Takes note of a new failure, or retries it if it is this commit's first and the code is not to blame.
    ///
    /// GitLab may refuse the retry, so a failure that still stands after a while counts after all.
    pub(super) fn retries_infrastructure(&mut self, failure: &Failure, sha: &str) -> bool {
        let now = self.origin.now;
        let earlier = self.watch.retried.as_ref().filter(|retry| retry.sha == sha);
        if earlier.is_some_and(|it| it.failure == failure.key() && now.duration_since(it.at).abs() < RETRY_PATIENCE) {
            self.urgency = Urgency::EveryPoll;
            return true;
        }
        if earlier.is_some() || !failure.is_infrastructure() {
            self.watch.handled_failures.insert(failure.key());
            return false;
        }
        self.watch.retried = Some(Retry { sha: sha.to_owned(), failure: failure.key(), at: now });
        for (pipeline, jobs) in &failure.jobs {
            let write = Write::RetryJobs { pipeline: *pipeline, jobs: jobs.iter().map(|job| job.id).collect() };
            self.effects.push(self.origin.write(format!("retry/{pipeline}/{}", failure.key()), write));
        }
        self.urgency = Urgency::EveryPoll;
        true
    }

    fn failed(&mut self, failure: &Failure, people: &People) {
        let iid = self.watch.iid;
        self.watch.fail_count += 1;
        let attempt = self.watch.fail_count;
        if attempt < MAX_FAILURES {
            self.effects.extend(failure.unread.first().and_then(|job| Unread::log(*job).note(&self.origin)));
            let kind = EventKind::PipelineFailed { attempt, max: MAX_FAILURES, jobs: failure.reports.clone() };
            self.deliver(
                failure.key(),
                kind,
                format!("The pipeline of !{iid} failed (attempt {attempt} of {MAX_FAILURES})"),
            );
        } else {
            let message = format!("The pipeline of !{iid} failed {attempt} times in a row");
            self.log("", EventKind::CircuitBreaker { fail_count: attempt }, message);
            self.effects.extend(self.origin.note("breaker", texts::breaker(iid, attempt, people)));
            self.effects.push(Effect::Reap { run: self.watch.run.clone(), ending: Ending::Breaker });
        }
    }
}
