//! Telling one gate of a run from the next, so that an answer counts only for the one that the person saw.

use jiff::Timestamp;
use pinard_types::{EventKind, Gate, RunState};

use crate::{
    Clearance, ClosedGate, Effect, GateKind, GivenAnswer, OpenGate, Origin, People, Run, clearance_gate, digest, texts,
};

impl Run {
    /// The daemon's own gate that a push waits at, if it does.
    pub fn push_gate(&self) -> Option<OpenGate> {
        self.objections.gate().or_else(|| (self.clearance == Clearance::Asked).then(clearance_gate))
    }

    /// The end of the key of a gate's note, and of the ids of its events.
    fn occasion(&self, open: &OpenGate) -> String {
        // A retry or a rewind can bring the run to the same step again.
        let at = |step: &str| format!("{step}.{}.{}", self.failures, self.last_rewind.as_deref().unwrap_or_default());
        match &open.kind {
            GateKind::Process(step) => at(&step.to_string()),
            GateKind::Failure | GateKind::Clearance => at(self.activity.state.as_str()),
            GateKind::Objections => format!("push.{}", self.objections.count),
            GateKind::Budget(which) => which.clone(),
        }
    }

    /// A name that no other gate of the run has: the step's number, where that is enough.
    pub fn gate_id(&self, open: &OpenGate) -> String {
        match open.step().filter(|_| self.failures == 0 && self.last_rewind.is_none()) {
            Some(step) => step.to_string(),
            None => format!("g{}", &digest(&self.occasion(open))[..6]),
        }
    }

    /// The outbox's key of the note that asks a gate's question.
    pub fn gate_note_key(&self, open: &OpenGate) -> String {
        format!("{}/gate/{}", self.id, self.occasion(open))
    }

    /// The daemon's own gate, if one is open, and then those that the journal has.
    pub fn open_gates(&self, in_journal: Vec<(u64, Gate)>) -> Vec<OpenGate> {
        let own = self.activity.gate.clone().filter(|open| open.step().is_none());
        own.into_iter()
            .chain(in_journal.into_iter().map(|(step, gate)| OpenGate::new(GateKind::Process(step), gate)))
            .collect()
    }

    /// Records it if the gate that was open `before` offered Retry, and has gone with no answer.
    pub(crate) fn notice_withdrawal(&mut self, before: Option<&OpenGate>, now: Timestamp) {
        let step = before.filter(|open| open.offers("retry")).and_then(|open| open.step());
        if step.is_some() && self.answer.is_none() && self.activity.gate.as_ref().is_none_or(|open| open.step() != step)
        {
            self.closed_gate =
                Some(ClosedGate { count: self.closed_gates() + 1, at: now, offered_retry: true, answer: None });
        }
    }

    /// Records that the run has acted on the answer that waited.
    pub(crate) fn notice_answer(&mut self, now: Timestamp) {
        let Some(GivenAnswer { step, verdict, .. }) = self.answer.take() else { return };
        let offered_retry = verdict.option.eq_ignore_ascii_case("retry")
            || self.activity.gate.as_ref().is_some_and(|open| open.step() == step && open.offers("retry"));
        let answer = Some((verdict.responded_by, verdict.option));
        self.closed_gate = Some(ClosedGate { count: self.closed_gates() + 1, at: now, offered_retry, answer });
    }

    pub(crate) fn closed_gates(&self) -> u32 {
        self.closed_gate.as_ref().map_or(0, |closed| closed.count)
    }

    /// Tells people of a gate, once.
    pub(crate) fn announce(&self, open: &OpenGate, origin: &Origin, people: &People) -> Vec<Effect> {
        let (which, Gate { question, options, .. }) = (self.occasion(open), open.gate.clone());
        let cause = match open.kind {
            GateKind::Budget(_) => Some(EventKind::BudgetExhausted),
            _ => (self.activity.state == RunState::Failed).then_some(EventKind::ProcessFailed),
        };
        let asked = EventKind::Breakpoint { question: question.clone(), options, gate_id: Some(self.gate_id(open)) };
        let events = cause
            .into_iter()
            .chain([asked])
            .map(|kind| Effect::Log(origin.event(&which, kind, &question).needing(open.kind.need())));
        events.chain(origin.note(format!("gate/{which}"), texts::gate(self, open, people))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{examples::run, failure_gate, run::Meaning};

    #[test]
    fn the_same_question_asked_again_is_another_gate() {
        let at_step = |step| OpenGate::new(GateKind::Process(step), Gate::new(None, "Deploy the next batch?", vec![]));
        let (rewound, failed) = (Run { last_rewind: Some("journal.1.jsonl".into()), ..run() }, failure_gate("no disk"));
        let ids = [
            run().gate_id(&at_step(7)),
            run().gate_id(&at_step(9)),
            rewound.gate_id(&at_step(7)),
            Run { failures: 1, ..run() }.gate_id(&failed),
            Run { failures: 2, ..run() }.gate_id(&failed),
        ];
        assert_eq!((&*ids[0], std::collections::BTreeSet::from_iter(&ids).len()), ("7", 5));
    }

    #[test]
    fn an_answer_to_one_failure_is_not_taken_for_the_next() {
        let (mut run, open) = (run(), failure_gate("no disk"));
        let verdict = open.gate.verdict("abort", "", "bob").unwrap();
        run.answer = Some(GivenAnswer { step: None, gate_id: Some(run.gate_id(&open)), verdict });
        run.activity.gate = Some(open);
        assert!(matches!(run.waiting_answer(), Some((_, Meaning::Abort(_)))));
        run.failures += 1;
        assert!(matches!(run.waiting_answer(), Some((_, Meaning::Stale))));
    }
}
