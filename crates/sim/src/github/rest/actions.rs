//! The workflows, runs and jobs of GitHub Actions.

use serde_json::json;

use super::{Call, created, number, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::{logs, views};
use crate::world::{jobs::JobAt, pipelines::PipelineAt};
use crate::{ci::workflow, wire::Reply};

impl Call<'_> {
    pub fn actions_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        match (self.method, path) {
            ("GET", ["workflows"]) => {
                let tip = self.world.projects[project].resolve("HEAD");
                let files = tip.map(|tip| self.world.workflow_files(project, &tip)).transpose()?;
                self.counted_page("workflows", files.into_iter().flatten(), |(path, file)| {
                    views::workflow(self.world, project, &path, workflow::name(&file).as_ref().unwrap_or(&path))
                })
            }
            ("GET", ["runs"]) => {
                let runs = self.world.runs(project).rev().filter(|at| self.is_asked_for(*at));
                self.counted_page("workflow_runs", runs, |at| views::run(self.world, at))
            }
            (_, ["runs", id, rest @ ..]) => {
                let id = number(id)?;
                self.run_routes(
                    self.world.find_pipeline(project, |run| run.id == id).ok_or_else(Failure::absent)?,
                    rest,
                )
            }
            ("GET", ["jobs", id]) => ok(views::job(self.world, self.find_job(project, number(id)?)?)),
            ("GET", ["jobs", id, "logs"]) => {
                let job = self.world.job(self.find_job(project, number(id)?)?);
                require(!job.log.is_empty(), Failure::absent)?;
                Ok(Reply::empty(302).header("location", logs::address(self.world, job.id)))
            }
            _ => Err(Failure::absent()),
        }
    }

    /// The filter `status` takes a conclusion too.
    fn is_asked_for(&self, at: PipelineAt) -> bool {
        let (run, query) = (self.world.pipeline(at), &self.query);
        let states = [Some(views::progress(run.status)), views::run_conclusion(run)];
        query.admits("head_sha", run.head_sha())
            && query.admits("branch", views::head_branch(self.world, at))
            && query.admits("event", run.source)
            && query.admits("actor", &run.user)
            && query.admits("check_suite_id", &views::suite_of_run(run).to_string())
            && states.into_iter().flatten().any(|state| query.admits("status", state))
    }

    pub fn find_job(&self, project: usize, id: u64) -> Outcome<JobAt> {
        let mut jobs = self.world.runs(project).flat_map(|at| self.world.shown_jobs(at, true));
        jobs.find(|at| self.world.job(*at).id == id).ok_or_else(Failure::absent)
    }

    fn run_routes(&mut self, at: PipelineAt, path: &[&str]) -> Outcome<Reply> {
        require(self.method == "GET" || self.world.writes(self.user, at.project), || {
            Failure::message(403, "Must have admin rights to Repository.")
        })?;
        match (self.method, path) {
            ("GET", []) => ok(views::run(self.world, at)),
            ("GET", ["jobs"]) => {
                let all = self.query.option("filter", &["latest", "all"])? == "all";
                self.counted_page("jobs", self.world.shown_jobs(at, all), |job| views::job(self.world, job))
            }
            ("POST", [how @ ("rerun" | "rerun-failed-jobs")]) => {
                self.world.rerun(at, *how != "rerun")?;
                created(json!({}))
            }
            ("POST", ["cancel"]) => {
                require(!self.world.pipeline(at).status.is_finished(), || {
                    Failure::message(409, "Cannot cancel a workflow run that is completed.")
                })?;
                self.world.cancel_pipeline(at);
                Ok(Reply::json(202, &json!({})))
            }
            _ => Err(Failure::absent()),
        }
    }
}
