//! What the head's pipelines say, and the count that leads to the circuit breaker.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use pinard_types::{Event, EventKind, gitlab::Pipeline};
use serde::{Deserialize, Serialize};

use super::{Context, Decision, Failure, MrWatch, Seen};
use crate::{Effect, Ending, People, Unread, Urgency, Write, digest, texts};

/// The failure in a row that trips the circuit breaker.
pub const MAX_FAILURES: u32 = 5;

/// The longest that pipelines may be hidden before the owner is told. A whole account can be refused for a moment.
const HIDDEN_PATIENCE: Duration = Duration::from_mins(1);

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

/// The newest pipeline on each ref. One that only holds other systems' statuses replaces no other, nor the reverse.
pub fn latest_per_ref(pipelines: impl IntoIterator<Item = Pipeline>) -> Vec<Pipeline> {
    let mut pipelines: Vec<_> = pipelines.into_iter().collect();
    pipelines.sort_by_key(|pipeline| pipeline.id);
    let keyed = pipelines.into_iter().map(|it| ((it.git_ref.clone(), it.source == "external"), it));
    keyed.collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Whether a pipeline is there because its commit was pushed. A scheduled one, say, has other jobs and another purpose.
pub fn is_of_a_push(pipeline: &Pipeline) -> bool {
    matches!(pipeline.source.as_str(), "push" | "merge_request_event" | "external" | "unknown" | "")
}

/// Whether it is a merge train's.
pub fn is_of_the_train(pipeline: &Pipeline) -> bool {
    pipeline.git_ref.starts_with("refs/merge-requests/") && pipeline.git_ref.ends_with("/train")
}

/// Of the pipelines that were built from a merge request's head, those that decide whether it is green.
///
/// One that a person starts takes the place of the last. A triggered one counts only where there is no other kind.
pub fn tests_of_head(pipelines: impl IntoIterator<Item = Pipeline>) -> Vec<Pipeline> {
    let (own, mut others): (Vec<_>, Vec<_>) = (pipelines.into_iter().filter(|it| !is_of_the_train(it)))
        .partition(|it| is_of_a_push(it) || matches!(it.source.as_str(), "web" | "api"));
    others.retain(|it| matches!(it.source.as_str(), "trigger" | "pipeline" | "external_pull_request_event"));
    latest_per_ref(if own.is_empty() { others } else { own })
}

/// The status of a pipeline together with those that it started, given first and then in any order.
///
/// A plain trigger job is green whatever its pipeline does. One with nothing to run is skipped, which spoils nothing.
pub fn with_downstream(pipelines: &[Pipeline]) -> &str {
    let ran = pipelines.iter().enumerate().filter(|(place, it)| *place == 0 || it.status != "skipped").map(|it| it.1);
    match Ci::of(pipelines) {
        Ci::Running => "running",
        Ci::Failed => "failed",
        Ci::Cancelled => "canceled",
        _ => ran.map(|it| it.status.as_str()).find(|status| *status != "success").unwrap_or("success"),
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
    pub(super) fn judge_pipelines(&mut self, seen: &Seen, context: Context) {
        let iid = seen.mr.iid;
        self.watch.without_triggers.clone_from(&seen.without_triggers);
        self.notice_hidden(seen.hidden.as_deref(), context);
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
                    let then = "Once that is fixed, run its jobs again, or start a new pipeline if it has none. If \
                                it is fixed on the target branch, rebase the merge request.";
                    if !self.leaves_to_people(failure, then, context.people) {
                        self.failed(failure, false, context.people);
                    }
                }
                let key = seen.failure.as_ref().map(Failure::key);
                if let Some((_, why)) = self.watch.left_to_people.clone().filter(|it| Some(&it.0) == key.as_ref()) {
                    self.wait(format!("a person, since {why}"), Urgency::BackingOff);
                }
                self.wait("the failed pipeline to be fixed", Urgency::BackingOff);
            }
            Ci::Green => {
                self.watch.fail_count = self.watch.train.failures();
                self.log(ids(), EventKind::PipelinePassed, format!("The pipeline of !{iid} passed"));
            }
        }
    }

    /// Waits while GitLab does not show the pipelines, and tells the owner if that lasts.
    pub(super) fn notice_hidden(&mut self, error: Option<&str>, context: Context) {
        let Some(error) = error else { return self.watch.hidden_since = None };
        let (iid, is_merged) = (self.watch.iid, self.watch.is_merged());
        let hidden_for = context.now.duration_since(*self.watch.hidden_since.get_or_insert(context.now)).unsigned_abs();
        let is_lasting = hidden_for >= context.post_merge_grace.unwrap_or(HIDDEN_PATIENCE).min(HIDDEN_PATIENCE);
        if is_lasting && (is_merged || context.auto_merge) {
            let note = texts::pipelines_hidden(iid, is_merged, error, context.people);
            let message = format!("The pipelines of !{iid} cannot be read: {error}");
            self.tell(format!("hidden/{}", self.watch.state()), note, message);
        }
        self.wait("the right to read its pipelines", if is_lasting { Urgency::BackingOff } else { Urgency::EveryPoll });
    }

    /// Tells the owner of a failure that is not the change's, and says whether it is one.
    pub(super) fn leaves_to_people(&mut self, failure: &Failure, then: &str, people: &People) -> bool {
        let (iid, Some(why)) = (self.watch.iid, failure.for_a_person()) else { return false };
        let note = texts::not_the_change(&format!("The pipeline of !{iid}"), &why, then, people);
        let which = format!("failure/{}/{}", self.origin.sha.as_deref().unwrap_or_default(), digest(&why));
        self.tell(which, note, format!("The pipeline of !{iid} needs a person: {why}"));
        self.watch.left_to_people = Some((failure.key(), why));
        true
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

    pub(super) fn failed(&mut self, failure: &Failure, train: bool, people: &People) {
        let iid = self.watch.iid;
        self.watch.fail_count += 1;
        let attempt = self.watch.fail_count;
        if attempt < MAX_FAILURES {
            self.effects.extend(failure.unread.first().and_then(|job| Unread::log(*job).note(&self.origin)));
            let kind = EventKind::PipelineFailed { attempt, max: MAX_FAILURES, jobs: failure.reports.clone(), train };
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
