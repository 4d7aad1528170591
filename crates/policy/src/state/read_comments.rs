//! What each comment said when it was last read, so that an edit is noticed.

use std::collections::BTreeMap;

use pinard_forge::{Edit, Note};
use serde::{Deserialize, Serialize};

use crate::digest;

/// By the note's id.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReadComments(BTreeMap<u64, Read>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Read {
    text: String,
    edits: u32,
    /// Some text of it has gone to a run.
    passed_on: bool,
}

/// Ticking a checkbox edits a comment too, and asks for nothing new.
fn text_of(note: &Note) -> String {
    digest(&note.body.trim().replace('\r', "").replace(" [x] ", " [ ] ").replace(" [X] ", " [ ] "))
}

impl ReadComments {
    /// Whether it was read before, and said something else.
    pub fn is_edited(&self, note: &Note) -> bool {
        self.0.get(&note.id).is_some_and(|read| read.text != text_of(note))
    }

    /// Whether it has had no other text, by the forge's word and by what was read. The forge forgets an editor
    /// whose account is deleted.
    pub fn is_first_text(&self, note: &Note) -> bool {
        note.edit == Edit::Never && !self.is_edited(note) && self.0.get(&note.id).is_none_or(|read| read.edits == 0)
    }

    pub fn has(&self, note: &Note) -> bool {
        self.0.contains_key(&note.id)
    }

    pub fn was_passed_on(&self, note: &Note) -> bool {
        self.0.get(&note.id).is_some_and(|read| read.passed_on)
    }

    /// Remembers its text.
    pub fn record(&mut self, note: &Note, passed_on: bool) {
        let is_edited = self.is_edited(note);
        let read = self.0.entry(note.id).or_default();
        (read.text, read.edits) = (text_of(note), read.edits + u32::from(is_edited));
        read.passed_on |= passed_on;
    }

    /// The end of the id of an event about the text that was recorded last.
    pub fn version(&self, note: u64) -> String {
        match self.0.get(&note).map_or(0, |read| read.edits) {
            0 => note.to_string(),
            edits => format!("{note}.{edits}"),
        }
    }
}
