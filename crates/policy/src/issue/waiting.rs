//! An issue with no live run: whether one may start, and what people are told if not.

use pinard_forge::EditHistory;
use pinard_types::{EventKind, NeedKind};

use super::{Context, Decision, Observation, owner_gate::Ruling};
use crate::{Effect, IssueChange, People, Phase, Urgency, Write, digest, labels, route, route::RouteRequest, texts};

impl Decision {
    pub(super) fn consider(&mut self, observed: &Observation, context: Context) {
        let Observation { issue, .. } = observed;
        let people = context.people;
        let finished = (context.run.is_some() || self.watch.lost.is_some()) && !self.watch.retry;
        if !observed.asks_for_work(people) {
            self.leave_lost_run();
        }
        if finished || !observed.asks_for_work(people) {
            self.wait_if_unclear();
            return self.show_waiting_label(false);
        }
        if context.run.is_some_and(|run| matches!(run.phase, Phase::Reaping(_))) {
            self.urgency = Urgency::EveryPoll;
            return;
        }
        self.watch.needs_a_person = labels::barring(&issue.labels).is_none();
        if let Some(label) = labels::barring(&issue.labels) {
            self.watch.waiting_for = Some(format!("the label {label} to be removed"));
            return;
        }
        if let Some(reason) = people.no_automatic_work() {
            self.watch.waiting_for = Some(format!("an operator: {reason}"));
            return;
        }
        match self.watch.gate.rule(
            observed,
            &self.watch.comments,
            people,
            context.run.is_none() && self.watch.lost.is_none(),
        ) {
            Ruling::Approved => {
                let request = RouteRequest { iid: Some(issue.iid), labels: &issue.labels, ..RouteRequest::default() };
                match route::route(context.vigne, request, context.parcelles) {
                    Ok(route) => self.ready = Some(route),
                    Err(problem) => self.hold(&problem, people),
                }
            }
            Ruling::Waiting { voided, doubtful } => self.ask_for_approval(voided, doubtful, issue.edit_history, people),
        }
    }

    /// Keeps an approved issue waiting, and says why on it, once.
    pub fn hold(&mut self, problem: &str, people: &People) {
        self.show_waiting_label(false);
        self.effects
            .extend(self.origin.note(format!("held/{}", digest(problem)), texts::cannot_start(problem, people)));
        let message = format!("{}#{} cannot start: {problem}", self.origin.repo, self.watch.iid);
        let event = self.origin.event(format!("held/{}", digest(problem)), EventKind::Notification, message);
        self.effects.push(Effect::Log(event.needing(NeedKind::Issue)));
        self.watch.waiting_for = Some(format!("a person: {problem}"));
        // The remedy may be a new branch or an edited file, and neither shows on the issue.
        self.urgency = Urgency::BackingOff;
    }

    fn ask_for_approval(&mut self, voided: Option<u64>, doubtful: Option<u64>, edits: EditHistory, people: &People) {
        let asked_before = self.watch.waiting_label > 0;
        self.watch.waiting_for = Some(format!("approval by {}", people.owner.as_deref().unwrap_or_default()));
        self.show_waiting_label(true);
        let request = match voided {
            Some(approval) => self.origin.note(format!("voided/{approval}"), texts::approval_void(edits, people)),
            None => self.origin.note("approval", texts::awaiting_approval(people)),
        };
        self.effects.extend(request);
        let message = format!("{}#{} waits for approval", self.origin.repo, self.watch.iid);
        let which = format!("approval/{}", voided.unwrap_or(0));
        self.effects
            .push(Effect::Log(self.origin.event(which, EventKind::Notification, message).needing(NeedKind::Issue)));
        // The first request already says how to approve.
        if let Some(note) = doubtful.filter(|&note| asked_before && note > self.watch.last_note) {
            self.effects.extend(self.origin.note(format!("doubtful/{note}"), texts::doubtful_approval(people)));
        }
    }

    fn show_waiting_label(&mut self, shown: bool) {
        if self.watch.waiting_label.is_multiple_of(2) == shown {
            self.watch.waiting_label += 1;
            let label = [labels::AWAITING_APPROVAL];
            let change = if shown { IssueChange::labels(&label, &[]) } else { IssueChange::labels(&[], &label) };
            let which = format!("waiting-label/{}", self.watch.waiting_label);
            self.effects.push(self.origin.write(which, Write::UpdateIssue { iid: self.watch.iid, change }));
        }
    }
}
