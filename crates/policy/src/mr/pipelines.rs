//! What the head's pipelines say, and the count that leads to the circuit breaker.

use std::time::Duration;

use jiff::SignedDuration;
use pinard_forge::{Pipeline, PipelineStatus};
use pinard_types::{Event, EventKind, Sha};

use super::{Context, Decision, Failure, Observation};
use crate::{Ci, Effect, Ending, MrWatch, People, Unread, Urgency, Write, digest, state::Retry, texts};

/// The failure in a row that trips the circuit breaker.
pub const MAX_FAILURES: u32 = 5;

/// The longest that pipelines may be hidden before the owner is told. A whole account can be refused for a moment.
const HIDDEN_PATIENCE: Duration = Duration::from_mins(1);

/// How long a retry is given to show.
const RETRY_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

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
        let any = |status| pipelines.iter().any(|pipeline| pipeline.status == status);
        if pipelines.is_empty() {
            Self::Absent
        } else if any(PipelineStatus::Running) {
            Self::Running
        } else if any(PipelineStatus::Failed) {
            Self::Failed
        } else if any(PipelineStatus::Cancelled) {
            Self::Cancelled
        } else if pipelines.iter().all(|pipeline| pipeline.status == PipelineStatus::Passed) {
            Self::Green
        } else {
            Self::Blocked
        }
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
    pub(super) fn judge_pipelines(&mut self, observed: &Observation, context: Context) {
        let iid = observed.view.mr.iid;
        self.notice_hidden(observed.view.hidden.as_deref(), context);
        let ids =
            || observed.view.pipelines.iter().map(|pipeline| pipeline.id.to_string()).collect::<Vec<_>>().join("+");
        match *self.watch.ci.insert(Ci::of(&observed.view.pipelines)) {
            Ci::Absent => self.wait_in_doubt("a pipeline for the newest commit".into(), &observed.view.mr),
            Ci::Running => self.wait("the pipeline", Urgency::WhileRunning),
            Ci::Blocked => {
                self.call_a_person(
                    format!("blocked/{}", ids()),
                    format!("The pipeline of !{iid} was skipped, or needs a manual job"),
                );
                self.wait_for_a_person("a pipeline that was skipped or needs a manual job", Urgency::BackingOff)
            }
            Ci::Cancelled => {
                if observed.is_current() {
                    self.deliver(ids(), EventKind::PipelineCancelled, format!("The pipeline of !{iid} was cancelled"));
                }
                self.wait_in_doubt("the cancelled pipeline to run again".into(), &observed.view.mr);
            }
            Ci::Failed => {
                if let Some(failure) =
                    observed.failure.as_ref().filter(|it| observed.is_current() && self.watch.is_new(it))
                    && !self.retries_infrastructure(failure, &observed.view.mr.sha)
                {
                    let then = "Once that is fixed, run its jobs again, or start a new pipeline if it has none. If \
                                it is fixed on the target branch, rebase the merge request.";
                    if !self.leaves_to_people(failure, then, context.people) {
                        self.failed(failure, false, context.people);
                    }
                }
                let key = observed.failure.as_ref().map(Failure::key);
                if let Some((_, why)) = self.watch.left_to_people.clone().filter(|it| Some(&it.0) == key.as_ref()) {
                    self.wait_for_a_person(format!("a person, since {why}"), Urgency::BackingOff);
                }
                self.wait("the failed pipeline to be fixed", Urgency::BackingOff);
            }
            Ci::Green => {
                self.watch.fail_count = self.watch.train.failures();
                self.log(ids(), EventKind::PipelinePassed, format!("The pipeline of !{iid} passed"));
            }
        }
    }

    /// Waits while the forge does not show the pipelines, and tells the owner if that lasts.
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
        let what = "the right to read its pipelines";
        if is_lasting { self.wait_for_a_person(what, Urgency::BackingOff) } else { self.wait(what, Urgency::EveryPoll) }
    }

    /// Tells the owner of a failure that is not the change's, and says whether it is one.
    pub(super) fn leaves_to_people(&mut self, failure: &Failure, then: &str, people: &People) -> bool {
        let (iid, Some(why)) = (self.watch.iid, failure.for_a_person(self.forge)) else { return false };
        let note = texts::not_the_change(&format!("The pipeline of !{iid}"), &why, then, people);
        let which = format!("failure/{}/{}", self.origin.sha.as_deref().unwrap_or_default(), digest(&why));
        self.tell(which, note, format!("The pipeline of !{iid} needs a person: {why}"));
        self.watch.left_to_people = Some((failure.key(), why));
        true
    }

    /// Takes note of a new failure, or retries it if it is this commit's first and the code is not to blame.
    ///
    /// The forge may refuse the retry, so a failure that still stands after a while counts after all.
    pub(super) fn retries_infrastructure(&mut self, failure: &Failure, sha: &Sha) -> bool {
        let now = self.origin.now;
        let earlier = self.watch.retried.as_ref().filter(|retry| retry.sha == *sha);
        if earlier.is_some_and(|it| it.failure == failure.key() && now.duration_since(it.at).abs() < RETRY_PATIENCE) {
            self.urgency = Urgency::EveryPoll;
            return true;
        }
        if earlier.is_some() || !failure.is_infrastructure() {
            self.watch.handled_failures.insert(failure.key());
            return false;
        }
        self.watch.retried = Some(Retry { sha: sha.clone(), failure: failure.key(), at: now });
        for (Pipeline { id: pipeline, .. }, jobs) in &failure.jobs {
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
            self.effects.extend(
                failure.diagnosis.unread.first().and_then(|job| Unread::log(*job, self.forge).note(&self.origin)),
            );
            let kind = EventKind::PipelineFailed {
                attempt,
                max: MAX_FAILURES,
                jobs: failure.diagnosis.reports.clone(),
                train,
            };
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
