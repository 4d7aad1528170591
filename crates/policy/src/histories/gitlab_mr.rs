//! A merge request on the forge CE, where an approval names no commit and outlives every push.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pinard_types::gitlab::{Approval, Approvals, Discussion, Job, MergeRequest, Note, Pipeline, Version};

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

pub struct GitLab {
    /// The merge request, its threads and the roles, as they are now.
    pub seen: Observation,
    pub counter: Counter,
    /// The branch's real tip, which the merge request shows only after a while.
    pub tip: String,
    /// Newest first; none on an old forge, which does not date its approvals either, and notes them at once.
    pub versions: Option<Vec<Version>>,
    /// The change that each commit makes. A rebase keeps it.
    changes: BTreeMap<String, u64>,
    /// The change that each approver saw; none once the target is another.
    approvals: BTreeMap<&'static str, Option<u64>>,
    approved_at: BTreeMap<&'static str, Timestamp>,
    /// The approvers whose notes have yet to be written.
    late_notes: Vec<&'static str>,
    /// The trusted people whose requests for changes stand.
    pub objectors: BTreeSet<&'static str>,
    builds: Vec<Build>,
    /// Those of the head test nothing about it.
    pub scheduled: Vec<Pipeline>,
}

impl GitLab {
    pub fn new(lists_versions: bool) -> Self {
        let (state, target_branch) = ("opened".into(), "main".into());
        let mr = MergeRequest { iid: 3, state, target_branch, author: user(BOT), ..MergeRequest::default() };
        let mut gitlab = Self {
            seen: Observation { mr, roles: roles(), ..Observation::default() },
            counter: Counter::default(),
            tip: String::new(),
            versions: lists_versions.then(Vec::new),
            changes: BTreeMap::new(),
            approvals: BTreeMap::new(),
            approved_at: BTreeMap::new(),
            late_notes: vec![],
            objectors: BTreeSet::new(),
            builds: vec![],
            scheduled: vec![],
        };
        gitlab.push(false);
        gitlab.show_tip();
        gitlab
    }

    pub fn push(&mut self, is_rebase: bool) {
        let id = self.counter.id();
        let change = if is_rebase { self.changes[&self.tip] } else { id };
        self.tip = format!("c{id}");
        self.changes.insert(self.tip.clone(), change);
    }

    pub fn catch_up(&mut self) {
        if self.seen.mr.sha != self.tip {
            self.show_tip();
            self.record("bob", "added 1 commit");
        }
    }

    /// A forced push back to an earlier commit adds none, so only the list of versions shows it.
    pub fn rewind(&mut self, which: usize) {
        self.tip = self.changes.keys().nth(which % self.changes.len()).unwrap().clone();
        if self.versions.is_some() { self.show_tip() } else { self.catch_up() }
    }

    pub fn retarget(&mut self) {
        let target = &mut self.seen.mr.target_branch;
        *target = if target == "main" { "next" } else { "main" }.into();
        self.approvals.values_mut().for_each(|change| *change = None);
        self.record("bob", "changed target branch from `a` to `b`");
        self.add_version();
    }

    pub fn approve(&mut self, by: &'static str) {
        self.approve_unnoted(by);
        self.write_late_notes();
    }

    pub fn approve_unnoted(&mut self, by: &'static str) {
        self.unapprove(by);
        self.approvals.insert(by, Some(self.changes[&self.seen.mr.sha]));
        self.approved_at.insert(by, self.counter.now());
        self.objectors.remove(by);
        self.late_notes.push(by);
    }

    pub fn write_late_notes(&mut self) {
        for by in std::mem::take(&mut self.late_notes) {
            self.record(by, "approved this merge request");
        }
    }

    /// It takes that person's approval back, with no note of that.
    pub fn request_changes(&mut self, by: &'static str) {
        self.approvals.remove(by);
        self.objectors.extend(is_trusted(by).then_some(by));
        self.record(by, "requested changes");
    }

    pub fn schedule(&mut self, status: &str) {
        let (id, sha, status) = (self.counter.id(), self.head().into(), status.into());
        let (git_ref, source) = ("branch".into(), "schedule".into());
        self.scheduled.push(Pipeline { id, sha, git_ref, source, status, ..Pipeline::default() });
    }

    pub fn unapprove(&mut self, by: &str) {
        if self.approvals.remove(by).is_some() {
            self.record(by, "unapproved this merge request");
        }
    }

    pub fn approvals(&self) -> Approvals {
        let approved_at = |by| self.approved_at.get(by).copied().filter(|_| self.versions.is_some());
        let approved_by =
            self.approvals.keys().map(|by| Approval { user: user(by), approved_at: approved_at(by) }).collect();
        Approvals { approved_by, approvals_left: None }
    }

