//! The conditions of auto-merge.

use jiff::Timestamp;
use pinard_types::{
    EventKind,
    gitlab::{Approval, Discussion, Note, Reviewer},
};
use serde::{Deserialize, Serialize};

use super::{Ci, Context, Decision, Seen};
use crate::{Effect, People, Urgency, budget::Hold, system_note::change, texts};

/// The seconds to wait after each refusal to merge one commit. At the last a person is told, and it stays at that.
const PAUSES: [i64; 5] = [1, 4, 15, 60, 3000];

/// GitLab's refusals to merge one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Refusals {
    sha: String,
    count: usize,
    last: Timestamp,
    reason: String,
}

/// What is read only for a merge request that is green.
#[derive(Debug, Clone, Default)]
pub struct MergeEvidence {
    /// Someone approved the head, or a commit that makes the very same change.
    pub change_approved: bool,
    /// The approvals that stand in GitLab, whatever they were for, less those of bots.
    pub approved_by: Vec<Approval>,
    /// Those of bots. One merges nothing, but takes back that bot's request for changes.
    pub approved_by_bots: Vec<Approval>,
    /// Somebody who has approved, and of whom GitLab does not tell whether they are a bot.
    pub unknown_approver: Option<String>,
    pub approvals_left: u64,
    pub reviewers: Vec<Reviewer>,
    /// The run waits for events, and has none.
    pub run_idle: bool,
    /// The worktree holds nothing that the head lacks.
    pub all_pushed: bool,
    /// An operator has paused the vignoble.
    pub paused: bool,
}

/// Proof that one commit met every condition. Only this module can make one, and merging takes one.
#[derive(Debug, PartialEq, Eq)]
pub struct MergePermit {
    iid: u64,
    sha: String,
    squash: bool,
    /// The newest note that was weighed.
    pub(super) last_note: u64,
}

impl MergePermit {
    /// The merge request's number.
    pub fn iid(&self) -> u64 {
        self.iid
    }

    /// The only commit that may be merged.
    pub fn sha(&self) -> &str {
        &self.sha
    }

    /// Whether the project or the merge request wants it squashed.
    pub fn squash(&self) -> bool {
        self.squash
    }

    /// Whether GitLab has since recorded something that bears on it, such as a request for changes.
    pub fn is_outdated_by(&self, discussions: &[Discussion]) -> bool {
        let mut notes = discussions.iter().flat_map(|thread| &thread.notes);
        notes.any(|note| note.id > self.last_note && (note.resolvable || change(note).is_some()))
    }
}

impl Decision {
    pub(super) fn consider_merging(&mut self, seen: &Seen, context: Context) {
        self.notice_drop(seen, context.people);
        let (mr, is_earned) = (&seen.mr, self.weigh(seen, context));
        if seen.car.is_some() || self.watch.train.is_riding() {
            self.ride(seen.car.as_ref(), is_earned, context.people);
        } else if is_earned && let Some((what, urgency)) = self.obstacle_in_gitlab(seen) {
            self.renew_pipeline(seen);
            self.wait(what, urgency);
        } else if is_earned {
            let (sha, squash, last_note) = (mr.sha.clone(), mr.squash_on_merge, seen.last_note());
            self.permit = Some(MergePermit { iid: mr.iid, sha, squash, last_note });
            self.wait("the merge", Urgency::BackingOff);
        }
    }

    /// Whether all of Pinard's own conditions hold. If not, it waits for the first that does not.
    fn weigh(&mut self, seen: &Seen, context: Context) -> bool {
        if !context.auto_merge {
            self.wait("a person to review and merge", Urgency::Settled);
            return false;
        }
        let Some(evidence) = seen.evidence.as_ref().filter(|_| Ci::of(&seen.pipelines) == Ci::Green) else {
            return false;
        };
        let mr = &seen.mr;
        if !mr.draft && (!evidence.change_approved || evidence.approvals_left > 0) {
            self.log(&mr.sha, EventKind::NeedsApproval, format!("!{} is green and needs an approval", mr.iid));
        }
        let Some((what, urgency)) = self.obstacle(seen, evidence, context.people) else { return context.run.is_live() };
        self.wait(what, urgency);
        false
    }

