//! Which requests for changes stand. One does until its author approves.
//!
//! They are read from the notes: without a licence GitLab lists one reviewer, and a later review overwrites the state.

use pinard_forge::{Change, MrView, Note, Review, ReviewVerdict, User};

use super::{Verdicts, notes_of};

pub(super) fn standing(view: &MrView, sent: &Verdicts) -> Vec<Review> {
    let request = |author: User, note, is_invited| Review {
        author,
        verdict: ReviewVerdict::RequestChanges,
        commit: None,
        note,
        given_at: None,
        is_invited,
    };
    let noted =
        view.notes().filter(|note| note.records(&Change::ChangesRequested) && !has_approved_since(note, view, sent));
    let listed = sent.reviewers.iter().filter(|reviewer| reviewer.state == "requested_changes").map(|reviewer| {
        let note = notes_of(view, &Change::ChangesRequested, reviewer.user.id).map(|note| note.id).max();
        request(reviewer.user.clone().into(), note.unwrap_or(0), true)
    });
    noted.map(|note| request(note.author.clone(), note.id, false)).chain(listed).collect()
}

/// A later note alone proves nothing: it may be the late one of an approval that the request took back, silently.
fn has_approved_since(request: &Note, view: &MrView, sent: &Verdicts) -> bool {
    let user = &request.author;
    let is_noted = notes_of(view, &Change::Approved, user.id).any(|note| note.id > request.id);
    let stands = sent.approvals.approved_by.iter().filter(|approval| approval.user.id == user.id).any(|approval| {
        approval.approved_at.map_or(is_noted, |at| at > request.created_at || (at == request.created_at && is_noted))
    });
    let was_removed = view.notes().filter(|note| is_noted && note.id > request.id).any(|note| match &note.change {
        Some(Change::Unapproved) => note.author.id == user.id,
        Some(Change::ApprovalsReset(names)) => names.iter().any(|name| user.is(name)),
        _ => false,
    });
    stands || was_removed
}
