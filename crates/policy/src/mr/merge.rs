//! The conditions of auto-merge.

use jiff::Timestamp;
use pinard_forge::{Change, Discussion, MergeRequest, Mergeability, Note, Review};
use pinard_types::{EventKind, Sha};

use super::{Context, Decision, Observation};
use crate::{Ci, Effect, People, Urgency, budget::Hold, state::Refusals, texts};

/// The seconds to wait after each refusal to merge one commit. At the last a person is told, and it stays at that.
const PAUSES: [i64; 5] = [1, 4, 15, 60, 3000];

/// What is read only for a merge request that is green.
#[derive(Debug, Clone, Default)]
pub struct MergeEvidence {
    /// Someone approved the head, or a commit that makes the very same change.
    pub change_approved: bool,
    /// The approvals that stand on the forge, whatever they were for, less those of bots.
    pub approved_by: Vec<Review>,
    pub change_requests: Vec<Review>,
    /// Somebody who has approved, and of whom the forge does not tell whether they are a bot.
    pub unknown_approver: Option<String>,
    pub approvals_left: u64,
    /// The run waits for events, and has none.
    pub run_idle: bool,
    /// The worktree holds nothing that the head lacks.
    pub all_pushed: bool,
    /// An operator has paused the vignoble.
    pub paused: bool,
}

impl MergeEvidence {
    /// The commits that people other than its author have approved.
    pub fn approved_commits(&self, mr: &MergeRequest, people: &People) -> Vec<Sha> {
        let is_independent = |it: &&Review| people.is_person(&it.author) && it.author.id != mr.author.id;
        self.approved_by.iter().filter(is_independent).filter_map(|review| review.commit.clone()).collect()
    }
}

/// Proof that one commit met every condition. Only this module can make one, and merging takes one.
#[derive(Debug, PartialEq, Eq)]
pub struct MergePermit {
    iid: u64,
    sha: Sha,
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
    pub fn sha(&self) -> &Sha {
        &self.sha
    }

    /// Whether the project or the merge request wants it squashed.
    pub fn squash(&self) -> bool {
        self.squash
    }

    /// Whether the forge has since recorded something that bears on it, such as a request for changes.
    pub fn is_outdated_by(&self, discussions: &[Discussion]) -> bool {
        let mut notes = discussions.iter().flat_map(|thread| &thread.notes);
        notes.any(|note| {
            note.id > self.last_note
                && (note.resolvable || note.change.as_ref().is_some_and(|change| *change != Change::Other))
        })
    }
}

impl Decision {
    pub(super) fn consider_merging(&mut self, observed: &Observation, context: Context) {
        self.notice_drop(observed, context.people);
        let (mr, is_earned) = (&observed.view.mr, self.weigh(observed, context));
        if observed.view.car.is_some() || self.watch.train.is_riding() {
            self.ride(observed.view.car.as_ref(), is_earned, context.people);
        } else if is_earned && let Some((what, urgency)) = self.obstacle_on_the_forge(observed) {
            self.renew_pipeline(observed);
            // Only a lasting refusal is left at that.
            if urgency == Urgency::Settled {
                self.wait_for_a_person(what, urgency)
            } else if urgency == Urgency::BackingOff {
                self.wait_in_doubt(what, mr)
            } else {
                self.wait(what, urgency)
            }
        } else if is_earned {
            let (sha, squash, last_note) = (mr.sha.clone(), mr.squash, observed.view.last_note());
            self.permit = Some(MergePermit { iid: mr.iid, sha, squash, last_note });
            self.wait("the merge", Urgency::BackingOff);
        }
    }

    /// Whether all of Pinard's own conditions hold. If not, it waits for the first that does not.
    fn weigh(&mut self, observed: &Observation, context: Context) -> bool {
        if !context.auto_merge {
            let mr = &observed.view.mr;
            if !mr.draft && Ci::of(&observed.view.pipelines) == Ci::Green {
                let message = format!("!{} is green, and waits for a person to merge it", mr.iid);
                self.call_a_person(format!("green/{}", mr.sha), message);
            }
            self.wait_for_a_person("a person to review and merge", Urgency::Settled);
            return false;
        }
        let Some(evidence) = observed.evidence.as_ref().filter(|_| Ci::of(&observed.view.pipelines) == Ci::Green)
        else {
            return false;
        };
        let mr = &observed.view.mr;
        if !mr.draft && (!evidence.change_approved || evidence.approvals_left > 0) {
            self.log(&mr.sha, EventKind::NeedsApproval, format!("!{} is green and needs an approval", mr.iid));
        }
        if let Some((what, urgency)) = self.obstacle_for_people(observed, evidence, context.people) {
            self.wait_for_a_person(what, urgency);
            return false;
        }
        let Some((what, urgency)) = self.passing_obstacle(observed, evidence) else {
            return context.run.is_live();
        };
        self.wait(what, urgency);
        false
    }