    fn obstacle(&self, seen: &Seen, evidence: &MergeEvidence, people: &People) -> Option<(String, Urgency)> {
        // `blocking_discussions_resolved` is always true unless the project asks for resolved threads.
        let is_open = |notes: &[Note]| notes.iter().any(|note| note.resolvable && !note.resolved);
        let open_threads = seen.discussions.iter().filter(|thread| is_open(&thread.notes)).count();
        let news_for_the_run = self.effects.iter().any(|effect| matches!(effect, Effect::Deliver(_)));
        Some(if seen.mr.draft {
            ("the draft to be marked as ready".into(), Urgency::Settled)
        } else if let Some(name) = evidence.unknown_approver.as_ref().filter(|_| !evidence.change_approved) {
            (format!("the right to read users, which tells whether {name} is a person"), Urgency::BackingOff)
        } else if !evidence.change_approved && !evidence.approved_by.is_empty() {
            (
                "an approval of the newest change; whoever approved before must revoke and approve again".into(),
                Urgency::Settled,
            )
        } else if !evidence.change_approved {
            ("an approval".into(), Urgency::Settled)
        } else if evidence.approvals_left > 0 {
            (format!("{} more approval(s)", evidence.approvals_left), Urgency::Settled)
        } else if open_threads > 0 {
            (format!("{open_threads} thread(s) to be resolved"), Urgency::BackingOff)
        } else if let Some(user) = self.watch.objector(seen, evidence, people) {
            let way_out = format!("an approver to comment `@{} override` on !{}", people.bot, seen.mr.iid);
            (format!("{}, who requested changes, to approve, or {way_out}", user.username), Urgency::BackingOff)
        } else if let Some(what) = self.watch.kept_off_train(seen, evidence, people).filter(|_| seen.car.is_none()) {
            (what, Urgency::BackingOff)
        } else if evidence.paused {
            (Hold::Paused.waiting_for(), Urgency::Settled)
        } else if !evidence.run_idle || news_for_the_run {
            ("the run to finish what it is doing".into(), Urgency::BackingOff)
        } else if !seen.is_current() {
            ("GitLab to catch up with the last push".into(), Urgency::BackingOff)
        } else if !evidence.all_pushed {
            ("the run to push what is in its worktree".into(), Urgency::BackingOff)
        } else {
            return None;
        })
    }

    fn obstacle_in_gitlab(&self, seen: &Seen) -> Option<(String, Urgency)> {
        let status = seen.mr.detailed_merge_status.as_str();
        Some(if !matches!(status, "mergeable" | "") {
            (format!("GitLab, which says {status}"), Urgency::BackingOff)
        } else if let Some(refusals) = self.refusals(&seen.mr.sha).filter(|it| it.is_recent(self.origin.now)) {
            (refusals.to_string(), if refusals.count < PAUSES.len() { Urgency::EveryPoll } else { Urgency::Settled })
        } else {
            return None;
        })
    }

    fn refusals(&self, sha: &str) -> Option<&Refusals> {
        self.watch.refused.as_ref().filter(|refusals| refusals.sha == sha)
    }

    /// Records that GitLab did not merge what was permitted.
    pub fn refused(&mut self, permit: &MergePermit, reason: &str, people: &People) {
        self.watch.waiting_for = None;
        let refusals = self.count_refusal(&permit.sha, reason, people);
        self.wait(refusals, Urgency::EveryPoll);
    }

    /// Counts one, and gives what to wait for.
    pub(super) fn count_refusal(&mut self, sha: &str, reason: &str, people: &People) -> String {
        let (iid, count) = (self.watch.iid, self.refusals(sha).map_or(0, |refusals| refusals.count) + 1);
        if count == PAUSES.len() {
            let message = format!("GitLab refuses to merge !{iid}: {reason}");
            self.tell(format!("refused/{sha}"), texts::merge_refused(iid, reason, people), message);
        }
        let refusals = Refusals { sha: sha.to_owned(), count, last: self.origin.now, reason: reason.to_owned() };
        self.watch.refused.insert(refusals).to_string()
    }
}

impl Refusals {
    fn is_recent(&self, now: Timestamp) -> bool {
        (0..PAUSES[self.count.clamp(1, PAUSES.len()) - 1]).contains(&now.duration_since(self.last).as_secs())
    }
}

impl std::fmt::Display for Refusals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GitLab, which refused to merge: {}", self.reason)
    }
}
