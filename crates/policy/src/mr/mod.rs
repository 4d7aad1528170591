//! Watching a merge request, from its first review to the last pipeline after its merge.

mod approval;
mod failure;
mod merge;
mod objections;
mod pipelines;
mod post_merge;
mod recovery;
mod reviews;
mod train;

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use approval::approved_commits;
pub use failure::{ConfigChange, Failure, NotStarted};
use jiff::Timestamp;
pub use merge::{MergeEvidence, MergePermit};
pub use objections::objectors;
use pinard_types::{
    EventKind, RunId,
    gitlab::{Car, Discussion, MergeRequest, Note, Pipeline},
};
pub use pipelines::{Ci, MAX_FAILURES, is_of_a_push, is_of_the_train, latest_per_ref, tests_of_head, with_downstream};
pub use post_merge::{AfterMerge, after_merge, hidden_after_merge};
use serde::{Deserialize, Serialize};

use crate::{Effect, Ending, Lesson, Origin, People, Roles, Run, Urgency, read_comments::ReadComments};

/// What is remembered of a tracked merge request between polls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MrWatch {
    pub run: RunId,
    pub vigne: String,
    pub iid: u64,
    pub url: String,
    pub branch: String,
    pub target: String,
    pub stage: Stage,
    /// What stands between it and its next stage.
    pub waiting_for: Option<String>,
    /// The pipelines of its head, when it was last read while open.
    pub ci: Option<Ci>,
    /// Failed pipelines since the last green one.
    pub fail_count: u32,
    /// Comments that were kept from the agent.
    pub withheld: u64,
    /// Comments that were delivered or withheld. A set, since paging can show an older note after a newer one.
    handled_notes: BTreeSet<u64>,
    #[serde(default)]
    comments: ReadComments,
    /// The keys of the failures that were acted on.
    handled_failures: BTreeSet<String>,
    retried: Option<pipelines::Retry>,
    /// Approvals up to this note were given for another target.
    retargeted_at_note: u64,
    /// The head when it was last read.
    head: Option<String>,
    /// The head at each approval's note, where Pinard could tell. It stands in for GitLab's list of versions.
    approved_heads: BTreeMap<u64, Option<String>>,
    refused: Option<merge::Refusals>,
    /// By user: an approval that Pinard saw before it had a note or a time.
    #[serde(default)]
    undated_approvals: BTreeMap<u64, approval::Undated>,
    /// An approver's comment has overridden the requests for changes up to this note.
    #[serde(default)]
    overridden_at_note: u64,
    /// The head's pipelines that are known to start no others, which saves asking again.
    #[serde(default)]
    pub without_triggers: BTreeSet<u64>,
    /// The key of the last failure that is for a person to fix, and what they were told.
    #[serde(default)]
    left_to_people: Option<(String, String)>,
    /// Since when GitLab has not shown its pipelines.
    #[serde(default)]
    hidden_since: Option<Timestamp>,
    #[serde(default)]
    train: train::Train,
    /// By GitLab's clock.
    #[serde(default)]
    pub merged_at: Option<Timestamp>,
}

/// How far a merge request has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Open,
    /// Merged as `sha`; the pipelines on that commit are being followed.
    Merged {
        sha: String,
        seen_at: Timestamp,
    },
    /// Merged, with nothing more to follow.
    Done {
        success: bool,
    },
    Closed,
}

/// A merge request as GitLab shows it now.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub mr: MergeRequest,
    pub discussions: Vec<Discussion>,
    /// The roles of the authors of [`MrWatch::new_comments`], and of the [`objectors`].
    pub roles: Roles,
    /// The [`tests_of_head`], each with its status [`with_downstream`].
    pub pipelines: Vec<Pipeline>,
    /// Those of them that start no others.
    pub without_triggers: BTreeSet<u64>,
    /// GitLab's answer, if it would not show them.
    pub hidden: Option<String>,
    /// Its place on the merge train; read only if Pinard may have put it there.
    pub car: Option<Car>,
    /// Why the train's pipeline is red, if it has lost its place and that is so.
    pub train_failure: Option<Failure>,
    /// Why they are red, if they are.
    pub failure: Option<Failure>,
    /// The source branch's real tip; read only when something is about to depend on it.
    pub tip: Option<String>,
    /// Read only when auto-merge is on and the pipelines are green.
    pub evidence: Option<MergeEvidence>,
}

