//! Watching a merge request, from its first review to the last pipeline after its merge.

mod failure;
mod merge;
mod objections;
mod orders;
mod pipelines;
mod post_merge;
mod recovery;
mod reviews;
mod train;

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use failure::{ConfigChange, Failure};
use jiff::Timestamp;
pub use merge::{MergeEvidence, MergePermit};
pub use objections::people_behind;
use pinard_forge::{Discussion, LastRead, Memo, MergeRequest, Mergeability, MrState, MrView, Note, Roles};
use pinard_types::{EventKind, NeedKind, Sha};
pub use pipelines::MAX_FAILURES;
pub use post_merge::{AfterMerge, after_merge, hidden_after_merge};

use crate::{
    Effect, Ending, Gates, Lesson, MrWatch, Origin, People, Run, Stage, Urgency, Write, instruction,
    state::{ReadComments, Train},
};

const STANDSTILL: jiff::SignedDuration = jiff::SignedDuration::from_mins(5);

/// A merge request as the forge shows it now.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    /// Of one that is no longer open, only the merge request itself.
    pub view: MrView,
    /// The roles of the authors of [`MrWatch::new_comments`], and of the [`people_behind`] its reviews.
    pub roles: Roles,
    /// Why its pipelines are red, if they are.
    pub failure: Option<Failure>,
    /// Why the train's pipeline is red, if it has lost its place and that is so.
    pub train_failure: Option<Failure>,
    /// The source branch's real tip; read only when something is about to depend on it.
    pub tip: Option<Sha>,
    /// Read only when auto-merge is on and the pipelines are green.
    pub evidence: Option<MergeEvidence>,
    /// The run's, if it [has answers](MrWatch::has_answers).
    pub gates: Gates,
}

/// What else a decision depends on.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub run: &'a Run,
    pub people: &'a People,
    /// The name of its forge.
    pub forge: &'static str,
    pub auto_merge: bool,
    /// How long to wait for pipelines to appear after the merge; none to follow nothing.
    pub post_merge_grace: Option<Duration>,
    pub now: Timestamp,
}

/// What to do about a merge request.
#[derive(Debug)]
pub struct Decision {
    watch: MrWatch,
    effects: Vec<Effect>,
    origin: Origin,
    forge: &'static str,
    pub urgency: Urgency,
    /// Present when it is to be merged now.
    pub permit: Option<MergePermit>,
}

/// Decides about a merge request that was open at the last poll.
pub fn decide(watch: &MrWatch, observed: &Observation, context: Context) -> Decision {
    let mr = &observed.view.mr;
    let mut decision = Decision::new(watch, &mr.sha, context);
    (decision.watch.head, decision.watch.target) = (Some(mr.sha.clone()), mr.target_branch.clone());
    if mr.state == MrState::Open {
        decision.watch.memo.clone_from(&observed.view.memo);
        decision.effects.push(Effect::DropStale { run: watch.run.clone(), head: observed.head().clone() });
        decision.notice_overrides(observed, context.people);
        decision.take_orders(observed, context);
        // What else is new is left for a run that goes on from here.
        if Effect::ends_a_run(&decision.effects) {
            return decision;
        }
        decision.pass_on_reviews(observed, context);
        decision.judge_pipelines(observed, context);
        decision.notice_conflict(observed);
        decision.notice_recovery(observed, context.run);
        decision.consider_merging(observed, context);
    } else {
        decision.no_longer_open(mr, context);
    }
    decision
}

/// The decision for a merge request that was deleted.
pub fn vanished(watch: &MrWatch, context: Context) -> Decision {
    let mut decision = Decision::new(watch, "", context);
    decision.closed();
    decision
}

/// Closes those of the bot's `open` merge requests that have the same two branches as the watched one.
///
/// A forge refuses a second merge request only once it has finished making the first, which can outlast any wait.
pub fn close_duplicates(watch: &MrWatch, own: &MergeRequest, open: &[MergeRequest], context: Context) -> Vec<Effect> {
    let is_duplicate = |mr: &&MergeRequest| {
        mr.iid != own.iid
            && (mr.project_id, &mr.source_branch, &mr.target_branch)
                == (own.project_id, &own.source_branch, &own.target_branch)
    };
    let close = |mr: &MergeRequest| {
        let origin = Decision::new(watch, "", context).origin;
        origin.write(format!("duplicate/{}", mr.iid), Write::CloseDuplicate { mr: mr.iid })
    };
    open.iter().filter(is_duplicate).map(close).collect()
}

