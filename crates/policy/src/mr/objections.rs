//! Requests for changes. One stands until its author approves, or an approver overrides it.
//!
//! They are read from the notes: without a licence GitLab lists one reviewer, and a later review overwrites the state.

use pinard_types::gitlab::{Discussion, Note, User};

use super::{Decision, MergeEvidence, MrWatch, Seen, approval::approval_notes};
use crate::{
    People,
    system_note::{Change, change},
};

/// Who has ever requested changes, or set such requests aside. Their roles decide whether that counts.
pub fn objectors(discussions: &[Discussion]) -> impl Iterator<Item = &User> {
    let notes = discussions.iter().flat_map(|thread| &thread.notes);
    notes
        .filter(|it| matches!(change(it), Some(Change::ChangesRequested | Change::ReviewsBypassed(_))))
        .map(|it| &it.author)
}

impl MrWatch {
    /// Somebody whose request for changes stands.
    pub(super) fn objector<'a>(
        &self,
        seen: &'a Seen,
        evidence: &'a MergeEvidence,
        people: &People,
    ) -> Option<&'a User> {
        let overridden_at = self.overridden_at_note.max(bypassed_at(seen, people));
        let requests = || seen.notes().filter(|note| change(note) == Some(Change::ChangesRequested));
        let standing = requests().find(|request| {
            request.id > overridden_at
                && people.is_trusted(&request.author, &seen.roles)
                && !has_approved_since(request, seen, evidence)
        });
        // A reviewer who is listed has been asked, and so counts whatever their role.
        let is_overridden = |user: &User| {
            overridden_at > 0 && requests().all(|request| request.author.id != user.id || request.id < overridden_at)
        };
        let mut listed = evidence.reviewers.iter().filter(|it| it.state == "requested_changes").map(|it| &it.user);
        standing.map(|request| &request.author).or_else(|| listed.find(|user| !is_overridden(user)))
    }
}

/// A later note alone proves nothing: it may be the late one of an approval that the request took back, silently.
fn has_approved_since(request: &Note, seen: &Seen, evidence: &MergeEvidence) -> bool {
    let user = &request.author;
    let noted = approval_notes(seen).filter(|it| it.author.id == user.id && it.id > request.id).map(|it| it.id).min();
    let approvals = evidence.approved_by.iter().chain(&evidence.approved_by_bots);
    let stands = approvals.filter(|approval| approval.user.id == user.id).any(|approval| {
        approval
            .approved_at
            .map_or(noted.is_some(), |at| at > request.created_at || (at == request.created_at && noted.is_some()))
    });
    let was_removed =
        seen.notes().filter(|note| noted.is_some() && note.id > request.id).any(|note| match change(note) {
            Some(Change::Unapproved) => note.author.id == user.id,
            Some(Change::ApprovalsReset(names)) => names.iter().any(|name| user.is(name)),
            _ => false,
        });
    stands || was_removed
}

/// The note of an approver's use of GitLab's own bypass, if that is still on; else 0.
fn bypassed_at(seen: &Seen, people: &People) -> u64 {
    let switches = seen.notes().filter(|note| matches!(change(note), Some(Change::ReviewsBypassed(_))));
    let is_on =
        |it: &&Note| change(it) == Some(Change::ReviewsBypassed(true)) && people.is_approver(&it.author, &seen.roles);
    switches.max_by_key(|note| note.id).filter(is_on).map_or(0, |note| note.id)
}

impl Decision {
    /// Takes an approver's `@bot override`, which is for Pinard and not for an agent.
    pub(super) fn notice_overrides(&mut self, seen: &Seen, people: &People) {
        let order = format!("@{} override", people.bot);
        for (_, note) in self.watch.new_comments(&seen.discussions, people) {
            // A Maintainer can rewrite anyone's comment.
            if note.body.trim().trim_end_matches(['.', '!']).eq_ignore_ascii_case(&order)
                && note.is_unedited()
                && people.is_approver(&note.author, &seen.roles)
            {
                self.watch.handled_notes.insert(note.id);
                self.watch.overridden_at_note = self.watch.overridden_at_note.max(note.id);
            }
        }
    }
}