/// What else a decision depends on.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub run: &'a Run,
    pub people: &'a People,
    /// GitLab's host name, for reply commands.
    pub host: &'a str,
    pub auto_merge: bool,
    /// How long to wait for pipelines to appear after the merge; none to follow nothing.
    pub post_merge_grace: Option<Duration>,
    pub now: Timestamp,
}

/// What to do about a merge request.
#[derive(Debug)]
pub struct Decision {
    watch: MrWatch,
    effects: Vec<Effect>,
    origin: Origin,
    pub urgency: Urgency,
    /// Present when it is to be merged now.
    pub permit: Option<MergePermit>,
}

/// Decides about a merge request that was open at the last poll.
pub fn decide(watch: &MrWatch, seen: &Seen, context: Context) -> Decision {
    let mr = &seen.mr;
    let mut decision = Decision::new(watch, &mr.sha, context);
    decision.notice_approvals(seen);
    if mr.state == "opened" {
        decision.effects.push(Effect::DropStale { run: watch.run.clone(), head: seen.head().to_owned() });
        decision.notice_overrides(seen, context.people);
        decision.pass_on_reviews(seen, context);
        decision.judge_pipelines(seen, context);
        decision.notice_conflict(seen);
        decision.notice_recovery(seen, context.run);
        decision.consider_merging(seen, context);
    } else {
        decision.no_longer_open(mr, context);
    }
    decision
}

/// The decision for a merge request that was deleted.
pub fn vanished(watch: &MrWatch, context: Context) -> Decision {
    let mut decision = Decision::new(watch, "", context);
    decision.closed();
    decision
}

impl MrWatch {
    /// Begins to watch the merge request from `run`'s branch.
    pub fn new(run: &Run, iid: u64, url: String) -> Self {
        Self {
            run: run.id.clone(),
            vigne: run.vigne.clone(),
            iid,
            url,
            branch: run.branch.clone(),
            target: run.target.clone(),
            stage: Stage::Open,
            waiting_for: None,
            ci: None,
            fail_count: 0,
            withheld: 0,
            handled_notes: BTreeSet::new(),
            comments: ReadComments::default(),
            handled_failures: BTreeSet::new(),
            retried: None,
            retargeted_at_note: 0,
            head: run.published.clone(),
            approved_heads: BTreeMap::new(),
            refused: None,
            undated_approvals: BTreeMap::new(),
            overridden_at_note: 0,
            without_triggers: BTreeSet::new(),
            left_to_people: None,
            hidden_since: None,
            train: train::Train::default(),
            merged_at: None,
        }
    }

    /// Its state in GitLab's words.
    pub fn state(&self) -> &'static str {
        match self.stage {
            Stage::Open => "opened",
            Stage::Closed => "closed",
            Stage::Merged { .. } | Stage::Done { .. } => "merged",
        }
    }

    /// The head when it was last read.
    pub fn head(&self) -> Option<&str> {
        self.head.as_deref()
    }

    /// Whether more events can come from it.
    pub fn is_tracked(&self) -> bool {
        matches!(self.stage, Stage::Open | Stage::Merged { .. })
    }

    /// Whether it is neither merged nor closed.
    pub fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    /// Whether it has been merged.
    pub fn is_merged(&self) -> bool {
        matches!(self.stage, Stage::Merged { .. } | Stage::Done { .. })
    }

    /// How a run ends whose last process returns now.
    pub fn ending(&self) -> Ending {
        match self.stage {
            Stage::Done { success: true } | Stage::Merged { .. } => Ending::Merged,
            Stage::Done { success: false } => Ending::MergedButRed,
            Stage::Closed => Ending::MrClosed,
            Stage::Open => Ending::Finished,
        }
    }
}

