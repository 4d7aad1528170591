//! Opening merge requests, and keeping them in step with their branches.

use serde_json::json;

use super::{
    Target, World,
    changes::Changes,
    deferred::Deferred,
    records::{Cause, Check},
    text,
    timeline::Happening,
};
use crate::{
    Change, Commit, Kind, MergeRequest, Role, State, Version,
    error::{Failure, Outcome, require},
};

pub(crate) struct NewMr {
    pub source_branch: String,
    pub target_branch: String,
    pub squash: bool,
    pub remove_source_branch: bool,
    pub changes: Changes,
    /// The fork that has the source branch.
    pub fork: Option<usize>,
    /// GitHub's flag.
    pub draft: Option<bool>,
}

impl World {
    pub fn open_mrs(&self, project: usize) -> Vec<Target> {
        self.targets(project, Kind::MergeRequest).filter(|target| self.mr(*target).state == State::Opened).collect()
    }

    pub fn refuse_duplicate(&self, project: usize, source: &str, target: &str) -> Outcome<()> {
        require(source != target, || {
            Failure::message(422, json!(["You can't use same project/branch for source and target"]))
        })?;
        let same = |mr: &&MergeRequest| {
            mr.state == State::Opened && mr.fork.is_none() && mr.source_branch == source && mr.target_branch == target
        };
        self.projects[project].mrs.iter().find(same).map_or(Ok(()), |mr| {
            let message = format!("Another open merge request already exists for this source branch: !{}", mr.iid);
            Err(Failure::message(409, json!([message])))
        })
    }

    /// A copy of the project's branches in the user's own namespace.
    pub fn fork(&mut self, user: &str, project: usize) -> Outcome<usize> {
        let name = self.projects[project].path.rsplit('/').next().unwrap_or_default().to_owned();
        let fork = self.add_project(&format!("{user}/{name}"), &[])?;
        let (branches, visibility) =
            (self.projects[project].branches.clone(), self.projects[project].settings.visibility);
        for (branch, tip) in &branches {
            self.projects[fork].repo.copy_from(&self.projects[project].repo, tip)?;
            self.projects[fork].repo.set_ref(&format!("refs/heads/{branch}"), Some(tip))?;
        }
        // GitHub runs no workflow in a fork until its owner allows that.
        self.projects[fork].settings.jobs_enabled = !self.is_github();
        let copy = &mut self.projects[fork];
        (copy.branches, copy.settings.visibility, copy.forked_from) = (branches, visibility, Some(project));
        copy.members.insert(user.into(), Role::Owner);
        Ok(fork)
    }

    /// A missing source branch is no error: the merge request is made, and cannot be merged.
    pub fn open_mr(&mut self, user: &str, project: usize, new: NewMr) -> Outcome<Target> {
        let NewMr { source_branch, target_branch, squash, remove_source_branch, mut changes, fork, draft } = new;
        require(self.is_at_least(user, fork.unwrap_or(project), Role::Developer), Failure::forbidden)?;
        if fork.is_none() {
            self.refuse_duplicate(project, &source_branch, &target_branch)?;
        }
        let iid = self.next_number(project, Kind::MergeRequest);
        let (issuable, commands) = self.draft(user, iid, &mut changes)?;
        let sha = self.projects[fork.unwrap_or(project)].branches.get(&source_branch).cloned();
        let opened =
            Change::MrOpened { iid, source_branch: source_branch.clone(), target_branch: target_branch.clone(), sha };
        let mr = MergeRequest {
            issuable,
            source_branch,
            target_branch,
            squash,
            remove_source_branch,
            fork,
            draft,
            ..MergeRequest::default()
        };
        self.projects[project].mrs.push(mr);
        self.record(project, user, opened);

        let target = Target { project, kind: Kind::MergeRequest, iid };
        self.reload_diff(target)?;
        self.furnish(user, target, changes, &commands)?;
        self.deferred.push_back(Deferred::Prepare(target));
        self.queue_mr_pipeline(user, target);
        Ok(target)
    }

