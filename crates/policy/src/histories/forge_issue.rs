//! An issue on the forge, and what its owner really stands behind.

use std::collections::BTreeSet;

use pinard_forge::{Change, EditHistory, LabelEvent, Note, Role};

use super::notes::{BOT, Counter, OWNER, is_trusted};
use crate::{
    examples::{assigned, issue, roles, user},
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
}

pub struct Forge {
    pub observed: Observation,
    pub counter: Counter,
    /// The texts that the owner has stood behind since last taking an approval back.
    approved: BTreeSet<(String, String)>,
    /// The owner's approval stands, so that the owner's own edit is approved too.
    stands: bool,
    /// It stands, and nothing has cast doubt on it.
    pub surely_stands: bool,
    /// The text at the last poll that was committed.
    read: Option<(String, String)>,
    pub has_run: bool,
    pub retry_asked: bool,
}

impl Forge {
    pub fn new(author: &str, edit_history: EditHistory) -> Self {
        let mut forge = Self {
            observed: Observation { issue: issue(author), roles: roles(), ..Observation::default() },
            counter: Counter::default(),
            approved: BTreeSet::new(),
            stands: false,
            surely_stands: false,
            read: None,
            has_run: false,
            retry_asked: false,
        };
        forge.observed.issue.edit_history = edit_history;
        forge.observed.issue.assignees.clear();
        forge.assign(author, true);
        forge
    }

    pub fn is_approved(&self) -> bool {
        self.approved.contains(&self.text())
    }

    pub fn is_assigned_and_open(&self) -> bool {
        self.observed.issue.is_open && !self.observed.issue.assignees.is_empty()
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.observed.issue.labels.iter().any(|it| it == label)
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
        let id = note.id;
        self.add(note);
        match words {
            _ if by != OWNER => {}
            Words::Approve => self.approve(),
            Words::Retry => self.retry_asked = true,
            Words::Stop if self.has_run => {}
            Words::Stop => (self.approved, self.stands, self.surely_stands) = (BTreeSet::new(), false, false),
            _ => {}
        }
        id
    }

    /// Somebody else turns the owner's last remark into an approval. Gives that note's id.
    pub fn tamper(&mut self) -> Option<u64> {
        let note = self.observed.notes.iter_mut().rfind(|note| note.author.is(OWNER) && note.body == REMARK)?;
        (note.body, note.edit) = ("@pinard approve".into(), pinard_forge::Edit::Unknown(Role::Developer));
        Some(note.id)
    }

    /// With no record of edits each text is a new one, and only a new title leaves a note.
    pub fn edit(&mut self, by: &str, edit: Edit, text: u8) {
        let text = if self.records_edits() { text.to_string() } else { format!("text {}", self.counter.id()) };
        match edit {
            Edit::Title => self.observed.issue.title = text,
            Edit::Description => self.observed.issue.description = text,
        }
        if self.records_edits() || matches!(edit, Edit::Title) {
            self.record(by, Change::Edited);
        }
        self.touch(None);
        if by != OWNER {
            (self.stands, self.surely_stands) = (false, false);
        } else if self.stands {
            self.approved.insert(self.text());
        }
    }

    pub fn edit_without_a_record(&mut self) {
        let description = format!("unrecorded {}", self.counter.id());
        self.rewrite(description);
    }

    /// The author shows the owner another text to approve, and puts the old one back just before a member comments.
    pub fn swap_for_an_approval(&mut self) {
        let old = self.observed.issue.description.clone();
        self.edit_without_a_record();
        self.say(OWNER, Words::Approve);
        self.counter.second += 2;
        self.rewrite(old);
        self.say("bob", Words::Decoy("Thanks"));
    }

    fn rewrite(&mut self, description: String) {
        self.observed.issue.description = description;
        self.touch(None);
        (self.stands, self.surely_stands) = (false, false);
    }

    pub fn assign(&mut self, by: &str, is_on: bool) {
        let assignees = &mut self.observed.issue.assignees;
        if assignees.is_empty() != is_on {
            return;
        }
        *assignees = is_on.then(|| user(BOT)).into_iter().collect();
        self.record(by, if is_on { assigned(&[BOT], &[]) } else { assigned(&["bob"], &[BOT]) });
        if by == OWNER && is_on {
            self.approve();
        } else if by == OWNER {
            self.surely_stands = false;
        }
    }

    pub fn label(&mut self, name: &str, set: bool) {
        if self.has_label(name) == set {
            return;
        }
        self.observed.issue.labels.retain(|it| it != name);
        self.observed.issue.labels.extend(set.then(|| name.to_owned()));
        self.observed.label_events.push(LabelEvent { id: self.counter.id(), is_added: set, label: Some(name.into()) });
        self.touch(None);
        self.retry_asked |= set && name == DISCARDED;
    }

    pub fn set_open(&mut self, is_open: bool) {
        self.observed.issue.is_open = is_open;
        self.touch(None);
    }

    pub fn add(&mut self, note: Note) {
        self.touch(Some(&note.author.username));
        self.observed.notes.push(note);
    }

    pub fn was_read(&mut self) {
        self.read = Some(self.text());
    }

    fn record(&mut self, by: &str, change: Change) {
        let note = self.counter.record(by, change);
        self.add(note);
    }

    /// Any change moves the time of update. With no record of edits, it may then hide one.
    fn touch(&mut self, by: Option<&str>) {
        self.observed.issue.updated_at = self.counter.now();
        self.surely_stands &=
            self.records_edits() || (by == Some(OWNER) && self.read == Some(self.text()) && self.has_trusted_author());
    }

    fn has_trusted_author(&self) -> bool {
        is_trusted(&self.observed.issue.author.username)
    }

    fn records_edits(&self) -> bool {
        self.observed.issue.edit_history == EditHistory::Known
    }

    fn approve(&mut self) {
        let is_placed =
            self.records_edits() || self.read.as_ref().map_or(self.has_trusted_author(), |read| *read == self.text());
        (self.stands, self.surely_stands) = (true, is_placed);
        self.approved.insert(self.text());
    }

    fn text(&self) -> (String, String) {
        (self.observed.issue.title.clone(), self.observed.issue.description.clone())
    }
}