    /// What only a person can clear away.
    fn obstacle_for_people(
        &self,
        observed: &Observation,
        evidence: &MergeEvidence,
        people: &People,
    ) -> Option<(String, Urgency)> {
        // A forge may call threads resolved wherever the project does not insist on that.
        let is_open = |notes: &[Note]| notes.iter().any(|note| note.resolvable && !note.resolved);
        let open_threads = observed.view.discussions.iter().filter(|thread| is_open(&thread.notes)).count();

        Some(if observed.view.mr.draft {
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
        } else if let Some(user) = self.watch.objector(observed, evidence, people) {
            let way_out = format!("an approver to comment `@{} override` on !{}", people.bot, observed.view.mr.iid);
            (format!("{}, who requested changes, to approve, or {way_out}", user.username), Urgency::BackingOff)
        } else if let Some(what) =
            self.watch.kept_off_train(observed, evidence, people).filter(|_| observed.view.car.is_none())
        {
            (what, Urgency::BackingOff)
        } else {
            return None;
        })
    }

    /// What goes away by itself, or at an operator's word.
    fn passing_obstacle(&self, observed: &Observation, evidence: &MergeEvidence) -> Option<(String, Urgency)> {
        let news_for_the_run =
            self.effects.iter().any(|effect| matches!(effect, Effect::Deliver(_) | Effect::Answer { .. }));
        Some(if evidence.paused {
            (Hold::Paused.waiting_for(), Urgency::Settled)
        } else if !evidence.run_idle || news_for_the_run {
            ("the run to finish what it is doing".into(), Urgency::BackingOff)
        } else if !observed.is_current() {
            (format!("{} to catch up with the last push", self.forge), Urgency::BackingOff)
        } else if !evidence.all_pushed {
            ("the run to push what is in its worktree".into(), Urgency::BackingOff)
        } else {
            return None;
        })
    }

    fn obstacle_on_the_forge(&self, observed: &Observation) -> Option<(String, Urgency)> {
        let MergeRequest { mergeability, merge_status, .. } = &observed.view.mr;
        Some(if *mergeability != Mergeability::Mergeable {
            (format!("{}, which says {merge_status}", self.forge), Urgency::BackingOff)
        } else if let Some(refusals) = self.refusals(&observed.view.mr.sha).filter(|it| it.is_recent(self.origin.now)) {
            (
                refusals.waiting_for(self.forge),
                if refusals.count < PAUSES.len() { Urgency::EveryPoll } else { Urgency::Settled },
            )
        } else {
            return None;
        })
    }

    fn refusals(&self, sha: &Sha) -> Option<&Refusals> {
        self.watch.refused.as_ref().filter(|refusals| refusals.sha == *sha)
    }

    /// Records that the forge did not merge what was permitted.
    pub fn refused(&mut self, permit: &MergePermit, reason: &str, people: &People) {
        self.stop_waiting();
        let refusals = self.count_refusal(&permit.sha, reason, people);
        self.wait(refusals, Urgency::EveryPoll);
    }

    /// Records that the forge wants the branch to take in its target first.
    pub fn behind(&mut self, permit: &MergePermit, reason: &str, people: &People) {
        self.ask_to_take_in_the_target(&permit.sha);
        self.refused(permit, reason, people);
    }

    /// Counts one, and gives what to wait for.
    pub(super) fn count_refusal(&mut self, sha: &Sha, reason: &str, people: &People) -> String {
        let (iid, count) = (self.watch.iid, self.refusals(sha).map_or(0, |refusals| refusals.count) + 1);
        if count == PAUSES.len() {
            let message = format!("{} refuses to merge !{iid}: {reason}", self.forge);
            self.tell(format!("refused/{sha}"), texts::merge_refused(iid, self.forge, reason, people), message);
        }
        let refusals = Refusals { sha: sha.clone(), count, last: self.origin.now, reason: reason.to_owned() };
        self.watch.refused.insert(refusals).waiting_for(self.forge)
    }
}

impl Refusals {
    fn waiting_for(&self, forge: &str) -> String {
        format!("{forge}, which refused to merge: {}", self.reason)
    }

    fn is_recent(&self, now: Timestamp) -> bool {
        (0..PAUSES[self.count.clamp(1, PAUSES.len()) - 1]).contains(&now.duration_since(self.last).as_secs())
    }
}
