//! Requests for changes. One stands until its author approves, or an approver overrides it.

use pinard_forge::{Change, Edit, MrView, Note, Review, User};

use super::{Decision, MergeEvidence, Observation};
use crate::{MrWatch, People};

/// Who has requested changes, or set such requests aside. Their roles decide whether that counts.
pub fn people_behind<'a>(view: &'a MrView, evidence: &'a MergeEvidence) -> impl Iterator<Item = &'a User> {
    let bypassers = view.notes().filter(|note| matches!(note.change, Some(Change::ReviewsBypassed(_))));
    bypassers.map(|note| &note.author).chain(evidence.change_requests.iter().map(|review| &review.author))
}

impl MrWatch {
    /// Somebody whose request for changes stands.
    pub(super) fn objector<'a>(
        &self,
        observed: &'a Observation,
        evidence: &'a MergeEvidence,
        people: &People,
    ) -> Option<&'a User> {
        let overridden_at = self.overridden_at_note.max(bypassed_at(observed, people));
        let stands = |request: &&Review| {
            request.note >= overridden_at && (request.is_invited || people.is_trusted(&request.author, &observed.roles))
        };
        evidence.change_requests.iter().find(stands).map(|request| &request.author)
    }
}

/// The note of an approver's use of the forge's own bypass, if that is still on; else 0.
fn bypassed_at(observed: &Observation, people: &People) -> u64 {
    let switches = observed.view.notes().filter(|note| matches!(note.change, Some(Change::ReviewsBypassed(_))));
    let is_on =
        |it: &&Note| it.records(&Change::ReviewsBypassed(true)) && people.is_approver(&it.author, &observed.roles);
    switches.max_by_key(|note| note.id).filter(is_on).map_or(0, |note| note.id)
}

impl Decision {
    /// Takes an approver's `@bot override`, which is for Pinard and not for an agent.
    pub(super) fn notice_overrides(&mut self, observed: &Observation, people: &People) {
        for (_, note) in self.watch.new_comments(&observed.view.discussions, people) {
            // Others can rewrite an approver's comment.
            if crate::instruction::is_an_override(&note.body, &people.bot)
                && note.edit == Edit::Never
                && people.is_approver(&note.author, &observed.roles)
            {
                self.watch.handled_notes.insert(note.id);
                self.watch.overridden_at_note = self.watch.overridden_at_note.max(note.id);
            }
        }
    }
}
