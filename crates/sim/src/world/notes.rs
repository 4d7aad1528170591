//! Comments, threads and system notes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Target, World,
    access::unique_hex,
    ids::Table,
    issuables::{MAX_TEXT_BYTES, after},
    quick_actions,
};
use crate::{
    Change, Kind, Note, Role, Thread,
    error::{Failure, Outcome, require},
};

const MAX_NOTES: usize = 5000;

pub(crate) enum NoteKind {
    Comment,
    NewThread { position: Option<Value> },
    Reply { discussion_id: String },
}

pub(crate) struct NewNote {
    pub body: String,
    pub place: NoteKind,
    pub internal: bool,
    pub created_at: Option<Timestamp>,
    pub head_sha: Option<String>,
}

pub(crate) enum Posted {
    Note(Box<Note>),
    /// The body held only quick actions; these were applied.
    Commands(Vec<String>),
}

fn bad_note(field: &str, problem: &str) -> Failure {
    Failure::message(400, format!("400 Bad request - Note {{:{field}=>[\"{problem}\"]}}"))
}

fn validate(body: &str) -> Outcome<()> {
    require(!body.trim().is_empty(), || bad_note("note", "can't be blank"))?;
    require(body.len() <= MAX_TEXT_BYTES, || bad_note("note", "is too long (maximum size is 1 MiB)"))
}

impl World {
    /// Gives the note its id, its times and, unless it has one, a discussion of its own.
    pub fn store_note(&mut self, target: Target, mut note: Note) -> Note {
        // Read once: the two times of a note that nobody has touched are the same.
        let (now, table) = (self.now(), if note.threaded { Table::ReviewComment } else { Table::Comment });
        (note.id, note.created_at, note.updated_at) = (self.new_id(table), now, now);
        if note.discussion_id.is_empty() {
            note.discussion_id = unique_hex(note.id);
        }
        let Note { id: note_id, discussion_id, body, system, .. } = note.clone();
        let added = Change::NoteAdded { kind: target.kind, iid: target.iid, note_id, discussion_id, body, system };
        self.record(target.project, &note.author, added);
        self.item_mut(target).notes.push(note.clone());
        note
    }

    /// GitHub has its timeline instead.
    pub fn system_note(&mut self, user: &str, target: Target, body: impl Into<String>) {
        if self.is_github() {
            return;
        }
        self.store_note(target, Note { author: user.into(), body: body.into(), system: true, ..Note::default() });
        self.touch(target);
    }

    fn notes_where(&mut self, target: Target, pick: impl Fn(&Note) -> bool) -> impl Iterator<Item = &mut Note> {
        self.item_mut(target).notes.iter_mut().filter(move |note| pick(note))
    }

    pub fn note(&self, user: &str, target: Target, id: u64) -> Outcome<Note> {
        let note = self.item(target).notes.iter().find(|note| note.id == id && self.reads_note(user, target, note));
        note.cloned().ok_or_else(Failure::not_found)
    }

    pub fn thread(&self, user: &str, target: Target, id: &str) -> Outcome<Thread> {
        let notes = self.item(target).notes.iter();
        let notes: Vec<_> =
            notes.filter(|note| note.discussion_id == id && self.reads_note(user, target, note)).cloned().collect();
        require(!notes.is_empty(), || Failure::missing("Discussion"))?;
        Ok(Thread { id: id.into(), notes })
    }

