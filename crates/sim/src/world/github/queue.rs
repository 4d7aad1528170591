//! Merge queues, whose entries are the cars of the world's trains.

use std::collections::HashMap;

use super::QUEUE_BOT;
use crate::error::{Failure, Outcome, require};
use crate::world::{
    Target, World,
    records::{Cause, Check, MergeOptions},
    timeline::Happening,
};
use crate::{Car, Change, Rule, State, Status};

fn refused(message: &str) -> Failure {
    Failure::message(422, format!("Pull request {message}"))
}

impl World {
    /// The entries of the queue of a pull request's base, first to last.
    pub fn queue_of(&self, target: Target) -> Vec<Target> {
        let entries = self.cars(target.project).into_iter().map(|(entry, _)| entry);
        entries.filter(|entry| self.mr(*entry).target_branch == self.mr(target).target_branch).collect()
    }

    /// The branch that an entry's commit is tested on.
    pub(super) fn queue_branch(&self, target: Target) -> Option<String> {
        let mr = self.mr(target);
        Some(format!("gh-readonly-queue/{}/pr-{}-{}", mr.target_branch, mr.iid, mr.car.as_ref()?.onto.as_ref()?))
    }

    pub fn enqueue(&mut self, user: &str, target: Target, expected_head: Option<&str>) -> Outcome<()> {
        require(self.may_merge_into(user, target.project, &self.mr(target).target_branch), || {
            Failure::message(
                403,
                format!("{user} does not have the correct permissions to execute `EnqueuePullRequest`"),
            )
        })?;
        require(self.queue_strategy(target).is_some(), || refused("is not in a branch with a merge queue"))?;
        require(self.mr(target).state == State::Opened, || refused("is closed"))?;
        require(self.mr(target).car.is_none(), || refused("is already in the queue"))?;
        require(self.has_head(target, expected_head), || refused("expected head oid does not match"))?;
        require(!self.mr(target).is_draft(), || refused("is in draft"))?;
        self.check_pull(target)?;
        require(self.mr(target).check != Check::Conflict, || refused("has merge conflicts"))?;
        let violations = self.violations(None, target);
        require(violations.is_empty(), || refused(&violations.join(" ")))?;

        let (id, mr) = (self.next_id(), self.mr_mut(target));
        let sha = mr.sha.clone().unwrap_or_default();
        mr.car = Some(Car { id, user: user.into(), pipeline: None, sha: sha.clone(), onto: None, commit: None });
        self.record(target.project, user, Change::JoinedTrain { iid: target.iid, sha });
        self.log_event(user, target, Happening::Enqueued);
        self.wake_trains(target.project);
        Ok(())
    }

    pub fn dequeue(&mut self, user: &str, target: Target) -> Outcome<()> {
        require(self.writes(user, target.project), || {
            Failure::message(
                403,
                format!("{user} does not have the correct permissions to execute `DequeuePullRequest`"),
            )
        })?;
        require(self.queue_of(target).contains(&target), || refused("is not in the merge queue"))?;
        self.leave_queue(user, target, "manual")
    }

    fn leave_queue(&mut self, user: &str, target: Target, reason: &'static str) -> Outcome<()> {
        self.set_queue_branch(target, None)?;
        let commit = self.mr_mut(target).car.take().and_then(|car| car.commit);
        self.record(target.project, user, Change::LeftTrain { iid: target.iid });
        self.log_event(user, target, Happening::Dequeued { reason, commit });
        self.wake_trains(target.project);
        Ok(())
    }

    fn set_queue_branch(&self, target: Target, commit: Option<&str>) -> Outcome<()> {
        let repo = &self.projects[target.project].repo;
        self.queue_branch(target).map_or(Ok(()), |branch| repo.set_ref(&format!("refs/heads/{branch}"), commit))
    }

    pub fn move_queues(&mut self, project: usize) -> Outcome<()> {
        // By base: the commit of the last entry so far.
        let mut ends = HashMap::new();
        for (target, car) in self.cars(project) {
            let base = self.mr(target).target_branch.clone();
            match self.move_entry(target, car, ends.get(&base))? {
                Ok(Some(end)) => _ = ends.insert(base, end),
                Ok(None) => {}
                Err(reason) => self.leave_queue(QUEUE_BOT, target, reason)?,
            }
        }
        Ok(())
    }

    /// Gives the commit for the next entry to build on, none once this one is merged, or the reason to drop it.
    fn move_entry(
        &mut self,
        target: Target,
        car: Car,
        ahead: Option<&String>,
    ) -> Outcome<Result<Option<String>, &'static str>> {
        let mr = self.mr(target);
        let onto = ahead.or(self.projects[target.project].branches.get(&mr.target_branch)).cloned();
        let Some((strategy, onto)) = self.queue_strategy(target).zip(onto) else { return Ok(Err("queue_cleared")) };
        if mr.state != State::Opened || mr.is_draft() || !self.has_head(target, Some(&car.sha)) {
            return Ok(Err("manual"));
        }
        let commit = match car.commit.clone().filter(|_| car.onto.as_ref() == Some(&onto)) {
            Some(commit) => commit,
            None => {
                let options = MergeOptions { strategy, ..MergeOptions::default() };
                let Some(commit) = self.merge_commit(&car.user, target, &onto, &options)? else {
                    return Ok(Err("merge_conflict"));
                };
                self.set_queue_branch(target, None)?;
                self.mr_mut(target).car = Some(Car { onto: Some(onto), commit: Some(commit.clone()), ..car.clone() });
                self.set_queue_branch(target, Some(&commit))?;
                let cause = Cause::Train { target, commit: commit.clone() };
                self.create_pipeline(&car.user, target.project, car.sha.clone(), cause)?;
                commit
            }
        };

        // A queue waits only for required checks, so with none it merges whatever the others say.
        let contexts =
            |rule| if let Rule::RequiredStatusChecks { contexts, .. } = rule { contexts } else { Vec::new() };
        let required = self.rules_for(None, target).into_iter().flat_map(contexts);
        let statuses: Vec<_> = required.map(|context| self.check_status(target.project, &commit, &context)).collect();
        if statuses.contains(&Some(Status::Failed)) {
            return Ok(Err("failed_checks"));
        }
        if ahead.is_some() || statuses.iter().any(|status| *status != Some(Status::Success)) {
            return Ok(Ok(Some(commit)));
        }
        self.set_queue_branch(target, None)?;
        self.land(&car.user, target, &commit)?;
        self.log_event(QUEUE_BOT, target, Happening::Dequeued { reason: "merged", commit: Some(commit) });
        Ok(Ok(None))
    }
}