    pub fn makes_the_heads_change(&self, sha: &str) -> bool {
        self.changes[sha] == self.changes[&self.seen.mr.sha]
    }

    pub fn is_approved(&self) -> bool {
        self.approvals.iter().any(|(by, change)| ![BOT, TOKEN].contains(by) && *change == Some(self.changes[&self.tip]))
    }

    pub fn add(&mut self, note: Note) {
        let (id, is_plain) = (note.id.to_string(), !note.resolvable);
        self.seen.discussions.push(Discussion { id, is_plain, notes: vec![note] });
    }

    pub fn notes(&mut self) -> impl Iterator<Item = &mut Note> {
        self.seen.discussions.iter_mut().flat_map(|thread| &mut thread.notes)
    }

    pub fn merge(&mut self, by: &str) {
        let mr = &mut self.seen.mr;
        (mr.state, mr.merge_user, mr.merge_commit_sha) = ("merged".into(), Some(user(by)), Some(MERGE_COMMIT.into()));
    }

    /// The commit whose pipelines matter.
    pub fn head(&self) -> &str {
        self.seen.mr.merge_commit_sha.as_ref().unwrap_or(&self.seen.mr.sha)
    }

    /// A pipeline on one of two refs. A late one is for the oldest commit.
    pub fn build(&mut self, second_ref: bool, late: bool, status: &str) {
        let sha = if late { self.changes.keys().next().unwrap() } else { self.head() }.to_owned();
        let git_ref = if second_ref { "v1" } else { "branch" }.into();
        let (id, created_at) = (self.counter.id(), Some(self.counter.now()));
        let pipeline = Pipeline { id, sha, git_ref, status: status.into(), created_at, ..Pipeline::default() };
        self.builds.push(Build { pipeline, job: self.counter.id(), runner_broke: false });
    }

    pub fn finish(&mut self, status: &str, runner_broke: bool) {
        if let Some(build) = self.builds.iter_mut().rfind(|build| build.pipeline.status == "running") {
            (build.pipeline.status, build.runner_broke) = (status.into(), runner_broke);
        }
    }

    /// Retries that pipeline, or else the newest that failed. It keeps its id, and its job gets a new one.
    pub fn retry(&mut self, id: Option<u64>) {
        let is_it = |it: &Pipeline| it.status == "failed" && id.is_none_or(|id| id == it.id);
        if let Some(build) = self.builds.iter_mut().rfind(|build| is_it(&build.pipeline)) {
            (build.pipeline.status, build.job) = ("running".into(), self.counter.id());
        }
    }

    pub fn builds_of_head(&self) -> impl DoubleEndedIterator<Item = &Build> {
        self.builds.iter().filter(|build| build.pipeline.sha == self.head())
    }

    pub fn newest_builds(&self) -> impl Iterator<Item = &Build> {
        ["branch", "v1"].into_iter().filter_map(|name| self.builds_of_head().rfind(|it| it.pipeline.git_ref == name))
    }

    pub fn any_is(&self, status: &str) -> bool {
        self.newest_builds().any(|build| build.pipeline.status == status)
    }

    pub fn is_green(&self) -> bool {
        self.any_is("success") && self.newest_builds().all(|build| build.pipeline.status == "success")
    }

    pub fn failed_builds(&self) -> impl Iterator<Item = &Build> {
        self.newest_builds().filter(|build| build.pipeline.status == "failed")
    }

    pub fn failed_jobs(&self) -> BTreeSet<u64> {
        self.failed_builds().map(|build| build.job).collect()
    }

    fn show_tip(&mut self) {
        self.seen.mr.sha.clone_from(&self.tip);
        self.add_version();
    }

    fn add_version(&mut self) {
        if let Some(versions) = &mut self.versions {
            versions.insert(0, Version { head_commit_sha: self.seen.mr.sha.clone(), created_at: self.counter.now() });
        }
    }

    fn record(&mut self, by: &str, body: &str) {
        let note = self.counter.record(by, body);
        self.add(note);
    }
}

/// Why those of `builds` that failed did so.
pub fn failure<'a>(builds: impl IntoIterator<Item = &'a Build>) -> Option<Failure> {
    let jobs = |build: &Build| {
        let failure_reason = if build.runner_broke { "runner_system_failure" } else { "script_failure" }.into();
        (build.pipeline.id, vec![Job { id: build.job, failure_reason, ..Job::default() }])
    };
    let jobs: Vec<_> = builds.into_iter().filter(|build| build.pipeline.status == "failed").map(jobs).collect();
    (!jobs.is_empty()).then_some(Failure { jobs, ..Failure::default() })
}
