//! Which commit an approval was for. GitLab does not say, and on CE an approval outlives every push.

use pinard_api::gitlab::{Approvals, Note, Version};

use super::{Decision, MrWatch, Seen};
use crate::{
    People,
    system_note::{Change, change},
};

/// For each standing approval by someone other than the bot and the author, the commit that they saw.
///
/// `versions` is empty on a GitLab that does not list them.
pub fn approved_commits(
    watch: &MrWatch,
    seen: &Seen,
    approvals: &Approvals,
    versions: &[Version],
    people: &People,
) -> Vec<String> {
    let void_through = watch.retargeted_at_note.max(retargeted_at(watch, seen));
    let approvers = approvals.approved_by.iter().map(|approval| &approval.user);
    let independent = approvers.filter(|user| !people.is_bot(user) && user.id != seen.mr.author.id);
    let notes = independent.filter_map(|user| {
        let theirs = seen.notes().filter(|note| note.author.id == user.id && change(note) == Some(Change::Approved));
        theirs.max_by_key(|note| note.id)
    });
    notes.filter(|note| note.id > void_through).filter_map(|note| commit_at(note, seen, versions)).collect()
}

/// The head at the time of `approval`; in doubt, none.
fn commit_at(approval: &Note, seen: &Seen, versions: &[Version]) -> Option<String> {
    let pushed_since = seen.notes().any(|note| note.id > approval.id && change(note) == Some(Change::Pushed));
    if versions.is_empty() {
        return (!pushed_since).then(|| seen.mr.sha.clone());
    }
    let mut versions: Vec<_> = versions.iter().collect();
    versions.sort_by_key(|version| std::cmp::Reverse(version.created_at));
    let at = versions.iter().position(|version| version.created_at <= approval.created_at)?;
    let current = versions[at];
    let same_moment = versions.get(at + 1).is_some_and(|before| before.created_at == current.created_at);
    // The times say that nothing came after, but the order of the notes says otherwise.
    let contradicted = at == 0 && pushed_since;
    (!same_moment && !contradicted).then(|| current.head_commit_sha.clone())
}

/// The newest note that was written before the target last changed, or 0.
fn retargeted_at(watch: &MrWatch, seen: &Seen) -> u64 {
    let ids = seen.notes().filter(|note| change(note) == Some(Change::Retargeted)).map(|note| note.id);
    let recorded = ids.max().unwrap_or(0);
    let unrecorded = seen.mr.target_branch != watch.target && recorded <= watch.retargeted_at_note;
    if unrecorded { seen.notes().map(|note| note.id).max().unwrap_or(0) } else { recorded }
}

impl Decision {
    pub(super) fn notice_target(&mut self, seen: &Seen) {
        self.watch.retargeted_at_note = self.watch.retargeted_at_note.max(retargeted_at(&self.watch, seen));
        self.watch.target.clone_from(&seen.mr.target_branch);
    }
}
