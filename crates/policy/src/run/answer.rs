//! What an answer to a gate means, and the state after it.

use jiff::Timestamp;
use pinard_types::GateResponse;

use crate::{Account, Activity, Clearance, Ending, GateKind, GivenAnswer, Restarts, Run, budget::STOP};

/// What has to be done about an answer before it is [taken](super::Input::AnswerTaken).
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    /// Nothing: it is for one of the daemon's own gates, which has closed meanwhile.
    Stale,
    /// The journal gets it, and judges it.
    ForProcess(u64),
    Abort(Ending),
    /// The run goes on. What the person wrote besides becomes a message, since no journal keeps it.
    GoOn {
        tops_up: bool,
        response: Option<GateResponse>,
    },
}

impl GivenAnswer {
    /// Whether it lets the run go on. A budget's Stop is no word of refusal to a process, but is one here.
    pub fn is_approval(&self) -> bool {
        self.verdict.approved && !(self.step.is_none() && self.verdict.option == STOP)
    }
}

impl Run {
    /// The answer that waits, with its meaning.
    pub fn waiting_answer(&self) -> Option<(&GivenAnswer, Meaning)> {
        let (answer, open) = (self.answer.as_ref()?, self.activity.gate.as_ref());
        let meaning = match answer.step {
            Some(step) => Meaning::ForProcess(step),
            None if answer.gate_id.is_some() && answer.gate_id != open.map(|open| self.gate_id(open)) => Meaning::Stale,
            None if !answer.is_approval() => {
                Meaning::Abort(Ending::Stopped { by: answer.verdict.responded_by.clone() })
            }
            None => Meaning::GoOn {
                tops_up: open.is_some_and(|open| matches!(open.kind, GateKind::Budget(_))),
                response: open.and_then(|open| {
                    GateResponse::new(open.in_public.as_ref().unwrap_or(&open.gate.question), &answer.verdict)
                }),
            },
        };
        Some((answer, meaning))
    }

    pub(super) fn take_answer(&mut self, now: Timestamp, topped_up: Option<Account>) {
        let Some((answer, meaning)) = self.waiting_answer().map(|(answer, meaning)| (answer.clone(), meaning)) else {
            return;
        };
        if meaning == Meaning::Stale {
            return self.answer = None;
        }
        self.notice_answer(now);
        // A stop is counted by the run's ending.
        self.interventions += u32::from(!matches!(meaning, Meaning::Abort(_)));
        if answer.step.is_none() && self.has_failed() {
            self.account.restarts = Restarts::default();
        }
        let Some(open) = self.activity.gate.take_if(|open| open.step() == answer.step) else { return };
        self.activity = Activity::default();
        match (open.kind, topped_up) {
            _ if !answer.is_approval() => {}
            (GateKind::Budget(_), Some(account)) => self.account = account,
            (GateKind::Clearance, _) => self.clearance = Clearance::Given,
            (GateKind::Objections, _) => self.objections.answer(&answer.verdict, &mut self.branch_log),
            _ => {}
        }
    }
}
