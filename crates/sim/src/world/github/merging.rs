//! Merging a pull request, at once or when its rules are met.

use crate::error::{Failure, Outcome, require};
use crate::world::{
    Target, World,
    records::{Check, MergeOptions},
    timeline::Happening,
};
use crate::{Change, MergeStrategy, Rule, State};

fn not_allowed(message: impl Into<String>) -> Failure {
    Failure::message(405, message.into())
}

impl World {
    /// The head is compared with the branch itself, which the pull request's record lags behind.
    pub(super) fn has_head(&self, target: Target, expected: Option<&str>) -> bool {
        let mr = self.mr(target);
        let tip = self.projects[mr.fork.unwrap_or(target.project)].branches.get(&mr.source_branch);
        tip == mr.sha.as_ref() && expected.is_none_or(|sha| mr.sha.as_deref() == Some(sha))
    }

    /// Gives the base's new tip. Checks and reviews count only as far as a rule asks for them.
    pub fn merge_pull(&mut self, user: &str, target: Target, options: &MergeOptions) -> Outcome<String> {
        require(self.writes(user, target.project), Failure::absent)?;
        require(self.mr(target).state == State::Opened, || not_allowed("Pull Request is not mergeable"))?;
        require(self.has_head(target, options.sha.as_deref()), || {
            Failure::message(409, "Head branch was modified. Review and try the merge again.")
        })?;
        self.check_pull(target)?;
        let (mr, rules) = (self.mr(target), self.rules_for(Some(user), target));
        require(!mr.is_draft(), || not_allowed("Pull Request is still a draft"))?;
        require(mr.car.is_none(), || not_allowed("Pull Request is in the merge queue"))?;
        require(matches!(mr.check, Check::UpToDate | Check::Behind), || not_allowed("Pull Request is not mergeable"))?;
        require(self.may_merge_into(user, target.project, &mr.target_branch), || {
            not_allowed("You're not authorized to push to this branch.")
        })?;
        self.check_strategy(target, options.strategy, &rules)?;
        let mut violations = self.violations(Some(user), target);
        if rules.iter().any(|rule| matches!(rule, Rule::MergeQueue(_))) {
            violations.push("Changes must be made through the merge queue".into());
        }
        require(violations.is_empty(), || {
            let is_classic = self.ruleset_rules(Some(user), target.project, &mr.target_branch).is_empty();
            let listed = format!("Repository rule violations found\n\n{}\n\n", violations.join("\n\n"));
            not_allowed(if is_classic { violations.join(" ") } else { listed })
        })?;

        let onto = self.projects[target.project].branches.get(&mr.target_branch).cloned().unwrap_or_default();
        let commit = self.merge_commit(user, target, &onto, options)?;
        let commit = commit.ok_or_else(|| not_allowed("This branch can't be rebased"))?;
        if self.queue_strategy(target).is_some() {
            self.record(target.project, user, Change::SkippedTrain { iid: target.iid });
        }
        self.land(user, target, &commit)?;
        Ok(commit)
    }

    fn check_strategy(&self, target: Target, strategy: MergeStrategy, rules: &[Rule]) -> Outcome<()> {
        let forbids = |rule: &Rule| match rule {
            Rule::PullRequest(rule) => !rule.allowed_merge_methods.contains(&strategy),
            Rule::RequiredLinearHistory => strategy == MergeStrategy::Merge,
            // GitHub cannot sign the commits that it rebases.
            Rule::RequiredSignatures => strategy == MergeStrategy::Rebase,
            _ => false,
        };
        let allowed = &self.projects[target.project].settings.github.merge_strategies;
        require(allowed.contains(&strategy) && !rules.iter().any(forbids), || {
            let what = match strategy {
                MergeStrategy::Merge => "Merge commits",
                MergeStrategy::Squash => "Squash merges",
                MergeStrategy::Rebase => "Rebase merges",
            };
            not_allowed(format!("{what} are not allowed on this repository."))
        })
    }