    pub fn post_note(&mut self, user: &str, target: Target, new: NewNote) -> Outcome<Posted> {
        require(self.may_comment(user, target), Failure::forbidden)?;
        validate(&new.body)?;
        require(self.item(target).notes.len() < MAX_NOTES, || bad_note("base", "Maximum number of comments reached"))?;
        let (body, commands) = quick_actions::extract(&new.body);
        let internal = new.internal && self.is_at_least(user, target.project, Role::Planner);
        let note =
            self.place(user, target, Note { author: user.into(), body, internal, ..Note::default() }, new.place)?;
        if note.body.trim().is_empty() {
            return Ok(Posted::Commands(self.run_commands(user, target, &commands, new.head_sha.as_deref())));
        }

        let Note { id, discussion_id, body, threaded, internal, .. } = self.store_note(target, note);
        // A reply turns a plain comment into a thread, and an unresolved one.
        self.notes_where(target, |note| note.discussion_id == discussion_id).for_each(|note| note.threaded = threaded);
        if let Some(time) = new.created_at.filter(|_| self.is_at_least(user, target.project, Role::Owner)) {
            self.notes_where(target, |note| note.id == id)
                .for_each(|note| (note.created_at, note.updated_at) = (time, time));
        }
        let posted = self.note(user, target, id)?;
        self.touch(target);
        self.finish_todos(user, target);
        self.announce(user, target, "", &body, internal);
        self.run_commands(user, target, &commands, new.head_sha.as_deref());
        Ok(Posted::Note(Box::new(posted)))
    }

    fn place(&self, user: &str, target: Target, note: Note, place: NoteKind) -> Outcome<Note> {
        Ok(match place {
            NoteKind::Comment => note,
            NoteKind::NewThread { position } => {
                let position = position.filter(|_| target.kind == Kind::MergeRequest);
                let position = position.map(|position| self.position(target, &position)).transpose()?;
                Note { threaded: true, internal: note.internal && position.is_none(), position, ..note }
            }
            NoteKind::Reply { discussion_id } => {
                let thread = self.thread(user, target, &discussion_id)?;
                let first = &thread.notes[0];
                require(!first.system, || {
                    Failure::message(400, "400 Bad request - Replies to system notes are not allowed.")
                })?;
                let resolved = thread.resolved().then(|| (user.to_owned(), self.now()));
                let (resolved_by, resolved_at) = resolved.unzip();
                let (internal, position) = (first.internal, first.position.clone());
                Note { discussion_id, threaded: true, internal, position, resolved_by, resolved_at, ..note }
            }
        })
    }

    /// Checks a position against the merge request's diffs, and gives it the shape that the API shows.
    fn position(&self, target: Target, given: &Value) -> Outcome<Value> {
        let mut position = json!({});
        for key in ["base_sha", "start_sha", "head_sha", "position_type"] {
            require(given[key].is_string(), || Failure::parameter(&format!("position[{key}]"), "is missing"))?;
            position[key] = given[key].clone();
        }
        for key in ["old_path", "new_path"] {
            position[key] = given[key].clone();
        }
        let outside = || bad_note("line_code", "can't be blank\", \"must be a valid line code");
        let path = given["new_path"].as_str().or(given["old_path"].as_str()).unwrap_or_default();
        let version = self.mr(target).versions.iter().rfind(|version| given["head_sha"] == version.head_sha);
        let version =
            version.filter(|version| version.changed_files.iter().any(|file| file == path)).ok_or_else(outside)?;
        if given["position_type"] == "text" {
            let number = |key: &str| given[key].as_u64().or_else(|| given[key].as_str()?.parse().ok());
            let (old, new) = (number("old_line"), number("new_line"));
            let (sha, line) = new
                .map(|line| (&version.head_sha, line))
                .or(old.map(|line| (&version.base_sha, line)))
                .ok_or_else(outside)?;
            self.projects[target.project].repo.line(sha, path, line).ok_or_else(outside)?;
            (position["old_line"], position["new_line"]) = (json!(old), json!(new));
            position["line_range"] = given["line_range"].clone();
        }
        Ok(position)
    }

    fn editable_note(&self, user: &str, target: Target, id: u64) -> Outcome<Note> {
        let note = self.note(user, target, id)?;
        let allowed = note.author == user || self.is_at_least(user, target.project, Role::Maintainer);
        require(allowed && !note.system, Failure::forbidden)?;
        Ok(note)
    }