impl MrWatch {
    /// Begins to watch the merge request from `run`'s branch.
    pub fn new(run: &Run, iid: u64, url: String) -> Self {
        Self {
            run: run.id.clone(),
            vigne: run.vigne.clone(),
            iid,
            url,
            branch: run.branch.clone(),
            target: run.target.clone(),
            stage: Stage::Open,
            waiting_for: None,
            needs_a_person: false,
            opened_at: None,
            ci: None,
            fail_count: 0,
            withheld: 0,
            handled_notes: BTreeSet::new(),
            comments: ReadComments::default(),
            handled_failures: BTreeSet::new(),
            retried: None,
            head: run.published.clone(),
            memo: Memo::default(),
            refused: None,
            overridden_at_note: 0,
            left_to_people: None,
            hidden_since: None,
            train: Train::default(),
            last_note: 0,
            sent_back: BTreeMap::new(),
            retry_note: None,
            merged_at: None,
        }
    }

    /// The same, of a merge request that the run has just come to.
    pub fn opened(self, now: Timestamp) -> Self {
        Self { opened_at: Some(now), ..self }
    }

    /// The watch of a `run` that goes on where this one's has ended, at the word of the note with that id.
    ///
    /// Failures count afresh, and a thread that still waits for the bot's reply is passed on again.
    pub fn continued_by(&self, run: &Run, note: u64, discussions: &[Discussion], people: &People) -> Self {
        let mut handled_notes = self.handled_notes.clone();
        for thread in discussions {
            let unanswered = thread.notes.iter().rev().take_while(|it| !people.is_bot(&it.author));
            unanswered.filter(|it| it.resolvable && !it.resolved).for_each(|it| _ = handled_notes.remove(&it.id));
            let was_for_pinard = |it: &&Note| {
                it.id <= note && !self.comments.was_passed_on(it) && instruction::mentions(&it.body, &people.bot)
            };
            handled_notes.extend(thread.notes.iter().filter(was_for_pinard).map(|it| it.id));
        }
        let Self { comments, memo, overridden_at_note, withheld, .. } = self.clone();
        Self {
            handled_notes,
            comments,
            memo,
            overridden_at_note,
            withheld,
            ..Self::new(run, self.iid, self.url.clone())
        }
        .having_read(discussions)
    }

    /// The watch for a merge request that a lost state has tended. What it has answered counts as handled.
    pub fn caught_up(mut self, discussions: &[Discussion], people: &People) -> Self {
        let last_word = |notes: &[Note]| {
            notes.iter().filter(|note| note.is_comment() && people.is_bot(&note.author)).map(|note| note.id).max()
        };
        let plain = || discussions.iter().filter(|thread| thread.is_plain).flat_map(|thread| &thread.notes);
        // The answer to a plain comment is another, which begins with its author. An order may have none of its own.
        let has_an_answer = |note: &Note| {
            let (is_an_order, to) =
                (crate::instruction::mentions(&note.body, &people.bot), format!("@{}", note.author.username));
            plain()
                .filter(|it| it.id > note.id && it.is_comment() && people.is_bot(&it.author))
                .any(|it| is_an_order || it.body.split_whitespace().next() == Some(&to))
        };
        for thread in discussions {
            let is_answered = |note: &&Note| match thread.is_plain {
                true => has_an_answer(note),
                false => note.resolved || Some(note.id) < last_word(&thread.notes),
            };
            self.handled_notes.extend(thread.notes.iter().filter(is_answered).map(|note| note.id));
        }
        self.having_read(discussions)
    }

    fn having_read(self, discussions: &[Discussion]) -> Self {
        let ids = discussions.iter().flat_map(|thread| &thread.notes).map(|note| note.id);
        Self { last_note: ids.fold(self.last_note, u64::max), ..self }
    }

    /// The newest note when it was last read; 0 if it has not been.
    pub fn last_note(&self) -> u64 {
        self.last_note
    }

    /// Its state, as `status --json` spells it.
    pub fn state(&self) -> &'static str {
        match self.stage {
            Stage::Open => "opened",
            Stage::Closed => "closed",
            Stage::Merged { .. } | Stage::Done { .. } => "merged",
        }
    }

    /// The head when it was last read.
    pub fn head(&self) -> Option<&Sha> {
        self.head.as_ref()
    }

    /// What the forge's adapter is told for the next reading.
    pub fn last_read(&self) -> LastRead<'_> {
        LastRead { head: self.head(), target: &self.target, memo: &self.memo, may_have_a_car: self.may_be_on_train() }
    }

    /// Whether more events can come from it.
    pub fn is_tracked(&self) -> bool {
        matches!(self.stage, Stage::Open | Stage::Merged { .. })
    }

    /// Whether it is neither merged nor closed.
    pub fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    /// Whether it has been merged.
    pub fn is_merged(&self) -> bool {
        matches!(self.stage, Stage::Merged { .. } | Stage::Done { .. })
    }

    /// How a run ends whose last process returns now.
    pub fn ending(&self) -> Ending {
        match self.stage {
            Stage::Done { success: true } | Stage::Merged { .. } => Ending::Merged,
            Stage::Done { success: false } => Ending::MergedButRed,
            Stage::Closed => Ending::MrClosed,
            Stage::Open => Ending::Finished,
        }
    }
}

impl Observation {
    /// Whether the forge says that the branch must take in its target.
    pub fn has_conflict(&self) -> bool {
        self.view.mr.mergeability == Mergeability::Conflict
    }

