//! Which commit an approval was for. GitLab does not say, and on CE an approval outlives every push.

use jiff::Timestamp;
use pinard_api::gitlab::{Approval, Approvals, Note, Version};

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
    let independent =
        approvals.approved_by.iter().filter(|it| !people.is_bot(&it.user) && it.user.id != seen.mr.author.id);
    let commit = |approval: &Approval| {
        let note = approval_notes(seen).filter(|note| note.author.id == approval.user.id).max_by_key(|note| note.id);
        match note {
            Some(note) if note.id <= void_through => None,
            Some(note) if versions.is_empty() => watch.head_at(note, seen),
            Some(note) if pushed_at_once(note, seen) => None,
            Some(note) => version_at(note.created_at, pushed_since(note, seen), versions),
            None if void_through > 0 => None,
            None if versions.is_empty() => is_older_head(approval.approved_at?, seen).then(|| seen.mr.sha.clone()),
            None => version_at(approval.approved_at?, false, versions),
        }
    };
    independent.filter_map(commit).collect()
}

fn approval_notes(seen: &Seen) -> impl Iterator<Item = &Note> {
    seen.notes().filter(|note| change(note) == Some(Change::Approved))
}

fn pushed_since(approval: &Note, seen: &Seen) -> bool {
    seen.notes().any(|note| note.id > approval.id && change(note) == Some(Change::Pushed))
}

/// Whether a push that came after the approval bears the same time, so that its version would pass for the older.
fn pushed_at_once(approval: &Note, seen: &Seen) -> bool {
    let same_time = |note: &&Note| note.id > approval.id && note.created_at <= approval.created_at;
    seen.notes().filter(same_time).any(|note| change(note) == Some(Change::Pushed))
}

/// Whether the head is known to be older than `time`, because it had a pipeline by then.
fn is_older_head(time: Timestamp, seen: &Seen) -> bool {
    seen.pipelines.iter().filter_map(|pipeline| pipeline.created_at).any(|created| created < time)
}

/// The head at that time by GitLab's list of versions; in doubt, none.
fn version_at(time: Timestamp, pushed_since: bool, versions: &[Version]) -> Option<String> {
    let mut versions: Vec<_> = versions.iter().collect();
    versions.sort_by_key(|version| std::cmp::Reverse(version.created_at));
    let at = versions.iter().position(|version| version.created_at <= time)?;
    let current = versions[at];
    let same_moment = versions.get(at + 1).is_some_and(|before| before.created_at == current.created_at);
    // The times say that nothing came after, but the order of the notes says otherwise.
    let contradicted = at == 0 && pushed_since;
    (!same_moment && !contradicted).then(|| current.head_commit_sha.clone())
}

impl MrWatch {
    /// The head at the time of `approval` by what Pinard saw for itself; in doubt, none.
    fn head_at(&self, approval: &Note, seen: &Seen) -> Option<String> {
        if let Some(known) = self.approved_heads.get(&approval.id) {
            return known.clone();
        }
        let head_came_first = self.head.as_ref() == Some(&seen.mr.sha) || is_older_head(approval.created_at, seen);
        (head_came_first && !pushed_since(approval, seen)).then(|| seen.mr.sha.clone())
    }
}

/// The newest note that was written before the target last changed, or 0.
fn retargeted_at(watch: &MrWatch, seen: &Seen) -> u64 {
    let ids = seen.notes().filter(|note| change(note) == Some(Change::Retargeted)).map(|note| note.id);
    let recorded = ids.max().unwrap_or(0);
    let unrecorded = seen.mr.target_branch != watch.target && recorded <= watch.retargeted_at_note;
    if unrecorded { seen.notes().map(|note| note.id).max().unwrap_or(0) } else { recorded }
}

impl Decision {
    /// Remembers what later polls need in order to place an approval.
    pub(super) fn notice_approvals(&mut self, seen: &Seen) {
        for note in approval_notes(seen) {
            self.watch.approved_heads.insert(note.id, self.watch.head_at(note, seen));
        }
        self.watch.head = Some(seen.mr.sha.clone());
        self.watch.retargeted_at_note = self.watch.retargeted_at_note.max(retargeted_at(&self.watch, seen));
        self.watch.target.clone_from(&seen.mr.target_branch);
    }
}
