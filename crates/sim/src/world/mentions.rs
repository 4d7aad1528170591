//! What naming someone or something in a text sets off.

use std::collections::BTreeSet;

use super::{Target, World, text};
use crate::{Change, Kind, Note, Role};

impl World {
    /// Notifies those whom `new` mentions and `old` did not, and leaves `mentioned in` notes.
    pub fn announce(&mut self, author: &str, source: Target, old: &str, new: &str, internal: bool) {
        let Target { project, kind, iid } = source;
        let is_github = self.is_github();
        let already = self.mentioned(project, old);
        for user in self.mentioned(project, new).difference(&already) {
            if user != author
                && self.reads(user, source)
                && (!internal || self.is_at_least(user, project, Role::Planner))
            {
                self.record(project, author, Change::Mentioned { kind, iid, user: user.clone() });
                let opens_a_line = new.lines().any(|line| line.starts_with(&format!("@{user}")));
                self.add_todo(user, author, source, if opens_a_line { "directly_addressed" } else { "mentioned" }, new);
            }
        }
        for (path, sigil, iid) in text::references(new).into_iter().filter(|_| !internal && !is_github) {
            let kind = if sigil == '#' { Kind::Issue } else { Kind::MergeRequest };
            let project = path.map_or(Some(project), |path| self.project_by_path(&path));
            if let Some(target) = project.and_then(|project| self.target(project, kind, iid)) {
                self.cross_reference(author, source, target);
            }
        }
    }

    /// A mention that an edit adds makes a to-do.
    pub fn remind(&mut self, author: &str, source: Target, old: &str, new: &str) {
        for user in self.mentioned(source.project, new).difference(&self.mentioned(source.project, old)) {
            self.add_todo(user, author, source, "mentioned", new);
        }
    }

    fn mentioned(&self, project: usize, body: &str) -> BTreeSet<String> {
        let names = text::mentions(body);
        let is_named = |user: &&String| {
            names.iter().any(|name| {
                name.eq_ignore_ascii_case(user)
                    || (name == "all" && !self.is_github() && self.role(user, project).is_some())
                    || self.group_roles.contains_key(&(name.clone(), user.to_string()))
            })
        };
        self.users.keys().filter(is_named).cloned().collect()
    }

    /// Unlike other notes, this one never moves `updated_at`.
    fn cross_reference(&mut self, author: &str, source: Target, target: Target) {
        let noted = self.item(target).notes.iter().any(|note| note.mentioned_in == Some(source));
        if noted || source == target || !self.reads(author, target) {
            return;
        }
        let noun = if source.kind == Kind::Issue { "issue" } else { "merge request" };
        let body = format!("mentioned in {noun} {}", self.reference(source, Some(target.project)));
        self.store_note(
            target,
            Note { author: author.into(), body, system: true, mentioned_in: Some(source), ..Note::default() },
        );
    }
}
