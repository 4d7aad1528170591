//! An issue whose last run belongs to a state that is lost.

use pinard_types::{EventKind, NeedKind};

use super::{Context, Decision, Observation};
use crate::{
    Effect, Ending, IssueWatch, LostRun, MrWatch, People, Run, Urgency, recovery::Traces, state::LostStage, texts,
};

impl IssueWatch {
    /// The id of the run of a lost state that has been noticed.
    pub fn lost_id(&self) -> Option<&str> {
        self.lost.as_ref().map(|lost| lost.id.as_str())
    }

    pub fn last_note(&self) -> u64 {
        self.last_note
    }
}

impl Decision {
    /// Says whether it has found something new. Nothing else is decided then, since the rest is not what it seems.
    pub(super) fn notice_lost_work(&mut self, observed: &Observation, context: Context) -> bool {
        let Traces { status, has_unknown_run, unknown_note } = &observed.traces;
        if let Some(run) = context.run.filter(|run| run.is_live()) {
            let is_behind = observed.traces.are_ahead_of(run, self.watch.lost_id());
            self.effects.extend(is_behind.then(|| Effect::Reap { run: run.id.clone(), ending: Ending::Superseded }));
            return is_behind;
        }
        let unknown = status.as_ref().filter(|_| *has_unknown_run).map(|it| it.run.as_str());
        let superseded = context.run.filter(|run| run.is_superseded()).map(|run| run.id.as_str());
        let Some(id) = unknown.or(superseded).filter(|id| Some(*id) != self.watch.lost_id()) else { return false };
        let status = status.as_ref().filter(|status| status.run == id);
        let goes_on = !status.is_some_and(|status| status.has_ended) && observed.asks_for_work(context.people);
        self.watch.lost = Some(LostRun {
            id: id.into(),
            mr: status.and_then(|status| status.mr),
            has_spoken: unknown_note.is_some_and(|note| status.is_none_or(|status| note > status.id)),
            stage: if goes_on { LostStage::Unfinished } else { LostStage::Over },
            follows: context.run.map(|run| run.id.clone()),
        });
        self.watch.retry = goes_on;
        // The lost state has obeyed these, or passed them on.
        let traces = Traces { has_unknown_run: status.is_some(), ..observed.traces.clone() };
        self.watch.last_note = traces.read_up_to(&observed.notes).unwrap_or_default().max(self.watch.last_note);
        observed
            .notes
            .iter()
            .filter(|note| note.id <= self.watch.last_note && note.is_comment())
            .for_each(|note| self.watch.comments.record(note, false));
        self.watch.last_label_event =
            observed.label_events.iter().map(|event| event.id).fold(self.watch.last_label_event, u64::max);
        self.urgency = Urgency::EveryPoll;
        true
    }

    /// The lost run that the one which is ready has to go on from.
    pub fn unfinished(&self) -> Option<&LostRun> {
        self.watch.lost.as_ref().filter(|lost| lost.stage == LostStage::Unfinished)
    }

    /// Starts `run` on the lost run's merge request.
    pub fn take_up(&mut self, run: Run, mr: MrWatch) {
        let message = format!("{} takes up !{}, of which the records were lost", run.id, mr.iid);
        let told =
            Effect::Log(run.origin(Some(&mr), self.origin.now).event("taken-up", EventKind::Notification, message));
        self.start(run, None);
        self.effects.extend([Effect::WatchMr(mr.into()), told]);
    }

    /// Leaves it to people. `left` completes "It has".
    pub fn ask_about_lost_run(&mut self, left: &str, people: &People) {
        let Some(lost) = &mut self.watch.lost else { return };
        let (which, words) = (format!("lost/{}", lost.id), texts::lost_run(&lost.id, left, people));
        (lost.stage, self.watch.retry) = (LostStage::Unclear, false);
        let message = format!("{}#{}: {words}", self.origin.repo, self.watch.iid);
        self.effects
            .push(Effect::Log(self.origin.event(&which, EventKind::Notification, message).needing(NeedKind::Issue)));
        self.effects.extend(self.origin.note(which, words));
        self.wait_if_unclear();
    }

    pub(super) fn wait_if_unclear(&mut self) {
        if let Some(lost) = self.watch.lost.as_ref().filter(|lost| lost.stage == LostStage::Unclear) {
            self.watch.waiting_for = Some(format!("a person's `retry`, since the records of {} are lost", lost.id));
            self.watch.needs_a_person = true;
        }
    }

    pub(super) fn leave_lost_run(&mut self) {
        self.watch.lost.iter_mut().for_each(|lost| lost.stage = LostStage::Over);
    }
}
