//! Whether a merge request can be merged, and merging it.

use super::deferred::Deferred;
use super::records::Check;
use super::records::MergeOptions;
use super::{Target, World, text};
use crate::error::{Failure, Outcome, require};
use crate::{Change, Kind, MergeMethod, Pipeline, SquashOption, State, Status};

impl World {
    pub fn queue_check(&mut self, target: Target) {
        let mr = self.mr_mut(target);
        if mr.check == Check::Unchecked && mr.state == State::Opened {
            mr.check = Check::Checking;
            self.deferred.push_back(Deferred::Check(target));
        }
    }

    pub fn check_mergeability(&mut self, target: Target) -> Outcome<()> {
        if self.is_github() {
            return self.check_pull(target);
        }
        let (project, mr) = (&self.projects[target.project], self.mr(target));
        let head = mr.sha.as_ref().filter(|_| project.branches.contains_key(&mr.source_branch));
        let check = match (head, project.branches.get(&mr.target_branch)) {
            (Some(head), Some(tip)) if !project.repo.is_ancestor(head, tip) => {
                if project.repo.is_ancestor(tip, head) {
                    Check::UpToDate
                } else if project.repo.merged_tree(tip, head)?.is_some() {
                    Check::Behind
                } else {
                    Check::Conflict
                }
            }
            _ => Check::Empty,
        };
        self.mr_mut(target).check = check;
        Ok(())
    }

    /// `head_pipeline`, unless it is an earlier commit's.
    fn pipeline_of_head(&self, target: Target) -> Option<&Pipeline> {
        let mr = self.mr(target);
        self.projects[target.project].pipeline(mr.head_pipeline?).filter(|p| Some(&p.source_sha) == mr.sha.as_ref())
    }

    /// Always true while the project does not ask for resolved threads.
    pub fn blocking_discussions_resolved(&self, target: Target) -> bool {
        !self.projects[target.project].settings.only_allow_merge_if_all_discussions_are_resolved
            || !self.item(target).has_unresolved_thread()
    }

