//! Issues, and what pull requests share with them.

use super::roots::state_name;
use super::{Data, Execution, Object, Resolved, account, document::Field, leaf, record, texts::Text};
use crate::github::node_id;
use crate::github::views::{self, time};
use crate::world::Target;
use crate::{Issuable, Kind, State};

impl Execution<'_> {
    pub fn item_field(&mut self, target: Target, field: &Field) -> Resolved {
        let item = self.world.item(target);
        let Issuable { id, ref author, description: ref body, created_at, updated_at, ref edits, .. } = *item;
        let text = Text { id, author, body, created_at, updated_at, edits, by_email: false };
        Some(match field.name.as_str() {
            "id" => leaf(node_id::of_item(self.world, target)),
            "number" => leaf(item.iid),
            "title" => leaf(&item.title),
            "url" => leaf(views::page_url(self.world, target)),
            "state" => leaf(state_name(item.state)),
            "stateReason" if target.kind == Kind::Issue => leaf(item.state_reason.map(str::to_uppercase)),
            "closed" => leaf(item.state != State::Opened),
            "closedAt" => leaf(time(item.closed_at)),
            "locked" => leaf(item.discussion_locked),
            // gh asks for these, which no issue here has.
            "milestone" | "issueType" | "parent" => leaf(()),
            "subIssuesSummary" => {
                record("SubIssuesSummary", ["total", "completed", "percentCompleted"].map(|name| (name, leaf(0))))
            }
            "projectCards" | "projectItems" | "subIssues" | "blockedBy" | "blocking" => self.connection(field, []),
            "assignees" | "assignedActors" => self.connection(field, item.assignees.iter().map(account)),
            "labels" => self.connection(field, item.labels.iter().map(|name| self.label(target.project, name))),
            "comments" => {
                let notes = item.notes.iter().filter(|note| !note.threaded);
                self.connection(field, notes.map(|note| Data::Object(Object::Comment(target, note.id))))
            }
            "timelineItems" => self.timeline(target, field),
            _ => match self.text_field(target, text, field) {
                None if target.kind == Kind::MergeRequest => self.pull_field(target, field)?,
                found => found?,
            },
        })
    }

    pub fn label(&self, project: usize, name: &str) -> Data {
        let rest = views::label(self.world, project, name);
        let fields = [("id", "node_id"), ("name", "name"), ("color", "color"), ("description", "description")];
        // No label is ever edited here.
        let updated = ("updatedAt", leaf(time(self.world.projects[project].created_at)));
        record("Label", Vec::from_iter(fields.map(|(name, key)| (name, leaf(&rest[key]))).into_iter().chain([updated])))
    }
}
