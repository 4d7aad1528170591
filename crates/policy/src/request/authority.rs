//! What a request authorises: only what its author could see when they wrote it.

use jiff::SignedDuration;
use pinard_forge::{Change, EditHistory, Issue, LastEdit, Note};

use super::{Item, Observation};
use crate::{Conversation, People, Write};

/// A note and the change of its issue that it causes may fall into two seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

impl Conversation {
    pub(super) fn notice_text(&mut self, observed: &Observation) {
        let Item::Issue(issue, _) = &observed.item else { return };
        let text = Write::text_of(issue);
        if self.text.as_ref().is_none_or(|(known, _)| *known != text) {
            self.text = Some((text, observed.last_note()));
        }
    }

    /// The note whose view of the item is authorised by `request`, or why there is none, as a clause.
    pub(super) fn seen<'a>(
        &self,
        request: &'a Note,
        observed: &'a Observation,
        people: &People,
    ) -> Result<&'a Note, &'static str> {
        let later = || observed.notes().filter(|note| note.id > request.id);
        match &observed.item {
            Item::Issue(issue, last_edit) => {
                let is_an_edit = |note: &Note| {
                    note.records(&Change::Copied)
                        || (note.records(&Change::Edited) && !people.is_approver(&note.author, &observed.roles))
                };
                if later().any(is_an_edit) {
                    Err("the issue was edited after you wrote; read it, and ask me again")
                } else if self.may_hide_an_edit(request, (issue, *last_edit), observed, people) {
                    Err(
                        "I cannot tell whether the issue still reads as it did when you wrote; read it, and ask me again",
                    )
                } else {
                    Ok(request)
                }
            }
            Item::Mr(_) if later().any(|note| note.records(&Change::Retargeted)) => {
                Err("the target branch has changed since you wrote; look at it, and ask me again")
            }
            // The record of a push comes a moment after it, and a request may have waited for the bot's own.
            Item::Mr(_) => {
                let mut pushes: Vec<_> = later().filter(|note| note.records(&Change::Pushed)).collect();
                pushes.sort_by_key(|note| note.id);
                let is_known = |note: &&Note| note.author.id == request.author.id || people.is_bot(&note.author);
                Ok(pushes.into_iter().take_while(is_known).last().unwrap_or(request))
            }
        }
    }

    fn may_hide_an_edit(
        &self,
        request: &Note,
        (issue, last_edit): (&Issue, LastEdit),
        observed: &Observation,
        people: &People,
    ) -> bool {
        match (issue.edit_history, last_edit) {
            (EditHistory::Known, _) | (_, LastEdit::Never) => false,
            (_, LastEdit::At(edit)) => edit >= request.created_at,
            (EditHistory::Unknown(editors), LastEdit::Unknown) => {
                let was_read_before = self.text.as_ref().is_some_and(|(_, last_note)| *last_note < request.id);
                let is_the_last_change = issue.updated_at.duration_since(request.created_at) <= ROUNDING;
                // A stranger may wait for the very second, or change the text back.
                let trusts_editors = people.trusts_all_from(editors)
                    && (people.is_bot(&issue.author) || people.is_trusted(&issue.author, &observed.roles));
                if trusts_editors {
                    !was_read_before && !is_the_last_change
                } else {
                    !was_read_before || !is_the_last_change
                }
            }
        }
    }

    /// The pushes that a standing review has yet to look at.
    pub(super) fn new_pushes<'a>(&self, observed: &'a Observation) -> impl Iterator<Item = &'a Note> + use<'a> {
        let reviewed = self.review.as_ref().map_or(u64::MAX, |review| review.note);
        observed.notes().filter(move |note| note.id > reviewed && note.records(&Change::Pushed))
    }
}
