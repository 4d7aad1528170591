//! Cloning and moving issues, which copies notes with their authors and old times.

use std::collections::HashMap;

use super::access::unique_hex;
use super::{Target, World};
use crate::error::{Failure, Outcome, require};
use crate::{Change, Issuable, Kind, Role, State};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Copying {
    Clone { with_notes: bool },
    Move,
}

impl World {
    pub fn copy_issue(&mut self, user: &str, source: Target, project: usize, how: Copying) -> Outcome<Target> {
        let (verb, past) = if how == Copying::Move { ("move", "moved") } else { ("clone", "cloned") };
        require(self.manages(user, source) && self.is_at_least(user, project, Role::Planner), || {
            Failure::message(400, format!("Cannot {verb} issue due to insufficient permissions!"))
        })?;
        require(how != Copying::Move || project != source.project, || {
            Failure::message(400, "Cannot move issue to project it originates from!")
        })?;

        let iid = self.projects[project].issues.len() as u64 + 1;
        let mut copy = Issuable {
            id: self.next_id(),
            iid,
            state: State::Opened,
            updated_at: self.now(),
            closed_at: None,
            closed_by: None,
            moved_to_id: None,
            label_events: Vec::new(),
            ..self.item(source).clone()
        };
        if let Copying::Clone { with_notes } = how {
            (copy.author, copy.created_at) = (user.into(), self.now());
            copy.notes.retain(|_| with_notes);
        }
        let mut threads = HashMap::new();
        for note in &mut copy.notes {
            note.id = self.next_id();
            note.discussion_id =
                threads.entry(note.discussion_id.clone()).or_insert_with(|| unique_hex(note.id)).clone();
        }
        let id = copy.id;
        self.record(
            project,
            user,
            Change::IssueOpened { iid, title: copy.title.clone(), description: copy.description.clone() },
        );
        self.projects[project].issues.push(copy);

        let target = Target { project, kind: Kind::Issue, iid };
        self.system_note(user, target, format!("{past} from {}", self.reference(source, Some(project))));
        self.system_note(user, source, format!("{past} to {}", self.reference(target, Some(source.project))));
        if how == Copying::Move {
            self.item_mut(source).moved_to_id = Some(id);
            self.set_state(user, source, State::Closed)?;
        }
        Ok(target)
    }
}
