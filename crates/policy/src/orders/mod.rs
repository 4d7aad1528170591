//! An approver's `stop`, `retry` and `answer`, which mean the same on an issue and on a merge request.

mod answers;

use std::collections::BTreeMap;

pub(crate) use answers::NO_GATE;
use answers::{Answering, TOO_EARLY};
pub use answers::{AskedGate, Gates};
use pinard_forge::Note;

use crate::{Effect, Ending, GivenAnswer, Run, ask, instruction::Instruction, state::SentBack, texts, visible};

/// Takes the orders under one item.
pub(crate) struct Orders<'a> {
    /// The live run that they are about.
    pub run: Option<&'a Run>,
    pub bot: &'a str,
    pub notes: &'a [Note],
    pub gates: &'a Gates,
    /// The newest note before this poll.
    pub last_note: u64,
    pub sent_back: &'a mut BTreeMap<u64, SentBack>,
    pub effects: &'a mut Vec<Effect>,
}

/// What came of an order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obeyed {
    Answered,
    Stopped,
    /// The run is stopped, and a fresh one is wanted.
    Retry,
}

impl Orders<'_> {
    /// Carries one out, or gives the words for why not. `is_first_text` is false for a comment that has been edited.
    pub fn obey(mut self, order: Instruction, note: &Note, is_first_text: bool) -> Result<Obeyed, String> {
        let closed_gates = self.run.map_or(0, Run::closed_gates);
        // A comment in the same poll was written before the reply.
        let was_told = |it: &SentBack| it.closed_gates == closed_gates && it.note <= self.last_note;
        let is_second_try = self.sent_back.get(&note.author.id).is_some_and(was_told);
        let obeyed = self.carry_out(order, note, is_first_text, is_second_try);
        match obeyed {
            Ok(_) => _ = self.sent_back.remove(&note.author.id),
            Err(_) => {
                let closed_gates = closed_gates + u32::from(self.waiting_answer().is_some());
                self.sent_back.insert(note.author.id, SentBack { note: note.id, closed_gates });
            }
        }
        obeyed.map_err(|problem| texts::cannot_answer(&problem))
    }

    fn carry_out(
        &mut self,
        order: Instruction,
        note: &Note,
        is_first_text: bool,
        is_second_try: bool,
    ) -> Result<Obeyed, String> {
        let Self { run, bot, notes, gates, .. } = *self;
        let answering = run.map(|run| Answering { note, notes, gates, run, bot, is_second_try });
        let asks_later = |it: &Note| it.id > note.id && it.author.is(bot) && texts::is_gate(&it.body);
        let order = match order {
            Instruction::Continue => {
                let response = if ask::is_bare(&note.body) { String::new() } else { visible::comment(&note.body) };
                Instruction::Answer { option: "continue".into(), response, gate: None }
            }
            order => order,
        };
        match (order, &answering) {
            // Stopping spends nothing, so it is obeyed even in doubt.
            (Instruction::Answer { .. } | Instruction::Retry, _) if !is_first_text => Err(texts::EDITED.into()),
            (Instruction::Answer { response, .. }, _) if note.internal && !response.trim().is_empty() => {
                Err(texts::INTERNAL.into())
            }
            (Instruction::Answer { .. }, None) => Err(NO_GATE.into()),
            (Instruction::Answer { option, response, gate }, Some(it)) => {
                self.hand_over(it.run, it.answer(gate.as_ref(), &option, &response)?)
            }
            // At a gate that offers Retry, the word means that option.
            (Instruction::Retry, Some(it)) if it.means_a_gate() => {
                self.hand_over(it.run, it.answer(None, "retry", "")?)
            }
            (Instruction::Retry, _) if notes.iter().any(asks_later) => Err(TOO_EARLY.into()),
            (Instruction::Retry, Some(it)) if it.is_a_late_retry() => {
                Err("my question is settled, and I go on already; write it again if you want a fresh run".into())
            }
            (order, _) => {
                let ending = Ending::Stopped { by: note.author.username.clone() };
                self.effects.extend(run.map(|run| Effect::Reap { run: run.id.clone(), ending }));
                Ok(if order == Instruction::Retry { Obeyed::Retry } else { Obeyed::Stopped })
            }
        }
    }

    /// The answer that the run has yet to act on.
    fn waiting_answer(&self) -> Option<&GivenAnswer> {
        let in_this_poll = self.effects.iter().find_map(|effect| match effect {
            Effect::Answer { answer, .. } => Some(answer),
            _ => None,
        });
        self.run?.answer.as_ref().or(in_this_poll)
    }

    /// A run takes one answer at a time.
    fn hand_over(&mut self, run: &Run, answer: GivenAnswer) -> Result<Obeyed, String> {
        match self.waiting_answer() {
            Some(first) if first.gate_id == answer.gate_id => {
                Err(format!("{} has already answered that question", first.verdict.responded_by))
            }
            Some(_) => Err("it came together with the answer to another question; write it again".into()),
            None => {
                self.effects.push(Effect::Answer { run: run.id.clone(), answer });
                Ok(Obeyed::Answered)
            }
        }
    }
}
