//! Which commit an approval was for. GitLab does not say, and on CE an approval outlives every push.

use jiff::Timestamp;
use pinard_forge::{Change, LastRead, MrView, Note};
use pinard_types::Sha;
use serde::{Deserialize, Serialize};

use super::{Remembered, notes_of};
use crate::wire::{Approval, Version};

/// When an approval was first seen, on a GitLab that gives it no time of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Undated {
    /// The newest note then. The approver's next note of approval is this approval's.
    after_note: u64,
    head: Sha,
}

impl Remembered {
    /// Remembers what later polls need in order to place an approval.
    pub fn notice(&mut self, view: &MrView, last: LastRead) {
        for note in view.notes().filter(|note| note.records(&Change::Approved)) {
            let head_came_first = last.head == Some(&view.mr.sha) || is_older_head(note.created_at, view);
            let head = (head_came_first && !pushed_since(note, view)).then(|| view.mr.sha.clone());
            self.approved_heads.entry(note.id).or_insert(head);
        }
        let recorded =
            view.notes().filter(|note| note.records(&Change::Retargeted)).map(|note| note.id).max().unwrap_or(0);
        let is_unrecorded = view.mr.target_branch != *last.target && recorded <= self.retargeted_at_note;
        self.retargeted_at_note = self.retargeted_at_note.max(if is_unrecorded { view.last_note() } else { recorded });
    }

    pub(super) fn notice_undated(&mut self, view: &MrView, approvals: &[Approval]) {
        for user in approvals.iter().filter(|approval| approval.approved_at.is_none()).map(|approval| approval.user.id)
        {
            let has_no_later_note =
                |it: &Undated| notes_of(view, &Change::Approved, user).all(|note| note.id <= it.after_note);
            if !is_noted(user, view) && !self.undated_approvals.get(&user).is_some_and(has_no_later_note) {
                self.undated_approvals
                    .insert(user, Undated { after_note: view.last_note(), head: view.mr.sha.clone() });
            }
        }
    }

    /// The commit that the approver saw; in doubt, none.
    ///
    /// An approval's note is written later, perhaps after a push, so the earlier of its two times counts.
    pub(super) fn approved_commit(&self, approval: &Approval, view: &MrView, versions: &[Version]) -> Option<Sha> {
        let notes = || notes_of(view, &Change::Approved, approval.user.id);
        let note = notes().max_by_key(|note| note.id);
        let earlier = approval.approved_at.filter(|at| note.is_some_and(|note| *at < note.created_at));
        let commit = match (note, earlier) {
            (Some(note), _) if note.id <= self.retargeted_at_note => None,
            (Some(note), Some(at)) if came_between(at, note, view, &Change::Retargeted) => None,
            (Some(note), Some(at)) if versions.is_empty() && came_between(at, note, view, &Change::Pushed) => None,
            (Some(note), _) if versions.is_empty() => self.approved_heads.get(&note.id)?.clone(),
            (Some(note), _) if pushed_at_once(note, view) => None,
            // The order of the notes cannot settle which came first.
            (_, Some(at)) if versions.iter().any(|version| version.created_at == at) => None,
            (Some(note), at) => version_at(at.unwrap_or(note.created_at), pushed_since(note, view), versions),
            (None, _) if self.retargeted_at_note > 0 => None,
            (None, _) if versions.is_empty() => is_older_head(approval.approved_at?, view).then(|| view.mr.sha.clone()),
            (None, _) => version_at(approval.approved_at?, false, versions),
        };
        // Until this approval's note is written, the newest may be that of one which was taken back.
        let later = approval.approved_at.filter(|at| note.is_some_and(|note| *at > note.created_at));
        let later = later.filter(|_| !versions.is_empty() && has_taken_one_back(approval.user.id, view));
        let commit =
            commit.filter(|commit| later.is_none_or(|at| version_at(at, false, versions).as_ref() == Some(commit)));
        let is_this_one = |undated: &&Undated| notes().filter(|note| note.id > undated.after_note).count() <= 1;
        let first_seen = self.undated_approvals.get(&approval.user.id).filter(is_this_one);
        commit.filter(|commit| first_seen.is_none_or(|undated| undated.head == *commit))
    }
}

/// Whether that change was made after an approval and before its `note`.
fn came_between(approved_at: Timestamp, note: &Note, view: &MrView, what: &Change) -> bool {
    view.notes().any(|it| it.id < note.id && it.created_at >= approved_at && it.records(what))
}

/// Whether the last thing that the notes record of `user`'s verdict is an approval.
fn is_noted(user: u64, view: &MrView) -> bool {
    let is_verdict =
        |it: &&Note| matches!(it.change, Some(Change::Approved | Change::Unapproved | Change::ChangesRequested));
    let last = view.notes().filter(|note| note.author.id == user).filter(is_verdict).max_by_key(|note| note.id);
    last.is_some_and(|note| note.records(&Change::Approved))
}

fn has_taken_one_back(user: u64, view: &MrView) -> bool {
    [Change::Unapproved, Change::ChangesRequested].iter().any(|change| notes_of(view, change, user).next().is_some())
}

fn pushed_since(approval: &Note, view: &MrView) -> bool {
    view.notes().any(|note| note.id > approval.id && note.records(&Change::Pushed))
}

/// Whether a push that came after the approval bears the same time, so that its version would pass for the older.
fn pushed_at_once(approval: &Note, view: &MrView) -> bool {
    let same_time = |note: &&Note| note.id > approval.id && note.created_at <= approval.created_at;
    view.notes().filter(same_time).any(|note| note.records(&Change::Pushed))
}

/// Whether the head is known to be older than `time`, because it had a pipeline by then.
fn is_older_head(time: Timestamp, view: &MrView) -> bool {
    view.pipelines.iter().filter_map(|pipeline| pipeline.created_at).any(|created| created < time)
}

/// The head at that time by GitLab's list of versions; in doubt, none.
fn version_at(time: Timestamp, pushed_since: bool, versions: &[Version]) -> Option<Sha> {
    let mut versions: Vec<_> = versions.iter().collect();
    versions.sort_by_key(|version| std::cmp::Reverse(version.created_at));
    let at = versions.iter().position(|version| version.created_at <= time)?;
    let current = versions[at];
    let same_moment = versions.get(at + 1).is_some_and(|before| before.created_at == current.created_at);
    // The times say that nothing came after, but the order of the notes says otherwise.
    let contradicted = at == 0 && pushed_since;
    (!same_moment && !contradicted).then(|| current.head_commit_sha.as_str().into())
}
