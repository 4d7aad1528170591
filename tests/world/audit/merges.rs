//! Whether each of the bot's merges was tested and approved.

use std::collections::{BTreeMap, BTreeSet};

use pinard_sim::{Change, Event, Kind, Status};

use super::{Facts, Item, pipelines::Pipelines};

/// A train merges by itself. One poll has to see that a condition has failed, and then the car has to be taken off.
const POLLS_TO_LEAVE_A_TRAIN: usize = 3;

/// The conditions must have held together at some moment of the poll that merged: only the head can be pinned down.
pub fn unearned_merges(facts: &Facts) -> Vec<String> {
    let by_the_bot = facts.history.iter().enumerate().filter(|(_, event)| event.actor == facts.bot);
    let unearned = by_the_bot.filter_map(|(index, event)| {
        let (iid, sha, what) = match &event.change {
            Change::SkippedTrain { iid } => return Some(format!("!{iid} was merged past the merge train")),
            Change::JoinedTrain { iid, sha } => (*iid, sha, "put on the train"),
            Change::Merged { iid, sha, .. } => (*iid, sha, "merged"),
            _ => return None,
        };
        let mr = (event.project, iid);
        let obstacles: Option<Vec<_>> = (known_before(facts, index, mr)..=index)
            .map(|end| Review::after(facts, &facts.history[..end], mr).obstacle(facts, sha))
            .collect();
        Some(format!("!{iid} was {what} at {sha} with {}", obstacles?.last()?))
    });
    unearned.collect()
}

/// How much of the history the bot must have acted on by the event at `index`.
fn known_before(facts: &Facts, index: usize, (project, mr): Item) -> usize {
    let rides = facts.history[..index].iter().filter(|event| event.project == project);
    let is_on_train = rides.fold(false, |is_on, event| match event.change {
        Change::JoinedTrain { iid, .. } if iid == mr => true,
        Change::LeftTrain { iid } if iid == mr => false,
        _ => is_on,
    });
    if !is_on_train {
        return facts.known_before(index);
    }
    let poll = facts.polls.iter().filter(|&&began| began <= facts.history[index].time).nth_back(POLLS_TO_LEAVE_A_TRAIN);
    poll.and_then(|&began| facts.history[..index].iter().position(|event| event.time >= began)).unwrap_or(index)
}

/// A merge request at one moment.
#[derive(Default)]
struct Review<'a> {
    author: &'a str,
    target: &'a str,
    /// By approver: the head and the target that they saw.
    approvals: BTreeMap<&'a str, (&'a str, &'a str)>,
    /// Who has requested changes, and neither approved since nor been overridden.
    objectors: BTreeSet<&'a str>,
    project: u64,
    pipelines: Pipelines<'a>,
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
        let mut review = Self { project, pipelines: Pipelines::after(history), ..Self::default() };
        for event @ Event { actor, change, .. } in history.iter().filter(|event| event.project == project) {
            match change {
                Change::MrOpened { iid, target_branch, .. } if *iid == mr => {
                    (review.author, review.target) = (actor, target_branch);
                }
                Change::Retargeted { iid, target_branch } if *iid == mr => review.target = target_branch,
                Change::Approved { iid, sha: Some(sha) } if *iid == mr => {
                    review.approvals.insert(actor, (sha, review.target));
                    review.objectors.remove(actor.as_str());
                }
                Change::ChangesRequested { iid } if *iid == mr && facts.standing(event).always_trusted => {
                    review.objectors.insert(actor);
                }
                Change::NoteAdded { iid, .. } if *iid == mr && is_override(facts, event) => review.objectors.clear(),
                Change::Unapproved { iid, user } if *iid == mr => _ = review.approvals.remove(user.as_str()),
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
            let is_a_persons = user != facts.bot && !facts.other_bots.contains(user);
            is_a_persons && user != self.author && target == self.target && is_this_change(sha)
        });
        let of_head = self.pipelines.by_id.iter().filter(|(_, it)| (it.project, it.commit) == (self.project, head));
        let tests = of_head.filter(|(_, it)| {
            !["parent_pipeline", "schedule"].contains(&it.source) && !it.ref_name.ends_with("/train")
        });
        let latest_by_ref: BTreeMap<_, _> = tests.map(|(id, it)| (it.ref_name, (*id, it.status))).collect();
        let is_green = |&(id, status): &(u64, Status)| {
            status == Status::Success && self.pipelines.all_are(id, &[Status::Success, Status::Skipped])
        };
        if latest_by_ref.is_empty() || !latest_by_ref.values().all(is_green) {
            Some("no green pipeline for that commit")
        } else if !is_approved {
            Some("no approval of that change")
        } else if !self.objectors.is_empty() {
            Some("a request for changes")
        } else {
            let is_open = |it: &Discussion| it.is_thread && !it.resolved && !it.notes.is_empty();
            self.discussions.values().any(is_open).then_some("an open thread")
        }
    }
}

/// Whether it is an approver's `@bot override` on a merge request, which is an order and no review.
pub fn is_override(facts: &Facts, event: &Event) -> bool {
    let order = format!("@{} override", facts.bot);
    facts.standing(event).may_approve
        && matches!(&event.change, Change::NoteAdded { kind: Kind::MergeRequest, body, system: false, .. } if *body == order)
}
