//! The conditions of auto-merge.

use jiff::Timestamp;
use pinard_api::{
    EventKind,
    gitlab::{Note, Reviewer},
};
use serde::{Deserialize, Serialize};

use super::{Ci, Context, Decision, Seen};
use crate::{Effect, People, Urgency, budget::Hold, texts};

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
    /// Someone's approval stands in GitLab, whatever it was for.
    pub any_approval: bool,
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
}

impl Decision {
    pub(super) fn consider_merging(&mut self, seen: &Seen, context: Context) {
        if !context.auto_merge {
            return self.wait("a person to review and merge", Urgency::Settled);
        }
        let Some(evidence) = seen.evidence.as_ref().filter(|_| Ci::of(&seen.pipelines) == Ci::Green) else { return };
        let mr = &seen.mr;
        if !mr.draft && (!evidence.change_approved || evidence.approvals_left > 0) {
            self.log(&mr.sha, EventKind::NeedsApproval, format!("!{} is green and needs an approval", mr.iid));
        }
        match self.obstacle(seen, evidence) {
            Some((what, urgency)) => self.wait(what, urgency),
            None if context.run.is_live() => {
                self.permit = Some(MergePermit { iid: mr.iid, sha: mr.sha.clone(), squash: mr.squash_on_merge });
                self.wait("the merge", Urgency::BackingOff);
            }
            None => {}
        }
    }

    fn obstacle(&self, seen: &Seen, evidence: &MergeEvidence) -> Option<(String, Urgency)> {
        // `blocking_discussions_resolved` is always true unless the project asks for resolved threads.
        let is_open = |notes: &[Note]| notes.iter().any(|note| note.resolvable && !note.resolved);
        let open_threads = seen.discussions.iter().filter(|thread| is_open(&thread.notes)).count();
        let objector = evidence.reviewers.iter().find(|reviewer| reviewer.state == "requested_changes");
        let news_for_the_run = self.effects.iter().any(|effect| matches!(effect, Effect::Deliver(_)));
        let status = seen.mr.detailed_merge_status.as_str();
        Some(if seen.mr.draft {
            ("the draft to be marked as ready".into(), Urgency::Settled)
        } else if !evidence.change_approved && evidence.any_approval {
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
        } else if let Some(reviewer) = objector {
            (format!("{}, who requested changes", reviewer.user.username), Urgency::BackingOff)
        } else if evidence.paused {
            (Hold::Paused.waiting_for(), Urgency::Settled)
        } else if !evidence.run_idle || news_for_the_run {
            ("the run to finish what it is doing".into(), Urgency::BackingOff)
        } else if !seen.is_current() {
            ("GitLab to catch up with the last push".into(), Urgency::BackingOff)
        } else if !evidence.all_pushed {
            ("the run to push what is in its worktree".into(), Urgency::BackingOff)
        } else if !matches!(status, "mergeable" | "") {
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
        let count = self.refusals(&permit.sha).map_or(0, |refusals| refusals.count) + 1;
        let refusals = Refusals { sha: permit.sha.clone(), count, last: self.origin.now, reason: reason.to_owned() };
        self.watch.waiting_for = Some(refusals.to_string());
        self.watch.refused = Some(refusals);
        if count == PAUSES.len() {
            let which = format!("refused/{}", permit.sha);
            self.effects.extend(self.origin.note(&which, texts::merge_refused(permit.iid, reason, people)));
            self.log(which, EventKind::Notification, format!("GitLab refuses to merge !{}: {reason}", permit.iid));
        }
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
