//! Whether an approver stands behind an issue's text as it is now.

use jiff::Timestamp;
use pinard_types::gitlab::{Issue, Note};
use serde::{Deserialize, Serialize};

use super::Seen;
use crate::{
    People, digest,
    instruction::{self, Instruction},
    read_comments::ReadComments,
    system_note::{Change, change},
};

/// What the gate remembers of an issue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    /// The digest of the text when it was last read.
    text: Option<String>,
    /// The digest of the last text that passed.
    approved_text: Option<String>,
    /// The text changed with no note to say who did it, at some time before the note after this one.
    silent_edit: Option<u64>,
    /// When an approver last stood behind the approved text, by GitLab's clock.
    pub(super) approved_at: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ruling {
    Approved,
    Waiting {
        /// The last approving note that an edit made void.
        voided: Option<u64>,
        /// The last comment by an approver that may have been meant as approval.
        doubtful: Option<u64>,
    },
}

impl Memory {
    /// Compares the text with the one that was read when `last_note` was the newest note.
    pub(super) fn notice_edits(&mut self, seen: &Seen, last_note: u64) {
        let text = text_of(&seen.issue);
        let explained = seen.notes.iter().any(|note| note.id > last_note && change(note) == Some(Change::Edited));
        if self.text.as_ref().is_some_and(|before| *before != text) && !explained {
            self.silent_edit = Some(seen.notes.last().map_or(last_note, |note| note.id));
        }
        self.text = Some(text);
    }

    /// Goes through the issue's history in order: approvals open the gate, and others' edits shut it.
    ///
    /// Before the `first_run`, an approver can also take an approval back. Later, a stop is about a run.
    pub(super) fn rule(&mut self, seen: &Seen, read: &ReadComments, people: &People, first_run: bool) -> Ruling {
        let Seen { issue, notes, roles, .. } = seen;
        let wrote_it = people.is_approver(&issue.author, roles) && !issue.imported && self.silent_edit.is_none();
        // The approving note; 0 stands for having written the issue.
        let mut approval = wrote_it.then_some(0);
        let (mut voided, mut doubtful) = (None, None);
        for note in notes {
            // A clone or an import brings notes that were written about another issue.
            let written_here = note.created_at >= issue.created_at && !note.imported;
            let by_approver = people.is_approver(&note.author, roles);
            let approves = match change(note) {
                Some(Change::Assigned { added, removed }) => {
                    let has_bot = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&people.bot));
                    // Taking the bot off undoes an approval that was given by putting it on.
                    let was_by_assignment = || notes.iter().any(|it| Some(it.id) == approval && it.system);
                    if by_approver && has_bot(&removed) && was_by_assignment() {
                        approval = None;
                        // A text that has had a run stays approved.
                        self.approved_text.take_if(|_| first_run);
                    }
                    has_bot(&added)
                }
                Some(Change::Edited) if !by_approver => {
                    voided = approval.take().filter(|&note| note > 0).or(voided);
                    false
                }
                Some(Change::Copied) => {
                    (approval, voided) = (None, None);
                    false
                }
                _ if note.system || !by_approver => false,
                _ => {
                    let instruction = instruction::read(&note.body, &people.bot);
                    match instruction {
                        Some(Instruction::Approve | Instruction::Doubtful) => doubtful = Some(note.id),
                        Some(Instruction::Stop | Instruction::Withdraw) if first_run => {
                            (approval, voided, doubtful) = (None, None, Some(note.id));
                            self.approved_text = None;
                        }
                        _ => {}
                    }
                    instruction == Some(Instruction::Approve) && read.is_first_text(note)
                }
            };
            if approves && by_approver && written_here {
                doubtful = None;
                if self.silent_edit.is_some_and(|edit| note.id <= edit) {
                    voided = Some(note.id);
                } else {
                    approval = Some(note.id);
                }
            }
        }
        if approval.is_some() {
            self.approved_text = Some(text_of(issue));
            // While an approval stands, every edit after it is an approver's.
            let counts = |note: &&Note| Some(note.id) == approval || change(note) == Some(Change::Edited);
            self.approved_at = notes.iter().filter(counts).map(|note| note.created_at).chain([issue.created_at]).max();
        }
        if self.approved_text == Some(text_of(issue)) { Ruling::Approved } else { Ruling::Waiting { voided, doubtful } }
    }
}

fn text_of(issue: &Issue) -> String {
    digest(&format!("{}\0{}", issue.title, issue.description))
}
