//! Telling one gate of a run from the next, so that an answer counts only for the one that the person saw.

use jiff::Timestamp;
use pinard_types::{EventKind, Gate, RunState, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Clearance, Effect, Origin, People, Run, digest, texts};

/// A gate that waits for its answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenGate {
    /// None for the daemon's own gates, which no process asked for.
    pub step: Option<u64>,
    pub gate: Gate,
    /// Which budget is spent, and for which time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    /// The types of event that the process waits for meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<String>,
    /// What the issue is told in the place of the question, if that has private details.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_public: Option<String>,
}

/// An answer, bound to the gate that it was given for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenAnswer {
    pub step: Option<u64>,
    pub gate_id: Option<String>,
    pub verdict: Verdict,
}

/// The gate of a run that closed last. Somebody may still be writing an answer to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosedGate {
    /// How many have closed, with this one.
    pub(crate) count: u32,
    pub(crate) at: Timestamp,
    pub(crate) offered_retry: bool,
    /// Who answered, and with which option. None if it was withdrawn.
    pub(crate) answer: Option<(String, String)>,
}

impl OpenGate {
    /// A process's gate at that step, or with none the daemon's own.
    pub fn new(step: Option<u64>, gate: Gate) -> Self {
        Self { step, gate, budget: None, awaited: vec![], in_public: None }
    }

    /// Whether that is one of its options, or the first words of one.
    pub(crate) fn offers(&self, option: &str) -> bool {
        self.gate.verdict(option, "", "").is_ok()
    }

    /// Whether the process would hear of such an event while it waits here.
    pub fn awaits(&self, kind: &EventKind) -> bool {
        self.awaited.contains(&kind.name())
    }
}

/// The gate that a failed run waits at.
pub fn failure_gate(cause: &str) -> OpenGate {
    OpenGate::new(None, Gate::new(None, format!("The run failed: {cause}"), vec!["Retry".into(), "Abort".into()]))
}

/// The gate before the first push for a confidential issue.
pub fn clearance_gate() -> OpenGate {
    let question = "This issue is confidential, but a branch and a merge request cannot be. May I push the change? \
                    I will leave the issue's text out of both, though the code may give it away.";
    OpenGate::new(None, Gate::new(None, question, vec![]))
}

impl Run {
    /// The daemon's own gate that a push waits at, if it does.
    pub fn push_gate(&self) -> Option<OpenGate> {
        self.objections.gate().or_else(|| (self.clearance == Clearance::Asked).then(clearance_gate))
    }

    /// The end of the key of a gate's note, and of the ids of its events.
    fn occasion(&self, open: &OpenGate) -> String {
        if self.objections.gate().as_ref() == Some(open) {
            return format!("push.{}", self.objections.count);
        }
        // A retry or a rewind can bring the run to the same step again.
        let step = open.step.map_or(self.activity.state.as_str().into(), |step| step.to_string());
        let usual = || format!("{step}.{}.{}", self.failures, self.last_rewind.as_deref().unwrap_or_default());
        open.budget.clone().unwrap_or_else(usual)
    }

    /// A name that no other gate of the run has: the step's number, where that is enough.
    pub fn gate_id(&self, open: &OpenGate) -> String {
        match open.step.filter(|_| self.failures == 0 && self.last_rewind.is_none()) {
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
        let own = self.activity.gate.clone().filter(|open| open.step.is_none());
        own.into_iter().chain(in_journal.into_iter().map(|(step, gate)| OpenGate::new(Some(step), gate))).collect()
    }

    /// Whether the answer is for one of the daemon's own gates that has closed. The journal judges those of a process.
    pub fn has_gone_past(&self, answer: &GivenAnswer) -> bool {
        let open = self.activity.gate.as_ref().map(|open| self.gate_id(open));
        answer.step.is_none() && answer.gate_id.is_some() && answer.gate_id != open
    }

    /// Records it if the gate that was open `before` offered Retry, and has gone with no answer.
    pub fn notice_withdrawal(&mut self, before: Option<&OpenGate>, now: Timestamp) {
        let step = before.filter(|open| open.offers("retry")).and_then(|open| open.step);
        if step.is_some() && self.answer.is_none() && self.activity.gate.as_ref().is_none_or(|open| open.step != step) {
            self.closed_gate =
                Some(ClosedGate { count: self.closed_gates() + 1, at: now, offered_retry: true, answer: None });
        }
    }

    /// Records that the run has acted on the answer that waited.
    pub fn notice_answer(&mut self, now: Timestamp) {
        let Some(GivenAnswer { step, verdict, .. }) = self.answer.take() else { return };
        let offered_retry = verdict.option.eq_ignore_ascii_case("retry")
            || self.activity.gate.as_ref().is_some_and(|open| open.step == step && open.offers("retry"));
        let answer = Some((verdict.responded_by, verdict.option));
        self.closed_gate = Some(ClosedGate { count: self.closed_gates() + 1, at: now, offered_retry, answer });
    }

    pub(crate) fn closed_gates(&self) -> u32 {
        self.closed_gate.as_ref().map_or(0, |closed| closed.count)
    }

    /// Tells people of a gate, once.
    pub fn announce(&self, open: &OpenGate, origin: &Origin, people: &People) -> Vec<Effect> {
        let (which, Gate { question, options, .. }) = (self.occasion(open), open.gate.clone());
        let cause = match open.budget {
            Some(_) => Some(EventKind::BudgetExhausted),
            None => (self.activity.state == RunState::Failed).then_some(EventKind::ProcessFailed),
        };
        let asked = EventKind::Breakpoint { question: question.clone(), options, gate_id: Some(self.gate_id(open)) };
        let events = cause.into_iter().chain([asked]).map(|kind| Effect::Log(origin.event(&which, kind, &question)));
        events.chain(origin.note(format!("gate/{which}"), texts::gate(self, open, people))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::run;

    #[test]
    fn the_same_question_asked_again_is_another_gate() {
        let at_step = |step| OpenGate::new(Some(step), Gate::new(None, "Deploy the next batch?", vec![]));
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
        let answer = GivenAnswer { step: None, gate_id: Some(run.gate_id(&open)), verdict };
        run.activity.gate = Some(open);
        assert!(!run.has_gone_past(&answer));
        run.failures += 1;
        assert!(run.has_gone_past(&answer));
    }
}
