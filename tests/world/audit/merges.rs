//! Whether each of the bot's merges was tested and approved.

use std::collections::BTreeMap;

use pinard_sim::{Change, Event, Kind, Status};

use super::{Facts, Item};

/// The conditions must have held together at some moment of the poll that merged: only the head can be pinned down.
pub fn unearned_merges(facts: &Facts) -> Vec<String> {
    let unearned = facts.merges().filter_map(|(index, mr)| {
        let Change::Merged { sha, .. } = &facts.history[index].change else { return None };
        let moments = facts.known_before(index)..=index;
        let obstacles: Option<Vec<_>> =
            moments.map(|end| Review::after(facts, &facts.history[..end], mr).obstacle(facts, sha)).collect();
        Some(format!("!{} was merged at {sha} with {}", mr.1, obstacles?.last()?))
    });
    unearned.collect()
}

/// A merge request at one moment.
#[derive(Default)]
struct Review<'a> {
    author: &'a str,
    target: &'a str,
    /// By approver: the head and the target that they saw.
    approvals: BTreeMap<&'a str, (&'a str, &'a str)>,
    /// By id: the commit, the ref and the status.
    pipelines: BTreeMap<u64, (&'a str, &'a str, Status)>,
    discussions: BTreeMap<&'a str, Discussion>,
}

#[derive(Default)]
struct Discussion {
    notes: Vec<u64>,
    is_thread: bool,
    resolved: bool,
}

impl<'a> Review<'a> {
    fn after(facts: &Facts, history: &'a [Event], (project, mr): Item) -> Self {
        let mut review = Self::default();
        for Event { actor, change, .. } in history.iter().filter(|event| event.project == project) {
            match change {
                Change::MrOpened { iid, target_branch, .. } if *iid == mr => {
                    (review.author, review.target) = (actor, target_branch);
                }
                Change::Retargeted { iid, target_branch } if *iid == mr => review.target = target_branch,
                Change::Approved { iid, sha: Some(sha) } if *iid == mr => {
                    review.approvals.insert(actor, (sha, review.target));
                }
                Change::Unapproved { iid, user } if *iid == mr => _ = review.approvals.remove(user.as_str()),
                Change::Pipeline { id, ref_name, source_sha, source, status, .. } if *source != "parent_pipeline" => {
                    review.pipelines.insert(*id, (source_sha, ref_name, *status));
                }
                Change::NoteAdded { kind: Kind::MergeRequest, iid, note_id, discussion_id, system: false, .. }
                    if *iid == mr =>
                {
                    let discussion = review.discussions.entry(discussion_id).or_default();
                    discussion.is_thread = !discussion.notes.is_empty() || facts.threads.contains(discussion_id);
                    discussion.notes.push(*note_id);
                }
                Change::NoteDeleted { note_id, .. } => {
                    review.discussions.values_mut().for_each(|it| it.notes.retain(|note| note != note_id));
                }
                Change::ThreadResolved { discussion_id, resolved, .. } => {
                    review.discussions.entry(discussion_id).or_default().resolved = *resolved;
                }
                _ => {}
            }
        }
        review
    }

    fn obstacle(&self, facts: &Facts, head: &str) -> Option<&'static str> {
        let patch = |sha| facts.patch_ids.get(sha);
        let is_this_change = |sha| sha == head || patch(sha).is_some_and(|it| patch(head) == Some(it));
        let is_approved = self.approvals.iter().any(|(&user, &(sha, target))| {
            user != facts.bot && user != self.author && target == self.target && is_this_change(sha)
        });
        let of_head = self.pipelines.values().filter(|(sha, ..)| *sha == head);
        let latest_by_ref: BTreeMap<_, _> = of_head.map(|(_, name, status)| (name, *status)).collect();
        if !latest_by_ref.values().any(|status| *status == Status::Success) {
            Some("no green pipeline for that commit")
        } else if !is_approved {
            Some("no approval of that change")
        } else {
            let is_open = |it: &Discussion| it.is_thread && !it.resolved && !it.notes.is_empty();
            self.discussions.values().any(is_open).then_some("an open thread")
        }
    }
}
