//! Whether an approver stands behind an issue's text as it is now.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Change, EditHistory, LastEdit, Note, Role};

use super::Observation;
use crate::{
    People, Write, ask, instruction,
    instruction::Instruction,
    state::{GateMemory, ReadComments},
};

/// A note and the change of its issue that it causes may fall into two seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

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

impl GateMemory {
    /// Compares the text with the one that was read when `last_note` was the newest note.
    ///
    /// `was_worked_on` says that a lost state has run the issue, whose own writes have moved `updated_at` since.
    pub(super) fn notice_edits(
        &mut self,
        observed: &Observation,
        last_note: u64,
        was_worked_on: bool,
        people: &People,
    ) {
        let Observation { issue, notes, .. } = observed;
        let has_changed = self.text.replace(Write::text_of(issue)).map(|before| Some(before) != self.text);
        let newest = notes.last().map_or(last_note, |note| note.id);
        // Times have whole seconds, so what was written in the second of an edit may have been written before it.
        let precedes_an_edit = |time| matches!(observed.last_edit, LastEdit::At(edit) if time <= edit);
        let unexplained = match (issue.edit_history, has_changed) {
            (EditHistory::Known, has_changed) => {
                let is_explained = notes.iter().any(|note| note.id > last_note && note.records(&Change::Edited));
                (has_changed == Some(true) && !is_explained).then_some(newest)
            }
            // Nobody has read it before, so any change may have been an edit. A stranger may wait for the very second.
            (EditHistory::Unknown(_), None)
                if observed.last_edit == LastEdit::Unknown && !people.is_trusted(&issue.author, &observed.roles) =>
            {
                Some(newest)
            }
            (EditHistory::Unknown(_), None) => {
                let has_a_history = was_worked_on && observed.last_edit != LastEdit::Unknown;
                let is_older = |time| (!has_a_history && time < issue.updated_at) || precedes_an_edit(time);
                let older = notes.iter().filter(|note| is_older(note.created_at)).map(|note| note.id).max();
                older.or(is_older(issue.created_at).then_some(0))
            }
            // An approval moves `updated_at` too, so it cannot be told from an edit in the same second.
            (EditHistory::Unknown(_), Some(true)) => Some(newest),
            (EditHistory::Unknown(editors), Some(false)) if observed.last_edit == LastEdit::Unknown => {
                may_have_been_swapped(observed, editors, last_note, people).then_some(newest)
            }
            (EditHistory::Unknown(_), Some(false)) => notes
                .iter()
                .filter(|note| note.id > last_note && precedes_an_edit(note.created_at))
                .map(|note| note.id)
                .max(),
        };
        self.silent_edit = self.silent_edit.max(unexplained);
    }

    /// Goes through the issue's history in order: approvals open the gate, and others' edits shut it.
    ///
    /// Before the `first_run`, an approver can also take an approval back. Later, a stop is about a run.
    pub(super) fn rule(
        &mut self,
        observed: &Observation,
        read: &ReadComments,
        people: &People,
        first_run: bool,
    ) -> Ruling {
        let Observation { issue, notes, roles, .. } = observed;
        let wrote_it = people.is_approver(&issue.author, roles) && !issue.imported && self.silent_edit.is_none();
        // The approving note; 0 stands for having written the issue.
        let mut approval = wrote_it.then_some(0);
        let (mut voided, mut doubtful) = (None, None);
        for note in notes {
            // A clone or an import brings notes that were written about another issue.
            let written_here = note.created_at >= issue.created_at && !note.imported;
            let by_approver = people.is_approver(&note.author, roles);
            let approves = match &note.change {
                Some(Change::Assigned { added, removed }) => {
                    let has_bot = |names: &[String]| names.iter().any(|name| name.eq_ignore_ascii_case(&people.bot));
                    // Taking the bot off undoes an approval that was given by putting it on.
                    let was_by_assignment = || notes.iter().any(|it| Some(it.id) == approval && !it.is_comment());
                    if by_approver && has_bot(removed) && was_by_assignment() {
                        approval = None;
                        // A text that has had a run stays approved.
                        self.approved_text.take_if(|_| first_run);
                    }
                    has_bot(added)
                }
                Some(Change::Edited) if !by_approver => {
                    voided = approval.take().filter(|&note| note > 0).or(voided);
                    false
                }
                Some(Change::Copied) => {
                    (approval, voided) = (None, None);
                    false
                }
                _ if !note.is_comment() || !by_approver => false,
                _ => {
                    let instruction = instruction::read(&note.body, &people.bot);
                    match instruction {
                        // That is answered, or acted on, as a request.
                        Some(Instruction::Doubtful) if ask::is_beyond_approval(&note.body, &people.bot) => {}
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
            self.approved_text = Some(Write::text_of(issue));
            // While an approval stands, every edit after it is an approver's.
            let counts = |note: &&Note| Some(note.id) == approval || note.records(&Change::Edited);
            self.approved_at = notes.iter().filter(counts).map(|note| note.created_at).chain([issue.created_at]).max();
        }
        if self.approved_text == Some(Write::text_of(issue)) {
            Ruling::Approved
        } else {
            Ruling::Waiting { voided, doubtful }
        }
    }
}

/// Whether the text may have been another for just as long as it took to get a new approval.
///
/// That is so unless a note explains the issue's last update. A stranger who can edit would write such a note, or wait
/// for one, so where there is one only the approval itself does.
fn may_have_been_swapped(observed: &Observation, editors: Role, last_note: u64, people: &People) -> bool {
    let Observation { issue, notes, roles, .. } = observed;
    let is_trusted = |user| people.is_bot(user) || people.is_trusted(user, roles);
    let trusts_editors = people.trusts_all_from(editors) && is_trusted(&issue.author);
    let may_approve = |note: &Note| {
        let says_so = matches!(note.change, Some(Change::Assigned { .. }))
            || instruction::read(&note.body, &people.bot) == Some(Instruction::Approve);
        says_so && people.is_approver(&note.author, roles)
    };
    let traces = notes.iter().filter(|note| trusts_editors || may_approve(note));
    let last_trace = traces.map(|note| note.created_at).fold(issue.created_at, Timestamp::max);
    notes.iter().any(|note| note.id > last_note && may_approve(note))
        && issue.updated_at.duration_since(last_trace) > ROUNDING
}
