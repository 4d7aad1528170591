//! A merge request on a forge where an approval outlives every push, and what its reviewers really stand behind.

use std::collections::{BTreeMap, BTreeSet};

use pinard_forge::{
    Cause, Change, Discussion, Job, MergeRequest, Mergeability, MrState, MrView, Note, Pipeline, PipelineStatus,
    PipelineStatus::{Failed, Passed, Running},
    Review, ReviewVerdict,
};
use pinard_types::Sha;

use super::notes::{BOT, Counter, is_trusted};
use crate::{
    examples::{TOKEN, roles, user},
    mr::{Failure, Observation},
};

const MERGE_COMMIT: &str = "merged";

/// A pipeline with its one job.
pub struct Build {
    pub pipeline: Pipeline,
    pub job: u64,
    pub runner_broke: bool,
}

pub struct Forge {
    /// The merge request, its threads and the roles, as they are now.
    pub observed: Observation,
    pub counter: Counter,
    /// The branch's real tip, which the merge request shows only after a while.
    pub tip: Sha,
    /// The change that each commit makes. A rebase keeps it.
    changes: BTreeMap<Sha, u64>,
    /// The change that each approver saw; none once the target is another.
    approvals: BTreeMap<&'static str, Option<u64>>,
    /// Each person's last verdict, as the adapter gives it.
    reviews: BTreeMap<&'static str, Review>,
    /// The approvers whose notes have yet to be written.
    late_notes: Vec<&'static str>,
    /// The trusted people whose requests for changes stand.
    pub objectors: BTreeSet<&'static str>,
    builds: Vec<Build>,
}

impl Forge {
    pub fn new() -> Self {
        let (target_branch, mergeability) = ("main".into(), Mergeability::Mergeable);
        let mr = MergeRequest { iid: 3, target_branch, mergeability, author: user(BOT), ..MergeRequest::default() };
        let mut forge = Self {
            observed: Observation {
                view: MrView { mr, ..MrView::default() },
                roles: roles(),
                ..Observation::default()
            },
            counter: Counter::default(),
            tip: Sha::default(),
            changes: BTreeMap::new(),
            approvals: BTreeMap::new(),
            reviews: BTreeMap::new(),
            late_notes: vec![],
            objectors: BTreeSet::new(),
            builds: vec![],
        };
        forge.push(false);
        forge.show_tip();
        forge
    }

    pub fn push(&mut self, is_rebase: bool) {
        let id = self.counter.id();
        let change = if is_rebase { self.changes[&self.tip] } else { id };
        self.tip = format!("c{id}").into();
        self.changes.insert(self.tip.clone(), change);
    }

    pub fn catch_up(&mut self) {
        if self.observed.view.mr.sha != self.tip {
            self.show_tip();
            self.record("bob", Change::Pushed);
        }
    }

    /// A forced push back to an earlier commit adds none, and leaves no note.
    pub fn rewind(&mut self, which: usize) {
        self.tip = self.changes.keys().nth(which % self.changes.len()).unwrap().clone();
        self.show_tip();
    }

    pub fn retarget(&mut self) {
        let target = &mut self.observed.view.mr.target_branch;
        *target = if *target == "main" { "next" } else { "main" }.into();
        self.approvals.values_mut().for_each(|change| *change = None);
        self.reviews.values_mut().for_each(|review| review.commit = None);
        self.record("bob", Change::Retargeted);
    }

    pub fn approve(&mut self, by: &'static str) {
        self.approve_unnoted(by);
        self.write_late_notes();
    }

    pub fn approve_unnoted(&mut self, by: &'static str) {
        self.unapprove(by);
        let head = self.observed.view.mr.sha.clone();
        self.approvals.insert(by, Some(self.changes[&head]));
        self.review(by, ReviewVerdict::Approve, Some(head), 0);
        self.objectors.remove(by);
        self.late_notes.push(by);
    }

    /// The adapter cannot tell which commit that person's approval was for.
    pub fn lose_the_commit_of(&mut self, by: &'static str) {
        self.reviews.entry(by).and_modify(|review| review.commit = None);
    }

    pub fn write_late_notes(&mut self) {
        for by in std::mem::take(&mut self.late_notes) {
            let note = self.record(by, Change::Approved);
            if let Some(review) = self.reviews.get_mut(by).filter(|it| it.verdict == ReviewVerdict::Approve) {
                review.note = note;
            }
        }
    }

    /// It takes that person's approval back.
    pub fn request_changes(&mut self, by: &'static str) {
        self.approvals.remove(by);
        self.objectors.extend(is_trusted(by).then_some(by));
        let note = self.record(by, Change::ChangesRequested);
        self.review(by, ReviewVerdict::RequestChanges, None, note);
    }

    pub fn unapprove(&mut self, by: &str) {
        if self.approvals.remove(by).is_some() {
            self.reviews.remove(by);
            self.record(by, Change::Unapproved);
        }
    }

