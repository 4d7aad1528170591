//! An issue whose run is live: orders by comment, and the changes that stop the run.

use pinard_forge::Note;

use super::{
    Context, Decision, Observation,
    answers::{Answering, NO_GATE, TOO_EARLY},
    is_assigned,
};
use crate::{Effect, Ending, GivenAnswer, People, Run, instruction::Instruction, state::SentBack, texts};

impl Decision {
    /// Carries out an approver's `stop`, `retry` or `answer`, or says why not.
    pub(super) fn obey(&mut self, order: Instruction, note: &Note, observed: &Observation, context: Context) {
        let live = context.run.filter(|run| run.is_live());
        let (bot, closed_gates) = (&*context.people.bot, live.map_or(0, Run::closed_gates));
        // A comment in the same poll was written before the reply.
        let was_told = |it: &SentBack| it.closed_gates == closed_gates && it.note <= self.watch.last_note;
        let is_second_try = self.watch.sent_back.get(&note.author.id).is_some_and(was_told);
        let answering = live.map(|run| Answering { note, observed, run, bot, is_second_try });
        let asks_later = |it: &Note| it.id > note.id && it.author.is(bot) && texts::is_gate(&it.body);
        let obeyed = match (order, &answering) {
            // Stopping spends nothing, so it is obeyed even in doubt.
            (Instruction::Answer { .. } | Instruction::Retry, _) if !self.watch.comments.is_first_text(note) => {
                Err("the comment was edited; write it again as a new one".into())
            }
            (Instruction::Answer { response, .. }, _) if note.internal && !response.trim().is_empty() => {
                Err("its words would go to an agent, which reads no internal note; write it as a plain comment".into())
            }
            (Instruction::Answer { .. }, None) => Err(NO_GATE.into()),
            (Instruction::Answer { option, response, gate }, Some(it)) => {
                it.answer(gate.as_ref(), &option, &response).and_then(|answer| self.hand_over(it.run, answer))
            }
            // At a gate that offers Retry, the word means that option.
            (Instruction::Retry, Some(it)) if it.means_a_gate() => {
                it.answer(None, "retry", "").and_then(|answer| self.hand_over(it.run, answer))
            }
            (Instruction::Retry, _) if observed.notes.iter().any(asks_later) => Err(TOO_EARLY.into()),
            (Instruction::Retry, Some(it)) if it.is_a_late_retry() => {
                Err("my question is settled, and I go on already; write it again if you want a fresh run".into())
            }
            (order, _) => {
                self.watch.retry = order == Instruction::Retry;
                let ending = Ending::Stopped { by: note.author.username.clone() };
                self.effects.extend(live.map(|run| Effect::Reap { run: run.id.clone(), ending }));
                Ok(())
            }
        };
        match obeyed {
            Ok(()) => _ = self.watch.sent_back.remove(&note.author.id),
            Err(problem) => {
                let closed_gates = closed_gates + u32::from(live.and_then(|run| self.waiting_answer(run)).is_some());
                self.watch.sent_back.insert(note.author.id, SentBack { note: note.id, closed_gates });
                let which = self.watch.comments.version(note.id);
                self.effects.extend(self.origin.note(which, texts::cannot_answer(&problem)));
            }
        }
    }

    /// The answer that the run has yet to act on.
    fn waiting_answer<'a>(&'a self, run: &'a Run) -> Option<&'a GivenAnswer> {
        let in_this_poll = self.effects.iter().find_map(|effect| match effect {
            Effect::Answer { answer, .. } => Some(answer),
            _ => None,
        });
        run.answer.as_ref().or(in_this_poll)
    }

    /// A run takes one answer at a time.
    fn hand_over(&mut self, run: &Run, answer: GivenAnswer) -> Result<(), String> {
        match self.waiting_answer(run) {
            Some(first) if first.gate_id == answer.gate_id => {
                Err(format!("{} has already answered that question", first.verdict.responded_by))
            }
            Some(_) => Err("it came together with the answer to another question; write it again".into()),
            None => {
                self.effects.push(Effect::Answer { run: run.id.clone(), answer });
                Ok(())
            }
        }
    }

    /// Stops the run if its issue no longer asks for it.
    pub(super) fn follow(&mut self, run: &Run, observed: &Observation, discarded: bool, people: &People) {
        let ending = if discarded {
            Ending::Discarded
        } else if observed.merged || run.released_issue {
            return;
        } else if !observed.issue.is_open {
            Ending::IssueClosed
        } else if self.watch.assigned && !is_assigned(&observed.issue, people) {
            Ending::Unassigned
        } else {
            return;
        };
        self.effects.push(Effect::Reap { run: run.id.clone(), ending });
    }
}
