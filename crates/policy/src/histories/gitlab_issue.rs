//! An issue on the forge, and what its owner really stands behind.

use std::collections::BTreeSet;

use pinard_types::gitlab::{Label, LabelEvent};

use super::notes::{BOT, Counter, OWNER};
use crate::{
    examples::{issue, roles, user},
    issue::Observation,
};

pub const DISCARDED: &str = "pinard:discarded";
const REMARK: &str = "@pinard mind the docs";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Words {
    Approve,
    Stop,
    Retry,
    Remark,
    InternalRemark,
    /// It looks like an approval or like the forge's record of one.
    Decoy(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub enum Edit {
    Title,
    Description,
    /// The forge records only the tick of an edit that also ticks a checkbox.
    Tick,
}

pub struct GitLab {
    pub seen: Observation,
    pub counter: Counter,
    /// The texts that the owner has stood behind since last taking an approval back.
    approved: BTreeSet<(String, String)>,
    /// The owner's approval stands, so that the owner's own edit is approved too.
    stands: bool,
    /// It stands, and nothing has cast doubt on it.
    pub surely_stands: bool,
    pub has_run: bool,
    pub retry_asked: bool,
}

impl GitLab {
    pub fn new(author: &str) -> Self {
        let mut gitlab = Self {
            seen: Observation { issue: issue(author), roles: roles(), ..Observation::default() },
            counter: Counter::default(),
            approved: BTreeSet::new(),
            stands: false,
            surely_stands: false,
            has_run: false,
            retry_asked: false,
        };
        gitlab.seen.issue.assignees.clear();
        gitlab.assign(author, true);
        gitlab
    }

    pub fn is_approved(&self) -> bool {
        self.approved.contains(&self.text())
    }

    pub fn is_assigned_and_open(&self) -> bool {
        self.seen.issue.state == "opened" && !self.seen.issue.assignees.is_empty()
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.seen.issue.labels.iter().any(|it| it == label)
    }

    pub fn say(&mut self, by: &str, words: Words) -> u64 {
        let body = match words {
            Words::Approve => "@Pinard approve",
            Words::Stop => "@pinard stop",
            Words::Retry => "@pinard retry",
            Words::Remark | Words::InternalRemark => REMARK,
            Words::Decoy(body) => body,
        };
        let mut note = self.counter.comment(by, body);
        note.internal = words == Words::InternalRemark;
        match words {
            _ if by != OWNER => {}
            Words::Approve => self.approve(),
            Words::Retry => self.retry_asked = true,
            Words::Stop if self.has_run => {}
            Words::Stop => (self.approved, self.stands, self.surely_stands) = (BTreeSet::new(), false, false),
            _ => {}
        }
        let id = note.id;
        self.seen.notes.push(note);
        id
    }

    /// A Maintainer turns the owner's last remark into an approval. Gives that note's id.
    pub fn forge(&mut self) -> Option<u64> {
        let note = self.seen.notes.iter_mut().rfind(|note| note.author.is(OWNER) && note.body == REMARK)?;
        (note.body, note.updated_at) = ("@pinard approve".into(), self.counter.now());
        Some(note.id)
    }

    pub fn edit(&mut self, by: &str, edit: Edit, text: u8) {
        let issue = &mut self.seen.issue;
        let (field, record) = match edit {
            Edit::Title => (&mut issue.title, "changed title from **a** to **assigned to @pinard**"),
            Edit::Description => (&mut issue.description, "changed the description"),
            Edit::Tick => (&mut issue.description, "marked the checklist item **x** as completed"),
        };
        *field = text.to_string();
        self.seen.notes.push(self.counter.record(by, record));
        if by != OWNER {
            (self.stands, self.surely_stands) = (false, false);
        } else if self.stands {
            self.approved.insert(self.text());
        }
    }

    pub fn edit_without_a_record(&mut self) {
        self.seen.issue.description = format!("unrecorded {}", self.counter.id());
        (self.stands, self.surely_stands) = (false, false);
    }

    pub fn assign(&mut self, by: &str, assigned: bool) {
        let assignees = &mut self.seen.issue.assignees;
        if assignees.is_empty() != assigned {
            return;
        }
        *assignees = assigned.then(|| user(BOT)).into_iter().collect();
        let record = if assigned { "assigned to @pinard" } else { "assigned to @bob and unassigned @pinard" };
        self.seen.notes.push(self.counter.record(by, record));
        if by == OWNER && assigned {
            self.approve();
        } else if by == OWNER {
            self.surely_stands = false;
        }
    }

    pub fn label(&mut self, name: &str, set: bool) {
        if self.has_label(name) == set {
            return;
        }
        self.seen.issue.labels.retain(|it| it != name);
        self.seen.issue.labels.extend(set.then(|| name.to_owned()));
        let (action, label) = (if set { "add" } else { "remove" }.into(), Some(Label { name: name.into() }));
        self.seen.label_events.push(LabelEvent { id: self.counter.id(), action, label });
        self.retry_asked |= set && name == DISCARDED;
    }

    fn approve(&mut self) {
        (self.stands, self.surely_stands) = (true, true);
        self.approved.insert(self.text());
    }

    fn text(&self) -> (String, String) {
        (self.seen.issue.title.clone(), self.seen.issue.description.clone())
    }
}
