//! An issue whose run is live: orders by comment, and the changes that stop the run.

use pinard_forge::Note;

use super::{Context, Decision, Observation, is_assigned};
use crate::{
    Effect, Ending, IssueWatch, People, Run,
    instruction::Instruction,
    orders::{Obeyed, Orders},
};

impl Decision {
    /// Carries out an approver's `stop`, `retry` or `answer`, or says why not.
    pub(super) fn obey(&mut self, order: Instruction, note: &Note, observed: &Observation, context: Context) {
        let IssueWatch { comments, sent_back, last_note, .. } = &mut self.watch;
        let orders = Orders {
            run: context.run.filter(|run| run.is_live()),
            bot: &context.people.bot,
            notes: &observed.notes,
            gates: &observed.gates,
            last_note: *last_note,
            sent_back,
            effects: &mut self.effects,
        };
        match orders.obey(order, note, comments.is_first_text(note)) {
            Ok(Obeyed::Answered) => {}
            Ok(obeyed) => self.watch.retry = obeyed == Obeyed::Retry,
            Err(words) => self.effects.extend(self.origin.note(comments.version(note.id), words)),
        }
    }

    /// Stops the run if its issue no longer asks for it.
    pub(super) fn follow(&mut self, run: &Run, observed: &Observation, discarded: bool, people: &People) {
        let ending = if discarded {
            Ending::Discarded
        } else if observed.merged || run.released_issue {
            return;
        } else if !observed.issue.is_open && !self.watch.is_reopening {
            Ending::IssueClosed
        } else if self.watch.assigned && !is_assigned(&observed.issue, people) {
            Ending::Unassigned
        } else {
            return;
        };
        self.effects.push(Effect::Reap { run: run.id.clone(), ending });
    }
}
