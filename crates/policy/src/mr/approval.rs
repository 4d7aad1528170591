//! Which commit an approval was for. GitLab does not say, and on CE an approval outlives every push.

use jiff::Timestamp;
use pinard_types::gitlab::{Approval, Approvals, Note, Version};
use serde::{Deserialize, Serialize};

use super::{Decision, MrWatch, Seen};
use crate::{
    People,
    system_note::{Change, change},
};

/// When an approval was first seen, on a GitLab that gives it no time of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Undated {
    /// The newest note then. The approver's next note of approval is this approval's.
    after_note: u64,
    head: String,
}

/// For each standing approval by a person other than the author, the commit that they saw.
///
/// An approval's note is written later, perhaps after a push, so the earlier of its two times counts. `versions` is
/// empty on a GitLab that does not list them.
pub fn approved_commits(
    watch: &MrWatch,
    seen: &Seen,
    approvals: &Approvals,
    versions: &[Version],
    people: &People,
) -> Vec<String> {
    let void_through = watch.retargeted_at_note.max(retargeted_at(watch, seen));
    let independent =
        approvals.approved_by.iter().filter(|it| people.is_person(&it.user) && it.user.id != seen.mr.author.id);
    let commit = |approval: &Approval| {
        let note = approval_notes(seen).filter(|note| note.author.id == approval.user.id).max_by_key(|note| note.id);
        let earlier = approval.approved_at.filter(|at| note.is_some_and(|note| *at < note.created_at));
        let commit = match (note, earlier) {
            (Some(note), _) if note.id <= void_through => None,
            (Some(note), Some(at)) if came_between(at, note, seen, &Change::Retargeted) => None,
            (Some(note), Some(at)) if versions.is_empty() && came_between(at, note, seen, &Change::Pushed) => None,
            (Some(note), _) if versions.is_empty() => watch.head_at(note, seen),
            (Some(note), _) if pushed_at_once(note, seen) => None,
            // The order of the notes cannot settle which came first.
            (_, Some(at)) if versions.iter().any(|version| version.created_at == at) => None,
            (Some(note), at) => version_at(at.unwrap_or(note.created_at), pushed_since(note, seen), versions),
            (None, _) if void_through > 0 => None,
            (None, _) if versions.is_empty() => is_older_head(approval.approved_at?, seen).then(|| seen.mr.sha.clone()),
            (None, _) => version_at(approval.approved_at?, false, versions),
        };
        let its_notes = |undated: &Undated| {
            approval_notes(seen).filter(|it| it.author.id == approval.user.id && it.id > undated.after_note).count()
        };
        let first_seen = watch.undated_approvals.get(&approval.user.id).filter(|undated| its_notes(undated) <= 1);
        commit.filter(|commit| first_seen.is_none_or(|undated| undated.head == *commit))
    };
    independent.filter_map(commit).collect()
}

/// Whether that change was made after an approval and before its `note`.
fn came_between(approved_at: Timestamp, note: &Note, seen: &Seen, what: &Change) -> bool {
    seen.notes().any(|it| it.id < note.id && it.created_at >= approved_at && change(it).as_ref() == Some(what))
}

/// Whether the last thing that the notes record of `user`'s verdict is an approval.
fn is_noted(user: u64, seen: &Seen) -> bool {
    let is_verdict =
        |it: &&Note| matches!(change(it), Some(Change::Approved | Change::Unapproved | Change::ChangesRequested));
    let last = seen.notes().filter(|note| note.author.id == user).filter(is_verdict).max_by_key(|note| note.id);
    last.is_some_and(|note| change(note) == Some(Change::Approved))
}

pub(super) fn approval_notes(seen: &Seen) -> impl Iterator<Item = &Note> {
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
    if unrecorded { seen.last_note() } else { recorded }
}

impl Decision {
    /// Remembers what later polls need in order to place an approval.
    pub(super) fn notice_approvals(&mut self, seen: &Seen) {
        for note in approval_notes(seen) {
            self.watch.approved_heads.insert(note.id, self.watch.head_at(note, seen));
        }
        for approval in seen.evidence.iter().flat_map(|evidence| &evidence.approved_by) {
            let user = approval.user.id;
            let known = self.watch.undated_approvals.get(&user);
            let is_known = known
                .is_some_and(|it| approval_notes(seen).all(|note| note.author.id != user || note.id <= it.after_note));
            if approval.approved_at.is_none() && !is_noted(user, seen) && !is_known {
                let undated = Undated { after_note: seen.last_note(), head: seen.mr.sha.clone() };
                self.watch.undated_approvals.insert(user, undated);
            }
        }
        self.watch.head = Some(seen.mr.sha.clone());
        self.watch.retargeted_at_note = self.watch.retargeted_at_note.max(retargeted_at(&self.watch, seen));
        self.watch.target.clone_from(&seen.mr.target_branch);
    }
}
