//! Passing trusted comments on to the run.

use pinard_forge::{Discussion, Note};
use pinard_types::{EventKind, ReviewNote};

use super::{Context, Decision, Observation};
use crate::{MrWatch, People, ask, background};

/// The most bytes of comments in one event. As JSON they can take six times that, and a process takes 16 MiB.
const EVENT_BYTES: usize = 2 << 20;

impl MrWatch {
    /// People's comments that have not been handled as they now read, each with its thread.
    pub fn new_comments<'a>(&self, discussions: &'a [Discussion], people: &People) -> Vec<(&'a Discussion, &'a Note)> {
        let all = discussions.iter().flat_map(|thread| thread.notes.iter().map(move |note| (thread, note)));
        let is_new = |note: &Note| !self.handled_notes.contains(&note.id) || self.comments.is_edited(note);
        all.filter(|(_, note)| note.is_comment() && !people.is_bot(&note.author) && is_new(note)).collect()
    }
}

impl Decision {
    /// Sends all new trusted comments as one event, or as several if a process could not take so much at once.
    pub(super) fn pass_on_reviews(&mut self, observed: &Observation, context: Context) {
        let mut notes = vec![];
        for (thread, note) in self.watch.new_comments(&observed.view.discussions, context.people) {
            let edited = !self.watch.handled_notes.insert(note.id);
            let may_show = context.people.may_show(note, &observed.roles);
            let is_for_others = may_show && ask::only_calls_others(&note.body, &context.people.bot);
            if is_for_others {
                self.watch.comments.record(note, false);
                continue;
            } else if may_show {
                notes.push(ReviewNote { edited, ..review_note(thread, note) });
            } else if !edited || self.watch.comments.was_passed_on(note) {
                self.watch.withheld += 1;
            }
            self.watch.comments.record(note, may_show);
        }
        // A watch that an earlier release stored has the ids alone.
        for note in observed.view.notes().filter(|note| self.watch.handled_notes.contains(&note.id)) {
            self.watch.comments.record(note, false);
        }
        notes.sort_by_key(|note| note.note_id);
        while !notes.is_empty() {
            let mut bytes = 0;
            let is_past_the_limit = |note: &ReviewNote| {
                bytes += note.body.len();
                bytes > EVENT_BYTES
            };
            let count = notes.iter().position(is_past_the_limit).unwrap_or(notes.len()).max(1);
            let notes: Vec<_> = notes.drain(..count).collect();
            let message = match &notes[..] {
                [note] => format!("{} commented on !{}", note.author, observed.view.mr.iid),
                _ => format!("{} new comments on !{}", notes.len(), observed.view.mr.iid),
            };
            self.deliver(self.watch.comments.version(notes[0].note_id), EventKind::ReviewComment { notes }, message);
        }
    }
}

fn review_note(thread: &Discussion, note: &Note) -> ReviewNote {
    let position = note.position.as_ref().or_else(|| thread.notes.first()?.position.as_ref());
    ReviewNote {
        note_id: note.id,
        discussion_id: thread.id.clone(),
        author: note.author.username.clone(),
        body: crate::visible::comment(&note.body),
        edited: false,
        file: position.map(|at| at.paths[1].clone()),
        line: position.and_then(|at| Some(at.range?[1].number())),
        earlier_bytes: thread.notes.iter().take_while(|it| it.id != note.id).map(background::size_in_prompt).sum(),
        reply_command: thread.reply_command.clone(),
    }
}

#[cfg(test)]
mod tests {
    use pinard_forge::{Edit, MrView};

    use super::*;
    use crate::{
        Effect,
        examples::{at, comment, people, roles, run, user, watch},
    };

    #[test]
    fn each_new_text_of_a_comment_is_an_event_of_its_own_unless_it_only_ticks_a_box_or_is_a_strangers() {
        let (run, people, mut watch) = (&run(), &people(), watch());
        let context = Context { run, people, forge: "GitLab", auto_merge: false, post_merge_grace: None, now: at(0) };
        let mut reads = |by, body| {
            let notes = vec![Note { edit: Edit::By(user(by)), ..comment(1, "bob", body) }];
            let view = MrView { discussions: vec![Discussion { notes, ..Discussion::default() }], ..MrView::default() };
            let mut decision = Decision::new(&watch, "", context);
            decision.pass_on_reviews(&Observation { view, roles: roles(), ..Observation::default() }, context);
            watch = decision.watch;
            let Effect::Deliver(event) = decision.effects.pop()? else { return None };
            event.id.rsplit('/').next().map(str::to_owned)
        };
        let edits = [("bob", "- [ ] a"), ("bob", "- [x] a"), ("alice", "b"), ("mallory", "c"), ("bob", "b")];
        let ids = edits.map(|(by, body)| reads(by, body).unwrap_or_default());
        assert_eq!((ids, watch.withheld), (["1", "", "1.1", "", "1.3"].map(String::from), 1));
    }
}
