//! Orders in the comments of the run's merge request. They are Pinard's to obey, and go to no agent.

use pinard_forge::{Discussion, Note};
use pinard_types::ItemRef;

use super::{Context, Decision, Observation};
use crate::{
    MrWatch, People, Write,
    instruction::{self, Instruction},
    orders::{Obeyed, Orders},
    texts,
};

impl MrWatch {
    /// Whether a new comment may answer a gate.
    pub fn has_answers(&self, discussions: &[Discussion], people: &People) -> bool {
        let said = self.new_comments(discussions, people).into_iter();
        said.filter_map(|(_, note)| instruction::read(&note.body, &people.bot)).any(|it| it.may_answer_a_gate())
    }
}

impl Decision {
    pub(super) fn take_orders(&mut self, observed: &Observation, context: Context) {
        let (Context { run, people, .. }, view) = (context, &observed.view);
        let mut comments = self.watch.new_comments(&view.discussions, people);
        comments.sort_by_key(|(_, note)| note.id);
        for (thread, note) in comments {
            let Some(order) = instruction::read(&note.body, &people.bot).filter(|it| it.is_order(Some(run))) else {
                continue;
            };
            let is_first_text = self.watch.comments.is_first_text(note);
            // An old stop whose wording is fixed was meant for an old run.
            let is_stale = !self.watch.handled_notes.insert(note.id)
                && order == Instruction::Stop
                && note.created_at < run.created_at;
            self.watch.comments.record(note, false);
            if is_stale || !people.is_approver(&note.author, &observed.roles) {
                continue;
            }
            let MrWatch { sent_back, last_note, .. } = &mut self.watch;
            let (notes, gates) = (&view.notes().cloned().collect::<Vec<Note>>(), &observed.gates);
            let orders = Orders {
                run: Some(run),
                bot: &people.bot,
                notes,
                gates,
                last_note: *last_note,
                sent_back,
                effects: &mut self.effects,
            };
            let words = match orders.obey(order, note, is_first_text) {
                Ok(Obeyed::Answered) => continue,
                Ok(Obeyed::Retry) => {
                    self.watch.retry_note = Some(note.id);
                    continue;
                }
                Ok(Obeyed::Stopped) => {
                    self.watch.retry_note = None;
                    texts::stopped_on_mr(people)
                }
                Err(words) => words,
            };
            let write =
                Write::Respond { on: ItemRef::Mr(view.mr.iid), discussion: Some(thread.id.clone()), body: words };
            self.effects.push(self.origin.write(format!("order/{}", self.watch.comments.version(note.id)), write));
        }
        self.watch.last_note = self.watch.last_note.max(view.last_note());
    }
}
