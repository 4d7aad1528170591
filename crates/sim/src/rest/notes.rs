//! Notes and discussions, on issues and merge requests alike.

use serde_json::{Map, Value, json};

use super::paging::Paging;
use super::{Call, Reply, created, number, ok, time, with};
use crate::error::{Failure, Outcome};
use crate::world::Target;
use crate::world::notes::{NewNote, NoteKind, Posted};
use crate::{Note, Thread};

impl Call<'_> {
    pub fn note_routes(&mut self, target: Target, path: &[&str]) -> Outcome<Reply> {
        let user = self.user;
        match (self.method, path) {
            ("GET", ["notes"]) => self.list_notes(target),
            ("POST", ["notes"]) => self.post(target, NoteKind::Comment),
            ("GET", ["notes", id] | ["discussions", _, "notes", id]) => {
                ok(self.note_json(target, &self.world.note(user, target, number("note_id", id)?)?))
            }
            ("PUT", ["notes", id] | ["discussions", _, "notes", id]) => {
                match self.world.edit_note(user, target, number("note_id", id)?, &self.params.required("body")?)? {
                    Posted::Note(note) => ok(self.note_json(target, &note)),
                    Posted::Commands(names) => commands_reply(&names),
                }
            }
            ("DELETE", ["notes", id] | ["discussions", _, "notes", id]) => {
                self.world.delete_note(user, target, number("note_id", id)?)?;
                Ok(Reply::empty(204))
            }
            ("POST", ["notes", id, "award_emoji"]) => {
                let (id, name) = (number("note_id", id)?, self.params.required("name")?);
                self.world.award_emoji(user, target, id)?;
                created(
                    json!({ "name": name, "user": self.user_json(user), "awardable_id": id, "awardable_type": "Note" }),
                )
            }
            ("GET", ["discussions"]) => {
                self.page_with(Paging::default(), self.world.item(target).discussions(), |thread| {
                    Some(self.thread_json(target, &self.world.thread(user, target, &thread.id).ok()?))
                })
            }
            ("POST", ["discussions"]) => {
                self.post(target, NoteKind::NewThread { position: self.params.value("position").cloned() })
            }
            ("GET", ["discussions", id]) => ok(self.thread_json(target, &self.world.thread(user, target, id)?)),
            ("PUT", ["discussions", id]) => {
                let resolved =
                    self.params.flag("resolved")?.ok_or_else(|| Failure::parameter("resolved", "is missing"))?;
                self.world.resolve(user, target, id, resolved)?;
                ok(self.thread_json(target, &self.world.thread(user, target, id)?))
            }
            ("POST", ["discussions", id, "notes"]) => {
                self.post(target, NoteKind::Reply { discussion_id: id.to_string() })
            }
            _ => Err(Failure::no_route()),
        }
    }

    fn list_notes(&self, target: Target) -> Outcome<Reply> {
        let filter = self.params.option("activity_filter", &["all_notes", "only_comments", "only_activity"])?;
        let notes = self.world.item(target).notes.iter();
        let mut notes: Vec<_> =
            notes.filter(|note| filter == "all_notes" || note.system == (filter == "only_activity")).collect();
        // `created_at` really orders by id, which is the stored order.
        if self.params.option("order_by", &["created_at", "updated_at"])? == "updated_at" {
            notes.sort_by_key(|note| note.updated_at);
        }
        if self.params.option("sort", &["desc", "asc"])? == "desc" {
            notes.reverse();
        }
        self.page_with(Paging::default(), notes, |note| {
            self.world.reads_note(self.user, target, note).then(|| self.note_json(target, note))
        })
    }

    fn post(&mut self, target: Target, place: NoteKind) -> Outcome<Reply> {
        let starts_thread = matches!(place, NoteKind::NewThread { .. });
        let new = NewNote {
            body: self.params.required("body")?,
            place,
            internal: self.params.is_set("internal")? || self.params.is_set("confidential")?,
            created_at: self.params.time("created_at")?,
            head_sha: self.params.text("merge_request_diff_head_sha")?,
        };
        match self.world.post_note(self.user, target, new)? {
            Posted::Commands(names) => commands_reply(&names),
            Posted::Note(note) if starts_thread => {
                created(self.thread_json(target, &Thread { id: note.discussion_id.clone(), notes: vec![*note] }))
            }
            Posted::Note(note) => created(self.note_json(target, &note)),
        }
    }

    fn thread_json(&self, target: Target, thread: &Thread) -> Value {
        json!({
            "id": thread.id,
            "individual_note": thread.notes.iter().all(|note| !note.threaded),
            "notes": thread.notes.iter().map(|note| self.note_json(target, note)).collect::<Value>(),
        })
    }

    fn note_json(&self, target: Target, note: &Note) -> Value {
        let kind = if note.position.is_some() { Some("DiffNote") } else { note.threaded.then_some("DiscussionNote") };
        let mut json = json!({
            "id": note.id, "type": kind, "body": note.body, "author": self.user_json(&note.author),
            "created_at": time(note.created_at), "updated_at": time(note.updated_at), "system": note.system,
            "noteable_id": self.world.item(target).id, "noteable_iid": target.iid, "noteable_type": target.kind,
            "project_id": self.world.projects[target.project].id, "resolvable": note.resolvable(),
            "internal": note.internal, "confidential": note.internal, "imported": false,
        });
        if let Some(position) = &note.position {
            json["position"] = position.clone();
        }
        if !note.resolvable() {
            return json;
        }
        let by = self.optional_user_json(note.resolved_by.as_ref());
        with(
            json,
            json!({ "resolved": note.resolved_by.is_some(), "resolved_by": by, "resolved_at": time(note.resolved_at) }),
        )
    }
}

fn commands_reply(applied: &[String]) -> Outcome<Reply> {
    let changes: Map<_, _> = applied.iter().map(|name| (name.clone(), true.into())).collect();
    let summary: Vec<_> = applied.iter().map(|name| format!("Applied /{name}.")).collect();
    Ok(Reply::json(202, &json!({ "commands_changes": changes, "summary": summary })))
}
