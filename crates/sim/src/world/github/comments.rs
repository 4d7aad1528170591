//! Comments on issues and pull requests, and edits of any text.

use jiff::Timestamp;

use super::news::Subject;
use crate::error::{Failure, Outcome, require};
use crate::world::{
    Target, World,
    timeline::{Edit, Happening},
};
use crate::{Change, Note, Role};

const MAX_BODY_CHARS: usize = 65_536;

pub(crate) fn check_length(resource: &str, body: &str) -> Outcome<()> {
    require(body.chars().count() <= MAX_BODY_CHARS, || {
        Failure::unprocessable(resource, "body", "Body is too long (maximum is 65536 characters)")
    })
}

pub(super) fn check_body(resource: &str, body: &str) -> Outcome<()> {
    require(!body.trim().is_empty(), || Failure::unprocessable(resource, "body", "Body cannot be blank"))?;
    check_length(resource, body)
}

impl Note {
    pub(super) fn rewrite(&mut self, editor: &str, body: &str, now: Timestamp) {
        let text = std::mem::replace(&mut self.body, body.into());
        let original = Edit { editor: self.author.clone(), at: self.created_at, text };
        self.edits.add(original, Edit { editor: editor.into(), at: now, text: body.into() });
        (self.updated_at, self.edited) = (now, Some((editor.into(), now)));
    }
}

impl World {
    pub(super) fn check_unlocked(&self, user: &str, target: Target) -> Outcome<()> {
        require(!self.item(target).discussion_locked || self.is_at_least(user, target.project, Role::Planner), || {
            Failure::message(403, "Unable to create comment because issue is locked.")
        })
    }

    pub fn comment(&mut self, user: &str, target: Target, body: &str, by_email: bool) -> Outcome<Note> {
        self.check_unlocked(user, target)?;
        check_body("IssueComment", body)?;
        let note = self.publish(target, Note { author: user.into(), body: body.into(), by_email, ..Note::default() });
        self.log_event(user, target, Happening::Comment(note.id));
        Ok(note)
    }

    pub(super) fn publish(&mut self, target: Target, note: Note) -> Note {
        let note = self.store_note(target, note);
        self.announce(&note.author, target, "", &note.body, false);
        self.notify(target.project, &note.author, "created", Subject::Comment(target, Box::new(note.clone())));
        note
    }

    /// Every comment of a repository, in the conversations or else on the diffs.
    pub fn comments_in(&self, project: usize, on_diffs: bool) -> impl Iterator<Item = (Target, &Note)> {
        let notes = move |target| self.item(target).notes.iter().map(move |note| (target, note));
        self.items(project).into_iter().flat_map(notes).filter(move |(_, note)| note.threaded == on_diffs)
    }

    /// A writer may change anyone's.
    pub(super) fn check_may_change(&self, user: &str, target: Target, note: &Note) -> Outcome<()> {
        require(note.author == user || self.writes(user, target.project), || {
            Failure::message(403, "Must have admin rights to Repository.")
        })
    }

    /// It leaves the `updated_at` of the issue or the pull request as it is.
    pub fn edit_comment(&mut self, user: &str, target: Target, id: u64, body: &str) -> Outcome<Note> {
        let mut note = self.note(user, target, id)?;
        self.check_may_change(user, target, &note)?;
        check_body("IssueComment", body)?;
        if note.body != body {
            let old = note.body.clone();
            note.rewrite(user, body, self.now());
            self.item_mut(target).notes.iter_mut().filter(|it| it.id == id).for_each(|it| *it = note.clone());
            let edited = Change::NoteEdited { kind: target.kind, iid: target.iid, note_id: id, body: body.into() };
            self.record(target.project, user, edited);
            self.announce(user, target, &old, body, false);
            self.notify(target.project, user, "edited", Subject::Comment(target, Box::new(note.clone())));
        }
        Ok(note)
    }

    pub fn delete_comment(&mut self, user: &str, target: Target, id: u64) -> Outcome<()> {
        let note = self.note(user, target, id)?;
        self.check_may_change(user, target, &note)?;
        let item = self.item_mut(target);
        item.notes.retain(|note| note.id != id);
        item.timeline.retain(|entry| entry.what != Happening::Comment(id));
        self.record(target.project, user, Change::NoteDeleted { kind: target.kind, iid: target.iid, note_id: id });
        self.notify(target.project, user, "deleted", Subject::Comment(target, Box::new(note)));
        Ok(())
    }

    /// Follows a change of the title or the description. Only the description's counts as an edit.
    pub fn log_edit(&mut self, user: &str, target: Target, old_title: &str, old_description: &str) {
        if !self.is_github() {
            return;
        }
        let (now, item) = (self.now(), self.item_mut(target));
        let title = item.title.clone();
        if item.description != old_description {
            let original = Edit { editor: item.author.clone(), at: item.created_at, text: old_description.into() };
            item.edits.add(original, Edit { editor: user.into(), at: now, text: item.description.clone() });
            self.notify_of_item(user, target, "edited");
        }
        if title != old_title {
            self.log_event(user, target, Happening::Renamed { from: old_title.into(), to: title });
        }
    }
}