    pub fn queue_mr_pipeline(&mut self, user: &str, target: Target) {
        // On GitLab a fork's pipelines are its own.
        if let Some(sha) = self.mr(target).sha.clone().filter(|_| self.mr(target).fork.is_none() || self.is_github()) {
            self.deferred.push_back(Deferred::CreatePipeline {
                project: target.project,
                user: user.into(),
                sha,
                cause: Cause::Mr(target),
            });
        }
    }

    pub fn retarget(&mut self, user: &str, target: Target, branch: String) -> Outcome<()> {
        let mr = self.mr(target);
        if mr.target_branch == branch || mr.state == State::Merged {
            return Ok(());
        }
        self.refuse_duplicate(target.project, &mr.source_branch, &branch)?;
        let old = std::mem::replace(&mut self.mr_mut(target).target_branch, branch.clone());
        self.mark_updated(target);
        self.system_note(user, target, format!("changed target branch from `{old}` to `{branch}`"));
        self.log_event(user, target, Happening::BaseChanged { from: old, to: branch.clone() });
        self.record(target.project, user, Change::Retargeted { iid: target.iid, target_branch: branch });
        self.reload_diff(target)
    }

    /// Reads the source branch again, and stores a version if the diff is another one.
    pub fn reload_diff(&mut self, target: Target) -> Outcome<()> {
        self.mr_mut(target).check = Check::Unchecked;
        let (id, created_at) = (self.next_id(), self.now());
        let (project, mr) = (&self.projects[target.project], self.mr(target));
        let source = &self.projects[mr.fork.unwrap_or(target.project)];
        let Some(head_sha) = source.branches.get(&mr.source_branch).cloned() else { return Ok(()) };
        if mr.fork.is_some() {
            project.repo.copy_from(&source.repo, &head_sha)?;
        }
        let start_sha = project.branches.get(&mr.target_branch).unwrap_or(&head_sha).clone();
        if mr.versions.last().is_some_and(|last| last.head_sha == head_sha && last.start_sha == start_sha) {
            return Ok(());
        }
        let repo = &project.repo;
        let base_sha = repo.merge_base(&start_sha, &head_sha).unwrap_or_else(|| start_sha.clone());
        let folder = if self.is_github() { "pull" } else { "merge-requests" };
        repo.set_ref(&format!("refs/{folder}/{}/head", mr.iid), Some(&head_sha))?;
        let version = Version {
            id,
            patch_id: repo.patch_id(&base_sha, &head_sha)?,
            changed_files: repo.changed_files(&base_sha, &head_sha)?,
            commits: repo.log(&[&head_sha, "--not", &start_sha])?,
            files: if self.is_github() { repo.diff(&base_sha, &head_sha)? } else { Vec::new() },
            head_sha,
            base_sha,
            start_sha,
            created_at,
        };
        let mr = self.mr_mut(target);
        mr.sha = Some(version.head_sha.clone());
        mr.versions.push(version);
        self.update_head_pipeline(target);
        Ok(())
    }

    /// Until the head has a pipeline, the previous commit's stays.
    pub fn update_head_pipeline(&mut self, target: Target) {
        let mr = self.mr(target);
        let pipelines = self.projects[target.project].pipelines_of(mr);
        if let Some(id) = pipelines.iter().find(|pipeline| Some(&pipeline.source_sha) == mr.sha.as_ref()).map(|p| p.id)
        {
            self.mr_mut(target).head_pipeline = Some(id);
        }
    }

    /// What GitLab does in the background after a push to `branch`.
    pub fn refresh(&mut self, user: &str, project: usize, branch: &str, skip_ci: bool) -> Outcome<()> {
        self.wake_trains(project);
        let tip = self.projects[project].branches.get(branch).cloned();
        for target in self.projects[project].forked_from.map(|upstream| self.open_mrs(upstream)).unwrap_or_default() {
            let mr = self.mr(target);
            if mr.fork == Some(project) && mr.source_branch == branch && tip.is_some() && mr.sha != tip {
                self.follow_source(user, target)?;
                self.queue_mr_pipeline(user, target);
            }
        }
        for target in self.open_mrs(project) {
            let mr = self.mr(target);
            if mr.fork.is_some() && mr.target_branch != branch {
                continue;
            } else if mr.target_branch == branch {
                let has_commits = mr.versions.last().is_some_and(|version| !version.commits.is_empty());
                let repo = &self.projects[project].repo;
                match (mr.sha.clone(), &tip) {
                    (Some(sha), Some(tip)) if has_commits && repo.is_ancestor(&sha, tip) => {
                        self.mark_merged(user, target, sha, tip)
                    }
                    _ => self.mr_mut(target).check = Check::Unchecked,
                }
            } else if mr.source_branch == branch && tip.is_none() {
                self.set_state(user, target, State::Closed)?;
            } else if mr.source_branch == branch && mr.sha != tip {
                self.follow_source(user, target)?;
                if !skip_ci {
                    self.queue_mr_pipeline(user, target);
                }
            }
        }
        Ok(())
    }

