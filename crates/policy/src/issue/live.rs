//! An issue whose run is live: orders by comment, and the changes that stop the run.

use pinard_api::gitlab::Note;

use super::{Decision, Seen, is_assigned, is_unedited};
use crate::{Effect, Ending, GivenAnswer, People, Run, instruction::Instruction, texts};

impl Decision {
    /// Carries out an approver's `stop`, `retry` or `answer`, which may have been written `before_the_gate`.
    pub(super) fn obey(&mut self, order: Instruction, note: &Note, live: Option<&Run>, before_the_gate: bool) {
        let by = &note.author.username;
        let answer = |option: &str, response: &str| {
            let (run, open) = live
                .and_then(|run| Some((run, run.activity.gate.as_ref()?)))
                .ok_or_else(|| "no gate is open on this issue".to_owned())?;
            let verdict = open.gate.verdict(option, response, by).map_err(|error| error.to_string())?;
            Ok(Effect::Answer { run: run.id.clone(), answer: GivenAnswer { step: open.step, verdict } })
        };
        let stop = live.map(|run| Effect::Reap { run: run.id.clone(), ending: Ending::Stopped { by: by.clone() } });
        let refuse = |problem: &str| self.origin.note(note.id, texts::cannot_answer(problem));
        let effect = match order {
            // Stopping spends nothing, so it is obeyed even in doubt.
            Instruction::Answer { .. } | Instruction::Retry if !is_unedited(note) => {
                refuse("the comment was edited; write it again as a new one")
            }
            Instruction::Answer { .. } | Instruction::Retry if before_the_gate => {
                refuse("it was written before the question that is open now; write it again if it holds")
            }
            Instruction::Answer { response, .. } if note.internal && !response.trim().is_empty() => {
                refuse("its words would go to an agent, which reads no internal note; write it as a plain comment")
            }
            Instruction::Answer { option, response } => {
                answer(&option, &response).map_or_else(|problem: String| refuse(&problem), Some)
            }
            // At a gate that offers Retry, the word means that option.
            Instruction::Retry => answer("retry", "").ok().or_else(|| {
                self.watch.retry = true;
                stop
            }),
            _ => {
                self.watch.retry = false;
                stop
            }
        };
        self.effects.extend(effect);
    }

    /// Stops the run if its issue no longer asks for it.
    pub(super) fn follow(&mut self, run: &Run, seen: &Seen, discarded: bool, people: &People) {
        let ending = if discarded {
            Ending::Discarded
        } else if seen.merged || run.released_issue {
            return;
        } else if seen.issue.state == "closed" {
            Ending::IssueClosed
        } else if self.watch.assigned && !is_assigned(&seen.issue, people) {
            Ending::Unassigned
        } else {
            return;
        };
        self.effects.push(Effect::Reap { run: run.id.clone(), ending });
    }
}
