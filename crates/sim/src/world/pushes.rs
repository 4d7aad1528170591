//! Who may move a ref, and what follows when one moves.

use super::deferred::Deferred;
use super::records::Cause;
use super::{Tag, World};
use crate::error::{Failure, Outcome, require};
use crate::{Change, Role};

/// How a ref is moved. GitLab allows a little more through its own pages and its API.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    Git,
    Api,
}

fn declined(reason: impl Into<String>) -> Failure {
    Failure::message(403, reason.into())
}

/// A rule that is not a valid expression matches nothing.
fn follows(pattern: &str, text: &str) -> bool {
    regex::RegexBuilder::new(pattern).multi_line(true).build().is_ok_and(|pattern| pattern.is_match(text))
}

impl World {
    pub fn ref_value(&self, project: usize, name: &str) -> Option<String> {
        let project = &self.projects[project];
        match name.strip_prefix("refs/heads/") {
            Some(branch) => project.branches.get(branch).cloned(),
            None => Some(project.tags.get(name.strip_prefix("refs/tags/")?)?.target.clone()),
        }
    }

    pub fn check_may_write(&self, user: &str, project: usize) -> Outcome<()> {
        require(self.is_at_least(user, project, Role::Developer), || {
            declined("You are not allowed to push code to this project.")
        })?;
        require(!self.projects[project].settings.archived, || declined("You can't push code to an archived project."))
    }

    /// What GitLab's pre-receive hook checks. The objects are already in the repository.
    pub fn check_push(&self, user: &str, project: usize, name: &str, new: Option<&str>, via: Via) -> Outcome<()> {
        if self.is_github() {
            return self.check_github_push(user, project, name, new);
        }
        self.check_may_write(user, project)?;
        let (repo, settings) = (&self.projects[project].repo, &self.projects[project].settings);
        let Some(branch) = name.strip_prefix("refs/heads/") else {
            return require(name.starts_with("refs/tags/"), || declined("You cannot update a hidden ref."));
        };
        let (old, rules) = (self.ref_value(project, name), self.protections(project, branch));
        let Some(new) = new else {
            require(branch != settings.default_branch, || {
                declined("The default branch of a project cannot be deleted.")
            })?;
            require(rules.is_empty() || self.is_at_least(user, project, Role::Maintainer), || {
                declined(
                    "You are not allowed to delete protected branches from this project. Only a project maintainer or \
                     owner can delete a protected branch.",
                )
            })?;
            return require(rules.is_empty() || via == Via::Api, || {
                declined("You can only delete protected branches using the web interface.")
            });
        };
        if !rules.is_empty() {
            let forced = old.as_ref().is_some_and(|old| !repo.is_ancestor(old, new));
            require(!forced || rules.iter().any(|rule| rule.allow_force_push), || {
                declined("You are not allowed to force push code to a protected branch on this project.")
            })?;
            match (self.may_push(user, project, branch), &old) {
                (true, _) => {}
                (false, None) => self.check_creation(user, project, branch, new, via)?,
                (false, Some(_)) => {
                    return Err(declined("You are not allowed to push code to protected branches on this project."));
                }
            }
        }
        if let Some(pattern) = settings.branch_name_regex.as_ref().filter(|_| branch != settings.default_branch) {
            require(follows(pattern, branch), || {
                declined(format!("Branch name '{branch}' does not follow the pattern '{pattern}'"))
            })?;
        }
        if let Some(pattern) = &settings.commit_message_regex {
            let commits = repo.log(&[new, "--not", "--all"])?;
            require(commits.iter().all(|commit| follows(pattern, &commit.message)), || {
                declined(format!("Commit message does not follow the pattern '{pattern}'"))
            })?;
        }
        Ok(())
    }

    /// Who may only merge into a protected branch may create it through the API, from a commit that is protected.
    fn check_creation(&self, user: &str, project: usize, branch: &str, commit: &str, via: Via) -> Outcome<()> {
        require(self.may_merge_into(user, project, branch), || {
            declined("You are not allowed to create protected branches on this project.")
        })?;
        let state = &self.projects[project];
        let protects = |(name, tip): (&String, &String)| {
            !self.protections(project, name).is_empty() && state.repo.is_ancestor(commit, tip)
        };
        require(state.branches.iter().any(protects), || {
            declined("You can only use an existing protected branch ref as the basis of a new protected branch.")
        })?;
        require(via == Via::Api, || declined("You can only create protected branches using the web interface and API."))
    }

    pub fn push(&mut self, user: &str, project: usize, name: &str, new: Option<&str>) -> Outcome<()> {
        self.check_push(user, project, name, new, Via::Api)?;
        self.move_ref(user, project, name, new, false)
    }

    pub fn commit_files(
        &mut self,
        user: &str,
        project: usize,
        branch: &str,
        files: &[(String, String)],
        message: &str,
    ) -> Outcome<String> {
        let state = &self.projects[project];
        let parent = state.branches.get(branch).or(state.branches.get(&state.settings.default_branch));
        let sha = state.repo.commit_files(parent.map(String::as_str), files, message, &self.signature(user))?;
        self.push(user, project, &format!("refs/heads/{branch}"), Some(&sha))?;
        Ok(sha)
    }

    /// Moves a branch or a tag, unchecked. Merge requests and pipelines follow in the background.
    pub fn move_ref(
        &mut self,
        user: &str,
        project: usize,
        name: &str,
        new: Option<&str>,
        skip_ci: bool,
    ) -> Outcome<()> {
        let (old, created_at) = (self.ref_value(project, name), self.now());
        if old.as_deref() == new {
            return Ok(());
        }
        let state = &mut self.projects[project];
        let commit = new
            .map(|new| state.repo.commit_id(new).ok_or_else(|| declined("The ref does not name a commit.")))
            .transpose()?;
        state.repo.set_ref(name, new)?;
        state.pushed_at = created_at;
        let forced = old.as_ref().zip(new).is_some_and(|(old, new)| !state.repo.is_ancestor(old, new));
        let cause = if let Some(branch) = name.strip_prefix("refs/heads/") {
            match &commit {
                Some(commit) => state.branches.insert(branch.into(), commit.clone()),
                None => state.branches.remove(branch),
            };
            self.deferred.push_back(Deferred::Refresh { project, user: user.into(), branch: branch.into(), skip_ci });
            Cause::Branch { name: branch.into(), before: old.clone(), source: "push" }
        } else {
            let tag = name.trim_start_matches("refs/tags/");
            match new.zip(commit.clone()) {
                Some((target, commit)) => {
                    state.tags.insert(tag.into(), Tag { target: target.into(), commit, created_at })
                }
                None => state.tags.remove(tag),
            };
            Cause::Tag(tag.into())
        };
        self.record(project, user, Change::Pushed { ref_name: name.into(), old, new: new.map(str::to_owned), forced });
        if let Some(sha) = commit.filter(|_| !skip_ci) {
            self.deferred.push_back(Deferred::CreatePipeline { project, user: user.into(), sha, cause });
        }
        Ok(())
    }
}
