//! The lists of both kinds of comment, and single comments by their ids.

use serde_json::{Value, json};

use super::{Call, created, number, ok};
use crate::error::{Failure, Outcome};
use crate::github::{node_id::encode, views};
use crate::world::Target;
use crate::{Note, wire::Reply};

const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

impl Call<'_> {
    pub fn comment_routes(&mut self, project: usize, on_diffs: bool, path: &[&str]) -> Outcome<Reply> {
        let (id, rest) = match (self.method, path) {
            ("GET", []) => return self.list_comments(self.world.comments_in(project, on_diffs).collect(), true),
            (_, [id, rest @ ..]) => (number(id)?, rest),
            _ => return Err(Failure::absent()),
        };
        let found = self.world.comments_in(project, on_diffs).find(|(_, note)| note.id == id);
        let (target, note) = found.map(|(target, note)| (target, note.clone())).ok_or_else(Failure::absent)?;
        match (self.method, rest) {
            ("GET", []) => ok(self.comment_json(target, &note)),
            ("PATCH", []) => {
                let edited = self.world.edit_comment(self.user, target, id, &self.body.required("body")?)?;
                ok(self.comment_json(target, &edited))
            }
            ("DELETE", []) => self.world.delete_comment(self.user, target, id).map(|()| Reply::empty(204)),
            // It moves no time, and is not kept.
            ("POST", ["reactions"]) => {
                self.body.required("content")?;
                let (content, id) = (self.body.choice("content", &REACTIONS)?, self.world.next_id());
                created(json!({
                    "id": id, "node_id": encode("REA", &[id]), "user": views::user(self.world, self.user),
                    "content": content, "created_at": views::time(self.world.now()),
                }))
            }
            _ => Err(Failure::absent()),
        }
    }

    fn comment_json(&self, target: Target, note: &Note) -> Value {
        if note.threaded {
            views::review_comment(self.world, target, note)
        } else {
            views::comment(self.world, target, note)
        }
    }

    /// One issue's conversation cannot be sorted.
    pub fn list_comments_of(&self, target: Target, on_diff: bool) -> Outcome<Reply> {
        let notes = self.world.item(target).notes.iter().filter(|note| note.threaded == on_diff);
        self.list_comments(notes.map(|note| (target, note)).collect(), on_diff)
    }

    /// By id, unless `sort` is given: without that, `direction` does nothing.
    fn list_comments(&self, mut notes: Vec<(Target, &Note)>, is_sortable: bool) -> Outcome<Reply> {
        let (since, sort) = (self.query.since()?, self.query.get("sort").filter(|_| is_sortable));
        notes.retain(|(_, note)| note.updated_at.as_second() >= since);
        notes.sort_by_key(|(_, note)| ((sort == Some("updated")).then(|| note.updated_at.as_second()), note.id));
        if sort.is_some() && self.query.option("direction", &["asc", "desc"])? == "desc" {
            notes.reverse();
        }
        self.page(notes, |(target, note)| self.comment_json(target, note))
    }
}