    /// The commit that merging onto `onto` gives, or `None` for a conflict. A rebase always makes new commits.
    pub(super) fn merge_commit(
        &self,
        user: &str,
        target: Target,
        onto: &String,
        options: &MergeOptions,
    ) -> Outcome<Option<String>> {
        let (repo, mr) = (&self.projects[target.project].repo, self.mr(target));
        let Some((head, version)) = mr.sha.as_ref().zip(mr.versions.last()) else { return Ok(None) };
        let (parents, author, title, body) = match options.strategy {
            MergeStrategy::Rebase => return repo.rebase_anew(head, onto, &self.signature(user)),
            MergeStrategy::Merge => {
                let owner = self.projects[mr.fork.unwrap_or(target.project)].owner();
                let title = format!("Merge pull request #{} from {owner}/{}", mr.iid, mr.source_branch);
                (vec![onto, head], user, title, mr.title.clone())
            }
            MergeStrategy::Squash => {
                let messages = version.commits.iter().rev().map(|commit| format!("* {}\n", commit.message.trim_end()));
                let title = format!("{} (#{})", mr.title, mr.iid);
                (vec![onto], mr.author.as_str(), title, messages.collect::<Vec<_>>().join("\n"))
            }
        };
        let (title, body) =
            (options.title.clone().unwrap_or(title), options.merge_commit_message.clone().unwrap_or(body));
        let commit =
            |tree: String| repo.commit_tree(&tree, &parents, &format!("{title}\n\n{body}"), &self.signature(author));
        repo.merged_tree(onto, head)?.map(commit).transpose()
    }

    pub(super) fn land(&mut self, user: &str, target: Target, commit: &str) -> Outcome<()> {
        let base = format!("refs/heads/{}", self.mr(target).target_branch);
        self.move_ref(user, target.project, &base, Some(commit), false)?;
        self.mark_merged(user, target, self.mr(target).sha.clone().unwrap_or_default(), commit);
        Ok(())
    }

    /// A merged pull request is a closed one too. Its `merge_commit_sha` is the base's tip, whatever the method.
    pub fn log_merge(&mut self, user: &str, target: Target, tip: &str) {
        if !self.is_github() {
            return;
        }
        let (now, deletes) = (self.now(), self.projects[target.project].settings.github.delete_branch_on_merge);
        let mr = self.mr_mut(target);
        (mr.merge_commit_sha, mr.remove_source_branch) = (Some(tip.into()), deletes && mr.fork.is_none());
        (mr.issuable.closed_at, mr.issuable.closed_by) = (Some(now), Some(user.into()));
        self.log_event(user, target, Happening::Merged(tip.into()));
        self.log_event(user, target, Happening::Closed { reason: None, by_pull: None });
    }

    /// It is refused where there is nothing to wait for.
    pub fn enable_auto_merge(&mut self, user: &str, target: Target, options: MergeOptions) -> Outcome<()> {
        let refuse = |message: &str| Failure::message(422, message);
        require(self.writes(user, target.project), || Failure::message(403, "User is not authorized for this action"))?;
        require(self.projects[target.project].settings.github.allow_auto_merge, || {
            refuse("Auto merge is not allowed for this repository")
        })?;
        require(self.has_head(target, options.sha.as_deref()), || refuse("Pull request Head sha didn't match"))?;
        require(self.mr(target).state == State::Opened, || refuse("Pull request is closed"))?;
        self.check_pull(target)?;
        let state = self.mergeable_state(target);
        require(state != "draft", || refuse("Pull request Pull request is a draft"))?;
        require(!["clean", "unstable"].contains(&state) || self.queue_strategy(target).is_some(), || {
            refuse(&format!("Pull request Pull request is in {state} status"))
        })?;
        self.mr_mut(target).auto_merge = Some((user.into(), MergeOptions { sha: None, ..options }));
        self.mark_updated(target);
        self.notify_of_item(user, target, "auto_merge_enabled");
        self.run_auto_merges(target.project);
        Ok(())
    }

    /// One that is refused goes on waiting.
    pub fn merge_waiting_pulls(&mut self, project: usize) {
        for target in self.open_mrs(project) {
            let Some((user, options)) = self.mr(target).auto_merge.clone() else { continue };
            if !self.violations(None, target).is_empty() {
                continue;
            }
            let outcome = match self.queue_strategy(target) {
                Some(_) => self.enqueue(&user, target, None),
                None => self.merge_pull(&user, target, &options).map(drop),
            };
            self.mr_mut(target).auto_merge.take_if(|_| outcome.is_ok());
        }
    }
}
