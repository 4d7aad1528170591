//! Merge trains: each car is tested on top of those before it, and the first is merged once it is green.

use super::deferred::Deferred;
use super::records::Cause;
use super::records::MergeOptions;
use super::{Target, World};
use crate::error::{Failure, Outcome, require};
use crate::{Car, Change, Kind, State, Status};

const REMOVED: &str = "removed this merge request from the merge train";

impl World {
    pub fn has_trains(&self, project: usize) -> bool {
        let settings = &self.projects[project].settings;
        self.is_ee() && settings.merge_pipelines_enabled && settings.merge_trains_enabled
    }

    /// The unmerged cars of all of a project's trains, in the order in which they joined.
    pub fn cars(&self, project: usize) -> Vec<(Target, Car)> {
        let unmerged = self.targets(project, Kind::MergeRequest).filter(|it| self.mr(*it).state != State::Merged);
        let mut cars: Vec<_> = unmerged.filter_map(|target| Some((target, self.mr(target).car.clone()?))).collect();
        cars.sort_by_key(|(_, car)| car.id);
        cars
    }

    pub fn join_train(&mut self, user: &str, target: Target, sha: Option<&str>, squash: Option<bool>) -> Outcome<()> {
        self.check_sha(target, sha)?;
        let branch = self.mr(target).target_branch.clone();
        require(self.may_merge_into(user, target.project, &branch), Failure::unauthorized)?;
        require(self.mr(target).car.is_none(), || Failure::message(409, "Merge request is already set to auto-merge"))?;
        self.check_mergeability(target)?;
        require(self.has_trains(target.project) && self.obstacle(target).is_none(), || {
            Failure::message(400, "400 Bad request - Failed to merge")
        })?;
        let ahead = self.cars(target.project).iter().filter(|(it, _)| self.mr(*it).target_branch == branch).count();
        let (id, mr) = (self.next_id(), self.mr_mut(target));
        let sha = mr.sha.clone().unwrap_or_default();
        mr.squash = squash.unwrap_or(mr.squash);
        mr.car = Some(Car { id, user: user.into(), pipeline: None, sha: sha.clone(), onto: None, commit: None });
        self.record(target.project, user, Change::JoinedTrain { iid: target.iid, sha });
        let note = match ahead {
            0 => "started a merge train".into(),
            _ => format!("added this merge request to the merge train at position {}", ahead + 1),
        };
        self.system_note(user, target, note);
        self.wake_trains(target.project);
        Ok(())
    }

    /// Takes it off the train, or ends its wait for a pipeline. Says whether there was anything to cancel.
    pub fn cancel_auto_merge(&mut self, user: &str, target: Target) -> Outcome<bool> {
        let mr = self.mr(target);
        let may = mr.author == user || self.may_merge_into(user, target.project, &mr.target_branch);
        require(may, Failure::unauthorized)?;
        if mr.car.is_some() && mr.state != State::Merged {
            self.remove_car(user, target, REMOVED.into());
            return Ok(true);
        }
        Ok(self.mr_mut(target).auto_merge.take().is_some())
    }

    fn remove_car(&mut self, user: &str, target: Target, note: String) {
        self.mr_mut(target).car = None;
        self.record(target.project, user, Change::LeftTrain { iid: target.iid });
        self.system_note(user, target, note);
        self.wake_trains(target.project);
    }

    pub fn wake_trains(&mut self, project: usize) {
        if !self.cars(project).is_empty() {
            self.deferred.push_back(Deferred::MoveTrains(project));
        }
    }

    pub fn move_trains(&mut self, project: usize) -> Outcome<()> {
        // By target branch: the commit of the last car so far.
        let mut ends = std::collections::HashMap::new();
        for (target, car) in self.cars(project) {
            let branch = self.mr(target).target_branch.clone();
            match self.move_car(target, &car, ends.get(&branch))? {
                Ok(Some(end)) => _ = ends.insert(branch, end),
                Ok(None) => {}
                Err(reason) => self.remove_car(&car.user, target, format!("{REMOVED} because {reason}.")),
            }
        }
        Ok(())
    }

    /// Gives the commit for the next car to build on, none once this one is merged, or the reason to drop it.
    ///
    /// Neither an open thread nor a comment stops a car.
    fn move_car(&mut self, at: Target, car: &Car, ahead: Option<&String>) -> Outcome<Result<Option<String>, String>> {
        let (state, mr) = (&self.projects[at.project], self.mr(at));
        let pipeline = car.pipeline.and_then(|id| state.pipeline(id));
        let obstacles = [
            ("project disabled merge trains", !self.has_trains(at.project)),
            ("the merge request is closed", mr.state != State::Opened),
            ("the merge request is marked as draft", mr.is_draft()),
            ("source branch was updated", mr.sha.as_ref() != Some(&car.sha)),
            (
                "the pipeline did not succeed",
                pipeline.is_some_and(|it| it.status.is_finished() && it.status != Status::Success),
            ),
        ];
        if let Some((reason, _)) = obstacles.iter().find(|(_, holds)| *holds) {
            return Ok(Err((*reason).into()));
        }
        let Some(onto) = ahead.or(state.branches.get(&mr.target_branch)).cloned() else {
            return Ok(Err("the previous ref does not exist".into()));
        };
        // The car ahead is merged as another commit with the same files, which outdates nothing.
        let is_fresh = |old: &String| state.repo.changed_files(old, &onto).is_ok_and(|files| files.is_empty());
        match pipeline.filter(|_| car.onto.as_ref().is_some_and(is_fresh)) {
            None => self.test_car(at, car, onto),
            Some(pipeline) if ahead.is_some() || pipeline.status != Status::Success => {
                Ok(Ok(Some(pipeline.sha.clone())))
            }
            Some(_) => {
                self.check_mergeability(at)?;
                let merged = match self.obstacle(at).filter(|reason| *reason != "discussions_not_resolved") {
                    Some(_) => Err(Failure::message(422, "Merge request is not mergeable")),
                    None => self.write_merge(&car.user, at, &MergeOptions::default()),
                };
                Ok(merged.map(|()| None).map_err(|failure| format!("failed to merge. {}", failure.text())))
            }
        }
    }

    fn test_car(&mut self, target: Target, car: &Car, onto: String) -> Outcome<Result<Option<String>, String>> {
        let repo = &self.projects[target.project].repo;
        let Some(tree) = repo.merged_tree(&onto, &car.sha)? else {
            return Ok(Err("the merge train pipeline could not be prepared".into()));
        };
        let message = format!("Merge {} into {onto}", car.sha);
        let commit = repo.commit_tree(&tree, &[&onto, &car.sha], &message, &self.signature(&car.user))?;
        let cause = Cause::Train { target, commit: commit.clone() };
        let Some(fresh) = self.create_pipeline(&car.user, target.project, car.sha.clone(), cause)? else {
            return Ok(Err("no stages / jobs for this pipeline".into()));
        };
        let pipeline = Some(self.pipeline(fresh).id);
        self.mr_mut(target).car = Some(Car { pipeline, onto: Some(onto), ..car.clone() });
        if let Some(outdated) = self.find_pipeline(target.project, |it| Some(it.id) == car.pipeline) {
            self.cancel_pipeline(outdated);
        }
        // One that could not start has no change of status to come.
        self.wake_trains(target.project);
        Ok(Ok(Some(commit)))
    }
}
