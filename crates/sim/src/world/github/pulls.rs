//! How a pull request follows its branches, and what its end sets off.

use crate::error::Outcome;
use crate::world::{Target, World, deferred::Deferred, records::Check, text, timeline::Happening};
use crate::{Kind, State, Verdict};

impl World {
    /// What follows once a pull request has a new head.
    pub fn follow_head(&mut self, user: &str, target: Target, before: Option<String>) -> Outcome<()> {
        if let Some((before, after)) = before.zip(self.mr(target).sha.clone())
            && !self.projects[target.project].repo.is_ancestor(&before, &after)
        {
            self.log_event(user, target, Happening::ForcePushed { before, after });
        }
        let keeps_auto_merge = self.writes(user, target.project);
        let mr = self.mr_mut(target);
        mr.last_pusher = Some(user.into());
        mr.auto_merge.take_if(|_| !keeps_auto_merge);
        self.mark_updated(target);
        self.notify_of_item(user, target, "synchronize");
        self.deferred.push_back(Deferred::ResetApprovals { target, user: user.into() });
        self.move_anchors(target)
    }

    pub fn dismiss_stale_reviews(&mut self, pusher: &str, target: Target) -> Outcome<()> {
        if !self.pull_request_rules(None, target).iter().any(|rule| rule.dismiss_stale_reviews_on_push) {
            return Ok(());
        }
        let mr = self.mr(target);
        let patch_at = |sha: &str| mr.versions.iter().rfind(|it| it.head_sha == sha).map(|it| &it.patch_id);
        let present = mr.sha.as_deref().and_then(patch_at);
        let stale = mr.reviews.iter().filter(|it| it.verdict == Verdict::Approved && patch_at(&it.commit) != present);
        let stale: Vec<_> = stale.map(|review| review.text.id).collect();
        stale.into_iter().try_for_each(|id| self.dismiss_review(pusher, target, id, None))
    }

    /// The commit of `refs/pull/N/merge`, which is on no branch. There is none while the branches conflict.
    pub fn test_merge(&mut self, target: Target) -> Outcome<Option<String>> {
        let (project, mr) = (&self.projects[target.project], self.mr(target));
        let Some((head, tip)) = mr.sha.as_ref().zip(project.branches.get(&mr.target_branch)) else { return Ok(None) };
        let message = format!("Merge {head} into {tip}");
        if let Some((_, commit)) = mr.test_merge.as_ref().filter(|(made_of, _)| *made_of == message) {
            return Ok(Some(commit.clone()));
        }
        let commit =
            |tree: String| project.repo.commit_tree(&tree, &[tip, head], &message, &self.signature(&mr.author));
        let commit = project.repo.merged_tree(tip, head)?.map(commit).transpose()?;
        project.repo.set_ref(&format!("refs/pull/{}/merge", target.iid), commit.as_deref())?;
        self.mr_mut(target).test_merge = commit.clone().map(|commit| (message, commit));
        Ok(commit)
    }

    pub fn check_pull(&mut self, target: Target) -> Outcome<()> {
        let merges = self.test_merge(target)?.is_some();
        let (project, mr) = (&self.projects[target.project], self.mr(target));
        self.mr_mut(target).check = match mr.sha.as_ref().zip(project.branches.get(&mr.target_branch)) {
            None => Check::Empty,
            Some(_) if !merges => Check::Conflict,
            Some((head, tip)) if project.repo.is_ancestor(tip, head) => Check::UpToDate,
            Some(_) => Check::Behind,
        };
        Ok(())
    }

    pub fn set_draft(&mut self, user: &str, target: Target, is_draft: bool) {
        if self.mr_mut(target).draft.replace(is_draft) != Some(is_draft) {
            self.log_event(
                user,
                target,
                if is_draft { Happening::ConvertedToDraft } else { Happening::ReadyForReview },
            );
            self.wake_trains(target.project);
        }
    }

    /// Follows a closing or a reopening.
    pub fn log_state(&mut self, user: &str, target: Target) {
        if !self.is_github() {
            return;
        }
        let is_open = self.item(target).state == State::Opened;
        let reason = (target.kind == Kind::Issue).then_some(if is_open { "reopened" } else { "completed" });
        self.item_mut(target).state_reason = reason;
        let event = if is_open { Happening::Reopened } else { Happening::Closed { reason, by_pull: None } };
        self.log_event(user, target, event);
        if target.kind == Kind::MergeRequest {
            self.mr_mut(target).auto_merge = None;
            self.wake_trains(target.project);
        }
    }

    pub fn close_issue(
        &mut self,
        user: &str,
        issue: Target,
        reason: &'static str,
        by_pull: Option<u64>,
    ) -> Outcome<()> {
        if self.item(issue).state == State::Opened {
            self.set_state(user, issue, State::Closed)?;
            let item = self.item_mut(issue);
            item.state_reason = Some(reason);
            if let Some(entry) = item.timeline.last_mut() {
                entry.what = Happening::Closed { reason: Some(reason), by_pull };
            }
        }
        Ok(())
    }

    /// The issues of its own repository that a text says it closes.
    pub fn issues_closed_by(&self, project: usize, body: &str) -> Vec<Target> {
        let is_here = |path: &Option<String>| path.as_ref().is_none_or(|it| self.project_by_path(it) == Some(project));
        let named = text::closed_on_github(body).into_iter().filter(|(path, _)| is_here(path));
        named.filter_map(|(_, number)| self.target(project, Kind::Issue, number)).collect()
    }

    /// The title closes nothing, unless it has become part of the merge's message.
    pub fn close_linked_issues(&mut self, user: &str, target: Target) -> Outcome<()> {
        let mr = self.mr(target);
        let merge = self.projects[target.project].repo.log(&["-1", mr.merged_sha().unwrap_or_default()])?;
        let commits = mr.versions.last().into_iter().flat_map(|version| &version.commits).chain(&merge);
        let texts = commits.map(|commit| &commit.message).chain([&mr.description]);
        let issues: Vec<_> = texts.flat_map(|body| self.issues_closed_by(target.project, body)).collect();
        issues.into_iter().try_for_each(|issue| self.close_issue(user, issue, "completed", Some(target.iid)))
    }
}