    /// The author stays the same, whoever edits.
    pub fn edit_note(&mut self, user: &str, target: Target, id: u64, body: &str) -> Outcome<Posted> {
        let old = self.editable_note(user, target, id)?;
        validate(body)?;
        let (body, commands) = quick_actions::extract(body);
        if body.trim().is_empty() {
            self.delete_note(user, target, id)?;
            return Ok(Posted::Commands(self.run_commands(user, target, &commands, None)));
        }
        if body != old.body {
            let time = after(old.updated_at, self.now());
            for note in self.notes_where(target, |note| note.id == id) {
                (note.body, note.updated_at, note.edited) = (body.clone(), time, Some((user.into(), time)));
            }
            let edited = Change::NoteEdited { kind: target.kind, iid: target.iid, note_id: id, body: body.clone() };
            self.record(target.project, user, edited);
            self.touch(target);
            self.finish_todos(user, target);
            self.remind(user, target, &old.body, &body);
            // An edit notifies nobody, so every mention counts as an old one.
            self.announce(user, target, &body, &body, old.internal);
        }
        let edited = self.note(user, target, id)?;
        self.run_commands(user, target, &commands, None);
        Ok(Posted::Note(Box::new(edited)))
    }

    /// An emoji moves the note's `updated_at`, but not its issue's or merge request's. It is not kept.
    pub fn award_emoji(&mut self, user: &str, target: Target, id: u64) -> Outcome<()> {
        let note = self.note(user, target, id)?;
        require(!note.system, || Failure::missing("Award Emoji"))?;
        let time = after(note.updated_at, self.now());
        self.notes_where(target, |note| note.id == id).for_each(|note| note.updated_at = time);
        Ok(())
    }

    pub fn delete_note(&mut self, user: &str, target: Target, id: u64) -> Outcome<()> {
        self.editable_note(user, target, id)?;
        self.item_mut(target).notes.retain(|note| note.id != id);
        self.record(target.project, user, Change::NoteDeleted { kind: target.kind, iid: target.iid, note_id: id });
        Ok(())
    }

    /// On GitLab it moves the notes' `updated_at`. It never moves the merge request's.
    pub fn resolve(&mut self, user: &str, target: Target, id: &str, resolved: bool) -> Outcome<()> {
        let thread = self.thread(user, target, id)?;
        let allowed = self.item(target).author == user || self.is_at_least(user, target.project, Role::Developer);
        require(allowed && thread.resolvable(), Failure::forbidden)?;
        if thread.resolved() == resolved {
            return Ok(());
        }
        let (now, moves_time) = (self.now(), !self.is_github());
        for note in self.notes_where(target, |note| note.discussion_id == id && note.resolvable()) {
            (note.resolved_by, note.resolved_at) = resolved.then(|| (user.to_owned(), now)).unzip();
            if moves_time {
                note.updated_at = after(note.updated_at, now);
            }
        }
        let change = Change::ThreadResolved { kind: target.kind, iid: target.iid, discussion_id: id.into(), resolved };
        self.record(target.project, user, change);
        if target.kind == Kind::MergeRequest && !self.item(target).has_unresolved_thread() {
            self.system_note(user, target, "resolved all threads");
        }
        Ok(())
    }

    /// Puts a system note into each open thread whose line a push has just changed.
    pub fn mark_outdated_threads(&mut self, user: &str, target: Target, head: &str) {
        for thread in self.item(target).threads() {
            let Some(position) = thread.notes[0].position.clone() else { continue };
            let repo = &self.projects[target.project].repo;
            let is_gone = || {
                let path = position["new_path"].as_str()?;
                let line = repo.line(position["head_sha"].as_str()?, path, position["new_line"].as_u64()?)?;
                let file = repo.file(head, path).unwrap_or_default();
                Some(!String::from_utf8_lossy(&file).lines().any(|other| other == line))
            };
            if !thread.notes.iter().any(|note| note.system) && is_gone() == Some(true) {
                let link = format!("{}/-/merge_requests/{}/diffs", self.project_url(target.project), target.iid);
                let body =
                    format!("changed this line in [version {} of the diff]({link})", self.mr(target).versions.len());
                let (author, discussion_id, position) = (user.into(), thread.id, Some(position));
                self.store_note(
                    target,
                    Note { author, body, discussion_id, position, system: true, threaded: true, ..Note::default() },
                );
            }
        }
    }
}