    fn follow_source(&mut self, user: &str, target: Target) -> Outcome<()> {
        let old = self.mr(target).sha.clone();
        self.reload_diff(target)?;
        if self.is_github() {
            return self.follow_head(user, target, old);
        }
        self.finish_todos(user, target);
        let mr = self.mr_mut(target);
        (mr.auto_merge, mr.merge_error) = (None, None);
        let Some(Version { head_sha, base_sha, .. }) = mr.versions.last().cloned() else { return Ok(()) };
        let project = &self.projects[target.project];
        let added = project.repo.log(&[&head_sha, "--not", old.as_ref().unwrap_or(&base_sha)])?;
        if !added.is_empty() {
            self.system_note(user, target, added_commits_note(&added));
        }
        self.mark_outdated_threads(user, target, &head_sha);
        let mr = self.mr(target);
        if !mr.is_draft() && added.iter().any(makes_a_draft) {
            self.set_text(user, target, Some(format!("Draft: {}", mr.title)), None);
        }
        if self.is_ee() && self.projects[target.project].settings.reset_approvals_on_push {
            self.deferred.push_back(Deferred::ResetApprovals { target, user: user.into() });
        }
        Ok(())
    }

    pub fn request_rebase(&mut self, user: &str, target: Target, skip_ci: bool) -> Outcome<()> {
        let mr = self.mr(target);
        require(self.projects[target.project].branches.contains_key(&mr.source_branch), || {
            Failure::message(403, "403 Forbidden - Source branch does not exist")
        })?;
        require(self.may_push(user, target.project, &mr.source_branch), || {
            Failure::message(403, "403 Forbidden - Cannot push to source branch")
        })?;
        require(!mr.rebase_in_progress && mr.state == State::Opened, || {
            Failure::message(
                409,
                "Failed to enqueue the rebase operation, possibly due to a long-lived transaction. Try again later.",
            )
        })?;
        let mr = self.mr_mut(target);
        (mr.rebase_in_progress, mr.merge_error) = (true, None);
        self.deferred.push_back(Deferred::Rebase { target, user: user.into(), skip_ci });
        Ok(())
    }

    pub fn rebase(&mut self, user: &str, target: Target, skip_ci: bool) -> Outcome<()> {
        self.mr_mut(target).rebase_in_progress = false;
        let (project, mr) = (&self.projects[target.project], self.mr(target));
        let rebased = match (project.branches.get(&mr.source_branch), project.branches.get(&mr.target_branch)) {
            (Some(head), Some(onto)) => project.repo.rebase(head, onto, &self.signature(user))?,
            _ => None,
        };
        let Some(sha) = rebased else {
            let error = "Rebase failed: Rebase locally, resolve all conflicts, then push the branch.";
            self.mr_mut(target).merge_error = Some(error.into());
            return Ok(());
        };
        self.move_ref(user, target.project, &format!("refs/heads/{}", mr.source_branch), Some(&sha), skip_ci)
    }
}

fn makes_a_draft(commit: &Commit) -> bool {
    let title = commit.title();
    title.starts_with("fixup!") || title.starts_with("squash!") || text::without_draft(title) != title
}

fn added_commits_note(commits: &[Commit]) -> String {
    let item = |commit: &Commit| format!("<li>{} - {}</li>", &commit.sha[..8], text::escape_html(commit.title()));
    let items: String = commits.iter().rev().map(item).collect();
    format!("added {} commit{}\n\n<ul>{items}</ul>", commits.len(), if commits.len() == 1 { "" } else { "s" })
}