    fn head(&self) -> &Sha {
        self.tip.as_ref().unwrap_or(&self.view.mr.sha)
    }

    /// Whether the merge request has caught up with the last push.
    fn is_current(&self) -> bool {
        self.tip.as_ref() == Some(&self.view.mr.sha)
    }
}

impl Decision {
    fn new(watch: &MrWatch, sha: &str, context: Context) -> Self {
        let origin = Origin {
            scope: format!("{}!{}", watch.run, watch.iid),
            sha: (!sha.is_empty()).then(|| sha.into()),
            ..context.run.origin(Some(watch), context.now)
        };
        let watch = MrWatch { waiting_for: None, needs_a_person: false, ..watch.clone() };
        Self { watch, effects: vec![], origin, forge: context.forge, urgency: Urgency::Settled, permit: None }
    }

    /// What will be remembered.
    pub fn watch(&self) -> &MrWatch {
        &self.watch
    }

    /// Everything to commit.
    pub fn into_effects(self) -> Vec<Effect> {
        std::iter::once(Effect::WatchMr(self.watch.into())).chain(self.effects).collect()
    }

    /// The run's lessons that the merge request, whose head this is, has borne out.
    pub fn proven_lessons(&self, run: &Run, head: &Sha) -> Vec<Lesson> {
        run.proven_lessons(head, self.watch.ci, self.watch.is_merged())
    }

    /// Goes on from a merge request that is merged, closed, or locked for its merge.
    pub fn no_longer_open(&mut self, mr: &MergeRequest, context: Context) {
        self.stop_waiting();
        match mr.state {
            MrState::Merged => self.merged(mr, context),
            MrState::Closed => self.closed(),
            _ => self.wait("the merge", Urgency::EveryPoll),
        }
    }

    /// Notes something to wait for. The first is the one that people are told.
    fn wait(&mut self, what: impl Into<String>, urgency: Urgency) {
        self.watch.waiting_for.get_or_insert(what.into());
        self.urgency = self.urgency.max(urgency);
    }

    /// The same for what only a person can do.
    fn wait_for_a_person(&mut self, what: impl Into<String>, urgency: Urgency) {
        self.watch.needs_a_person |= self.watch.waiting_for.is_none();
        self.wait(what, urgency);
    }

    fn stop_waiting(&mut self) {
        (self.watch.waiting_for, self.watch.needs_a_person) = (None, false);
    }

    fn log(&mut self, which: impl ToString, kind: EventKind, message: String) {
        self.effects.push(Effect::Log(self.origin.event(which, kind, message)));
    }

    fn deliver(&mut self, which: impl ToString, kind: EventKind, message: String) {
        self.effects.push(Effect::Deliver(self.origin.event(which, kind, message)));
    }

    /// Tells the owner, once for each value of `which`.
    fn tell(&mut self, which: String, note: String, message: String) {
        self.effects.extend(self.origin.note(&which, note));
        self.call_a_person(which, message);
    }

    fn call_a_person(&mut self, which: String, message: String) {
        self.effects
            .push(Effect::Log(self.origin.event(which, EventKind::Notification, message).needing(NeedKind::Review)));
    }

    /// Waits for what usually comes by itself. Once the merge request has stood still for a while, it will not.
    fn wait_in_doubt(&mut self, what: String, mr: &MergeRequest) {
        if self.origin.now.duration_since(mr.updated_at) < STANDSTILL || self.watch.waiting_for.is_some() {
            return self.wait(what, Urgency::BackingOff);
        }
        self.call_a_person(format!("standstill/{}", mr.sha), format!("!{} still waits for {what}", mr.iid));
        self.wait_for_a_person(what, Urgency::BackingOff);
    }

    fn notice_conflict(&mut self, observed: &Observation) {
        if observed.has_conflict() {
            let MergeRequest { sha, target_branch: target, .. } = &observed.view.mr;
            if observed.is_current() {
                self.ask_to_take_in_the_target(sha);
            }
            self.wait(format!("the branch to take in {target}"), Urgency::BackingOff);
        } else if observed.view.mr.mergeability == Mergeability::Checking {
            self.urgency = self.urgency.max(Urgency::BackingOff);
        }
    }

    fn ask_to_take_in_the_target(&mut self, head: &Sha) {
        let MrWatch { iid, target, .. } = &self.watch;
        let (which, message) = (format!("{head}/{target}"), format!("!{iid} must take in {target}"));
        self.deliver(which, EventKind::MergeConflict, message);
    }

    fn closed(&mut self) {
        self.watch.stage = Stage::Closed;
        self.drop_events_about_the_branch();
        self.deliver("", EventKind::MrClosed, format!("!{} was closed without a merge", self.watch.iid));
    }

    fn drop_events_about_the_branch(&mut self) {
        self.effects.push(Effect::DropStale { run: self.watch.run.clone(), head: Sha::default() });
    }
}