    pub fn detailed_merge_status(&self, target: Target) -> &'static str {
        let mr = self.mr(target);
        let resets =
            |task: &Deferred| matches!(task, Deferred::ResetApprovals { target: other, .. } if *other == target);
        match mr.check {
            _ if mr.state != State::Opened => "not_open",
            _ if mr.prepared_at.is_none() => "preparing",
            Check::Checking => "checking",
            Check::Unchecked => "unchecked",
            _ if self.deferred.iter().any(resets) => "approvals_syncing",
            _ => self.obstacle(target).unwrap_or("mergeable"),
        }
    }

    /// The first reason against a merge. CI comes last, and counts only where pipelines must succeed.
    pub fn obstacle(&self, target: Target) -> Option<&'static str> {
        let (mr, settings) = (self.mr(target), &self.projects[target.project].settings);
        let status = self.pipeline_of_head(target).map(|pipeline| pipeline.status);
        let ci_blocks = settings.only_allow_merge_if_pipeline_succeeds
            && status != Some(Status::Success)
            && !(status == Some(Status::Skipped) && settings.allow_merge_on_skipped_pipeline);
        let rebases = settings.automatic_rebase_enabled || self.has_trains(target.project);
        let checks = [
            ("not_open", mr.state != State::Opened),
            ("draft_status", mr.is_draft()),
            ("commits_status", mr.check == Check::Empty),
            ("discussions_not_resolved", !self.blocking_discussions_resolved(target)),
            ("requested_changes", self.is_ee() && !mr.requested_changes.is_empty()),
            ("not_approved", self.approvals_left(target) > 0),
            ("conflict", mr.check == Check::Conflict),
            ("need_rebase", self.lacks_linear_history(target) && !rebases),
            ("ci_still_running", ci_blocks && status.is_some_and(Status::is_active)),
            ("ci_must_pass", ci_blocks),
        ];
        checks.into_iter().find(|(_, blocks)| *blocks).map(|(reason, _)| reason)
    }

    fn lacks_linear_history(&self, target: Target) -> bool {
        self.mr(target).check == Check::Behind
            && self.projects[target.project].settings.merge_method != MergeMethod::MergeCommit
    }

    pub fn squash_on_merge(&self, target: Target) -> bool {
        match self.projects[target.project].settings.squash_option {
            SquashOption::Always => true,
            SquashOption::Never => false,
            SquashOption::DefaultOn | SquashOption::DefaultOff => self.mr(target).squash,
        }
    }

    pub fn check_sha(&self, target: Target, sha: Option<&str>) -> Outcome<()> {
        let head = self.mr(target).sha.as_deref().unwrap_or_default();
        require(sha.is_none_or(|sha| sha == head), || {
            Failure::message(409, format!("SHA does not match HEAD of source branch: {head}"))
        })
    }

    /// `sha` is compared with the merge request's head, which lags behind the branch just after a push.
    pub fn merge(&mut self, user: &str, target: Target, options: MergeOptions) -> Outcome<()> {
        require(options.sha.is_some() || !self.projects[target.project].settings.require_sha_for_merge, || {
            Failure::message(400, "400 Bad request - SHA must be provided when merging")
        })?;
        require(self.may_merge_into(user, target.project, &self.mr(target).target_branch), Failure::unauthorized)?;
        self.check_sha(target, options.sha.as_deref())?;
        if self.mr(target).state == State::Opened {
            self.check_mergeability(target)?;
        }
        let waits = options.auto_merge && self.pipeline_of_head(target).is_some_and(|p| p.status.is_active());
        let obstacle = self.obstacle(target).filter(|reason| !(waits && *reason == "ci_still_running"));
        require(obstacle.is_none(), || Failure::message(405, "405 Method Not Allowed"))?;
        if let Some(squash) = options.squash {
            self.mr_mut(target).squash = squash;
        }
        if waits {
            self.mr_mut(target).auto_merge = Some((user.into(), MergeOptions { auto_merge: false, ..options }));
            return Ok(());
        }
        if self.has_trains(target.project) {
            self.mr_mut(target).car = None;
            self.record(target.project, user, Change::SkippedTrain { iid: target.iid });
        }
        self.write_merge(user, target, &options).map_err(|failure| {
            self.mr_mut(target).merge_error = Some(failure.text());
            Failure::message(422, "Branch cannot be merged")
        })
    }

    pub fn write_merge(&mut self, user: &str, target: Target, options: &MergeOptions) -> Outcome<()> {
        let (project, mr) = (&self.projects[target.project], self.mr(target).clone());
        require(mr.squash || project.settings.squash_option != SquashOption::Always, || {
            Failure::message(422, "This project requires squashing commits when merge requests are accepted.")
        })?;
        if let Some(error) = &project.settings.merge_hook_error {
            return Err(Failure::message(422, format!("Something went wrong during merge pre-receive hook. {error}")));
        }
        let conflict = || Failure::message(422, "Merge failed: the branches conflict.");
        let (head, tip) = mr.sha.as_ref().zip(project.branches.get(&mr.target_branch)).ok_or_else(conflict)?;
        let (repo, signature) = (&project.repo, self.signature(user));
        let tree = repo.merged_tree(tip, head)?.ok_or_else(conflict)?;

        let squash_message = options.squash_commit_message.as_ref().unwrap_or(&mr.title);
        let squashed =
            self.squash_on_merge(target).then(|| repo.commit_tree(&tree, &[tip], squash_message, &signature));
        let squashed = squashed.transpose()?;
        // No field of the merge request names a commit that is rebased here.
        let rebased = (squashed.is_none() && self.lacks_linear_history(target))
            .then(|| repo.rebase(head, tip, &signature)?.ok_or_else(conflict))
            .transpose()?;
        let source = squashed.as_ref().or(rebased.as_ref()).unwrap_or(head);
        let message = options.merge_commit_message.clone().unwrap_or_else(|| {
            let (from, into, reference) = (&mr.source_branch, &mr.target_branch, self.reference(target, None));
            format!("Merge branch '{from}' into '{into}'\n\n{}\n\nSee merge request {reference}", mr.title)
        });
        let merged = (project.settings.merge_method != MergeMethod::FastForward)
            .then(|| repo.commit_tree(&tree, &[tip, source], &message, &signature))
            .transpose()?;
        let new_tip = merged.as_ref().unwrap_or(source).clone();

        self.move_ref(user, target.project, &format!("refs/heads/{}", mr.target_branch), Some(&new_tip), false)?;
        let stored = self.mr_mut(target);
        (stored.merge_commit_sha, stored.squash_commit_sha) = (merged, squashed);
        stored.remove_source_branch = options.remove_source_branch.unwrap_or(mr.remove_source_branch);
        self.mark_merged(user, target, head.clone(), &new_tip);
        Ok(())
    }

    pub fn mark_merged(&mut self, user: &str, target: Target, sha: String, tip: &str) {
        let now = self.now();
        let mr = self.mr_mut(target);
        mr.issuable.state = State::Merged;
        (mr.merged_by, mr.merged_at, mr.merge_error, mr.auto_merge) = (Some(user.into()), Some(now), None, None);
        let merged = Change::Merged { iid: target.iid, sha, target_branch: mr.target_branch.clone(), tip: tip.into() };
        self.mark_updated(target);
        self.record(target.project, user, merged);
        self.log_merge(user, target, tip);
        self.deferred.push_back(Deferred::AfterMerge { target, user: user.into() });
    }

    /// Closes the issues that the merge request names, and removes its branch unless that has moved on.
    pub fn after_merge(&mut self, user: &str, target: Target) -> Outcome<()> {
        let (project, mr) = (&self.projects[target.project], self.mr(target).clone());
        let removes = mr.remove_source_branch
            && project.branches.get(&mr.source_branch) == mr.sha.as_ref()
            && mr.source_branch != project.settings.default_branch
            && self.protections(target.project, &mr.source_branch).is_empty();
        let closes =
            project.settings.autoclose_referenced_issues && mr.target_branch == project.settings.default_branch;
        if closes && self.is_github() {
            self.close_linked_issues(user, target)?;
        } else if closes {
            let messages = mr.versions.last().into_iter().flat_map(|version| &version.commits).map(|c| &c.message);
            for iid in messages.chain([&mr.title, &mr.description]).flat_map(|body| text::closed_issues(body)) {
                if let Some(issue) = self.target(target.project, Kind::Issue, iid) {
                    self.set_state(user, issue, State::Closed)?;
                }
            }
        }
        if removes {
            self.move_ref(user, target.project, &format!("refs/heads/{}", mr.source_branch), None, false)?;
        }
        Ok(())
    }

    /// Merges what was set to merge once its pipeline passes.
    pub fn run_auto_merges(&mut self, project: usize) {
        if self.is_github() {
            return self.merge_waiting_pulls(project);
        }
        for target in self.open_mrs(project) {
            if self.pipeline_of_head(target).is_some_and(|pipeline| pipeline.status == Status::Success)
                && let Some((user, options)) = self.mr_mut(target).auto_merge.take()
                && let Err(failure) = self.merge(&user, target, options)
            {
                self.system_note(&user, target, format!("aborted the automatic merge because {}", failure.text()));
            }
        }
    }
}
