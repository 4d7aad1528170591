//! Works out the verdicts on a merge request, of which GitLab tells only a part.

mod approvals;
mod requests;

#[cfg(test)]
mod histories;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use pinard_forge::{Change, MrView, Note, Review, ReviewVerdict, Reviews};
use pinard_types::Sha;
use serde::{Deserialize, Serialize};

use crate::wire;

/// The adapter's memo of a merge request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remembered {
    /// Approvals up to this note were given for another target.
    retargeted_at_note: u64,
    /// The head at each approval's note, where Pinard could tell. It stands in for GitLab's list of versions.
    approved_heads: BTreeMap<u64, Option<Sha>>,
    /// By user: an approval that Pinard saw before it had a note or a time.
    undated_approvals: BTreeMap<u64, approvals::Undated>,
    /// The head's pipelines that are known to start no others, which saves asking again.
    pub without_triggers: BTreeSet<u64>,
}

/// What GitLab sends of the verdicts, besides its notes.
#[derive(Default)]
pub(crate) struct Verdicts {
    pub approvals: wire::Approvals,
    /// Empty on a GitLab that does not list them.
    pub versions: Vec<wire::Version>,
    pub reviewers: Vec<wire::Reviewer>,
}

impl Remembered {
    /// The verdicts on a merge request that has been [noticed](Self::notice).
    pub fn reviews(&mut self, view: &MrView, sent: &Verdicts) -> Reviews {
        let approval = |approval: &wire::Approval| Review {
            author: approval.user.clone().into(),
            verdict: ReviewVerdict::Approve,
            commit: self.approved_commit(approval, view, &sent.versions),
            note: notes_of(view, &Change::Approved, approval.user.id).map(|note| note.id).max().unwrap_or(0),
            given_at: approval.approved_at,
            is_invited: false,
        };
        let standing = sent.approvals.approved_by.iter().map(approval).chain(requests::standing(view, sent)).collect();
        self.notice_undated(view, &sent.approvals.approved_by);
        Reviews { standing, approvals_left: sent.approvals.approvals_left.unwrap_or(0) }
    }
}

/// The notes that record such a change by that user.
fn notes_of<'a>(view: &'a MrView, change: &'a Change, user: u64) -> impl Iterator<Item = &'a Note> {
    view.notes().filter(move |note| note.author.id == user && note.records(change))
}