    pub fn reviews(&self, verdict: ReviewVerdict) -> Vec<Review> {
        self.reviews.values().filter(|review| review.verdict == verdict).cloned().collect()
    }

    pub fn makes_the_heads_change(&self, sha: &Sha) -> bool {
        self.changes[sha] == self.changes[&self.observed.view.mr.sha]
    }

    pub fn is_approved(&self) -> bool {
        self.approvals.iter().any(|(by, change)| ![BOT, TOKEN].contains(by) && *change == Some(self.changes[&self.tip]))
    }

    pub fn add(&mut self, note: Note) {
        let (id, is_plain) = (note.id.to_string(), !note.resolvable);
        self.observed.view.discussions.push(Discussion { id, is_plain, notes: vec![note], ..Discussion::default() });
    }

    pub fn notes(&mut self) -> impl Iterator<Item = &mut Note> {
        self.observed.view.discussions.iter_mut().flat_map(|thread| &mut thread.notes)
    }

    pub fn merge(&mut self, by: &str) {
        let mr = &mut self.observed.view.mr;
        (mr.state, mr.merge_user, mr.merged_as) = (MrState::Merged, Some(user(by)), Some(MERGE_COMMIT.into()));
    }

    /// The commit whose pipelines matter.
    pub fn head(&self) -> &Sha {
        self.observed.view.mr.merged_as.as_ref().unwrap_or(&self.observed.view.mr.sha)
    }

    /// A pipeline on one of two refs. A late one is for the oldest commit.
    pub fn build(&mut self, second_ref: bool, late: bool, status: PipelineStatus) {
        let sha = if late { self.changes.keys().next().unwrap() } else { self.head() }.to_owned();
        let git_ref = if second_ref { "v1" } else { "branch" }.into();
        let (id, created_at) = (self.counter.id(), Some(self.counter.now()));
        let pipeline = Pipeline { id, sha, git_ref, status, created_at, ..Pipeline::default() };
        self.builds.push(Build { pipeline, job: self.counter.id(), runner_broke: false });
    }

    pub fn finish(&mut self, status: PipelineStatus, runner_broke: bool) {
        if let Some(build) = self.builds.iter_mut().rfind(|build| build.pipeline.status == Running) {
            (build.pipeline.status, build.runner_broke) = (status, runner_broke);
        }
    }

    /// Retries that pipeline, or else the newest that failed. It keeps its id, and its job gets a new one.
    pub fn retry(&mut self, id: Option<u64>) {
        let is_it = |it: &Pipeline| it.status == Failed && id.is_none_or(|id| id == it.id);
        if let Some(build) = self.builds.iter_mut().rfind(|build| is_it(&build.pipeline)) {
            (build.pipeline.status, build.job) = (Running, self.counter.id());
        }
    }

    fn builds_of_head(&self) -> impl DoubleEndedIterator<Item = &Build> {
        self.builds.iter().filter(|build| build.pipeline.sha == *self.head())
    }

    pub fn newest_builds(&self) -> impl Iterator<Item = &Build> {
        ["branch", "v1"].into_iter().filter_map(|name| self.builds_of_head().rfind(|it| it.pipeline.git_ref == name))
    }

    pub fn any_is(&self, status: PipelineStatus) -> bool {
        self.newest_builds().any(|build| build.pipeline.status == status)
    }

    pub fn is_green(&self) -> bool {
        self.any_is(Passed) && self.newest_builds().all(|build| build.pipeline.status == Passed)
    }

    pub fn failed_builds(&self) -> impl Iterator<Item = &Build> {
        self.newest_builds().filter(|build| build.pipeline.status == Failed)
    }

    pub fn failed_jobs(&self) -> BTreeSet<u64> {
        self.failed_builds().map(|build| build.job).collect()
    }

    fn show_tip(&mut self) {
        self.observed.view.mr.sha.clone_from(&self.tip);
    }

    fn review(&mut self, by: &'static str, verdict: ReviewVerdict, commit: Option<Sha>, note: u64) {
        let given_at = Some(self.counter.now());
        self.reviews.insert(by, Review { author: user(by), verdict, commit, note, given_at, is_invited: false });
    }

    /// Gives the note's id.
    fn record(&mut self, by: &str, change: Change) -> u64 {
        let note = self.counter.record(by, change);
        let id = note.id;
        self.add(note);
        id
    }
}

/// Why those of `builds` that failed did so.
pub fn failure<'a>(builds: impl IntoIterator<Item = &'a Build>) -> Option<Failure> {
    let jobs = |build: &Build| {
        let cause = if build.runner_broke { Cause::Infrastructure } else { Cause::Code };
        (build.pipeline.clone(), vec![Job { id: build.job, cause, ..Job::default() }])
    };
    let jobs: Vec<_> = builds.into_iter().filter(|build| build.pipeline.status == Failed).map(jobs).collect();
    (!jobs.is_empty()).then_some(Failure { jobs, ..Failure::default() })
}