impl Seen {
    /// Whether GitLab says that the branch must take in its target.
    pub fn has_conflict(&self) -> bool {
        match self.mr.detailed_merge_status.as_str() {
            "conflict" | "need_rebase" => true,
            // `has_conflicts` is stale during a check, and is also true of an empty or missing branch.
            "preparing" | "checking" | "unchecked" | "commits_status" => false,
            // Only one reason is shown, so another may hide the conflict.
            _ => self.mr.has_conflicts,
        }
    }

    fn head(&self) -> &str {
        self.tip.as_deref().unwrap_or(&self.mr.sha)
    }

    /// Whether the merge request has caught up with the last push.
    fn is_current(&self) -> bool {
        self.tip.as_ref() == Some(&self.mr.sha)
    }

    fn notes(&self) -> impl Iterator<Item = &Note> {
        self.discussions.iter().flat_map(|discussion| &discussion.notes)
    }

    fn last_note(&self) -> u64 {
        self.notes().map(|note| note.id).max().unwrap_or(0)
    }
}

impl Decision {
    fn new(watch: &MrWatch, sha: &str, context: Context) -> Self {
        let origin = Origin {
            scope: format!("{}!{}", watch.run, watch.iid),
            sha: (!sha.is_empty()).then(|| sha.to_owned()),
            ..context.run.origin(Some(watch), context.now)
        };
        let watch = MrWatch { waiting_for: None, ..watch.clone() };
        Self { watch, effects: vec![], origin, urgency: Urgency::Settled, permit: None }
    }

    /// What will be remembered.
    pub fn watch(&self) -> &MrWatch {
        &self.watch
    }

    /// Everything to commit.
    pub fn into_effects(self) -> Vec<Effect> {
        std::iter::once(Effect::WatchMr(self.watch.into())).chain(self.effects).collect()
    }

    /// The run's lessons that the merge request, whose head this is, has borne out.
    pub fn proven_lessons(&self, run: &Run, head: &str) -> Vec<Lesson> {
        run.proven_lessons(head, self.watch.ci, self.watch.is_merged())
    }

    /// Goes on from a merge request that is merged, closed, or locked for its merge.
    pub fn no_longer_open(&mut self, mr: &MergeRequest, context: Context) {
        self.watch.waiting_for = None;
        match mr.state.as_str() {
            "merged" => self.merged(mr, context),
            "closed" => self.closed(),
            _ => self.wait("the merge", Urgency::EveryPoll),
        }
    }

    /// Notes something to wait for. The first is the one that people are told.
    fn wait(&mut self, what: impl Into<String>, urgency: Urgency) {
        self.watch.waiting_for.get_or_insert(what.into());
        self.urgency = self.urgency.max(urgency);
    }

    fn log(&mut self, which: impl ToString, kind: EventKind, message: String) {
        self.effects.push(Effect::Log(self.origin.event(which, kind, message)));
    }

    fn deliver(&mut self, which: impl ToString, kind: EventKind, message: String) {
        self.effects.push(Effect::Deliver(self.origin.event(which, kind, message)));
    }

    /// Tells the owner, once for each value of `which`.
    fn tell(&mut self, which: String, note: String, message: String) {
        self.effects.extend(self.origin.note(&which, note));
        self.log(which, EventKind::Notification, message);
    }

    fn notice_conflict(&mut self, seen: &Seen) {
        if seen.has_conflict() {
            let MergeRequest { iid, sha, target_branch: target, .. } = &seen.mr;
            if seen.is_current() {
                self.deliver(
                    format!("{sha}/{target}"),
                    EventKind::MergeConflict,
                    format!("!{iid} must take in {target}"),
                );
            }
            self.wait(format!("the branch to take in {target}"), Urgency::BackingOff);
        } else if matches!(seen.mr.detailed_merge_status.as_str(), "preparing" | "checking" | "unchecked") {
            self.urgency = self.urgency.max(Urgency::BackingOff);
        }
    }

    fn closed(&mut self) {
        self.watch.stage = Stage::Closed;
        self.drop_events_about_the_branch();
        self.deliver("", EventKind::MrClosed, format!("!{} was closed without a merge", self.watch.iid));
    }

    fn drop_events_about_the_branch(&mut self) {
        self.effects.push(Effect::DropStale { run: self.watch.run.clone(), head: String::new() });
    }
}
