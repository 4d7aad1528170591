//! Pipelines and jobs.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Call, Reply, created, number, ok, time, with};
use crate::error::{Failure, Outcome, require};
use crate::world::jobs::JobAt;
use crate::world::pipelines::PipelineAt;
use crate::world::records::Cause;
use crate::{Pipeline, Refusal, Role, Status};

const STATUSES: &[&str] = &[
    "created",
    "waiting_for_resource",
    "preparing",
    "waiting_for_callback",
    "pending",
    "running",
    "success",
    "failed",
    "canceling",
    "canceled",
    "skipped",
    "manual",
    "scheduled",
];

impl Call<'_> {
    pub fn ci_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        require(self.world.projects[project].settings.jobs_enabled, Failure::forbidden)?;
        match (self.method, path) {
            ("GET", ["pipelines"]) => self.list_pipelines(project),
            ("POST", ["pipeline"]) => self.run_pipeline(project),
            (_, ["pipelines", id, rest @ ..]) => {
                let id = number("pipeline_id", id)?;
                let at = self.world.find_pipeline(project, |pipeline| pipeline.id == id);
                self.pipeline_routes(at.ok_or_else(Failure::not_found)?, rest)
            }
            (_, ["jobs", id, rest @ ..]) => {
                let id = number("job_id", id)?;
                let pipeline =
                    self.world.find_pipeline(project, |pipeline| pipeline.jobs.iter().any(|job| job.id == id));
                let at =
                    pipeline.and_then(|pipeline| self.world.jobs_of(pipeline).find(|at| self.world.job(*at).id == id));
                self.job_routes(at.ok_or_else(Failure::not_found)?, rest)
            }
            _ => Err(Failure::no_route()),
        }
    }

    /// On a protected branch, only those who may merge or push there control pipelines.
    fn check_control(&self, project: usize, ref_name: &str) -> Outcome<()> {
        let allowed = self.world.is_at_least(self.user, project, Role::Developer)
            && self.world.may_merge_into(self.user, project, ref_name);
        require(self.method == "GET" || allowed, Failure::forbidden)
    }

    fn pipeline_routes(&mut self, at: PipelineAt, path: &[&str]) -> Outcome<Reply> {
        self.check_control(at.project, &self.world.pipeline(at).ref_name)?;
        match (self.method, path) {
            ("GET", []) => {}
            ("GET", [list @ ("jobs" | "bridges")]) => return self.list_jobs(at, *list == "bridges"),
            ("POST", ["retry"]) => self.world.retry_pipeline(at),
            ("POST", ["cancel"]) => self.world.cancel_pipeline(at),
            _ => return Err(Failure::no_route()),
        }
        let json = self.full_pipeline_json(at.project, self.world.pipeline(at));
        if path == ["retry"] { created(json) } else { ok(json) }
    }

    fn job_routes(&mut self, at: JobAt, path: &[&str]) -> Outcome<Reply> {
        self.check_control(at.pipeline.project, &self.world.pipeline(at.pipeline).ref_name)?;
        let job = self.world.job(at);
        require(self.method != "GET" || job.spec.trigger.is_none(), Failure::not_found)?;
        require(job.external.is_none(), Failure::not_found)?;
        match (self.method, path) {
            ("GET", []) => ok(self.job_json(at)),
            ("GET", ["trace"]) => Ok(Reply::text(200, job.log.to_vec())),
            ("POST", ["retry"]) => {
                let fresh = self.world.retry_job(at)?;
                created(self.job_json(fresh))
            }
            ("POST", ["play"]) => {
                self.world.play_job(at)?;
                ok(self.job_json(at))
            }
            _ => Err(Failure::no_route()),
        }
    }

    fn run_pipeline(&mut self, project: usize) -> Outcome<Reply> {
        let name = self.params.required("ref")?;
        self.check_control(project, &name)?;
        let sha = self.world.projects[project].branches.get(&name).cloned();
        let sha = sha.ok_or_else(|| Failure::invalid("base", "Reference not found"))?;
        let at =
            self.world.create_pipeline(self.user, project, sha, Cause::Branch { name, before: None, source: "api" })?;
        let at = at.ok_or_else(|| Failure::invalid("base", "The resulting pipeline would have been empty."))?;
        created(self.full_pipeline_json(project, self.world.pipeline(at)))
    }

    /// A dry run goes through the checks that a real pipeline of this user's would, and stores nothing.
    pub fn lint(&self, project: usize) -> Outcome<Reply> {
        let state = &self.world.projects[project];
        let default = || state.settings.default_branch.clone();
        let sha = state.resolve(&self.params.text("content_ref")?.unwrap_or_else(default));
        let sha = sha.ok_or_else(|| Failure::missing("Commit"))?;
        let (ref_name, dry_run) =
            (self.params.text("dry_run_ref")?.unwrap_or_else(default), self.params.is_set("dry_run")?);
        let may_run = self.world.may_merge_into(self.user, project, &ref_name);
        let pipeline = Pipeline { sha, ref_name, user: self.user.into(), source: "push", ..Pipeline::default() };
        let error = match self.world.plan_jobs(project, &pipeline) {
            _ if dry_run && !state.settings.jobs_enabled => Some("Pipelines are disabled!".into()),
            _ if dry_run && !may_run => {
                Some(format!("You do not have sufficient permission to run a pipeline on '{}'.", pipeline.ref_name))
            }
            None => Some("Please provide content of .gitlab-ci.yml".into()),
            Some(Err(refusal)) if dry_run || matches!(refusal, Refusal::Config(_)) => Some(refusal.message().into()),
            Some(Ok(jobs)) if dry_run && jobs.is_empty() => {
                Some("The resulting pipeline would have been empty.".into())
            }
            Some(_) => None,
        };
        ok(json!({ "valid": error.is_none(), "errors": Vec::<String>::from_iter(error), "warnings": [] }))
    }

    fn list_pipelines(&self, project: usize) -> Outcome<Reply> {
        let params = &self.params;
        let (sha, ref_name, source) = (params.text("sha")?, params.text("ref")?, params.text("source")?);
        let (status, updated_after) = (params.choice("status", STATUSES)?, params.time("updated_after")?);
        let scope = params.choice("scope", &["running", "pending", "finished", "branches", "tags"])?;
        let state = &self.world.projects[project];
        let mut refs_seen = HashSet::new();
        let mut rows: Vec<_> = state.pipelines.iter().rev().collect();
        rows.retain(|pipeline| {
            source.as_ref().map_or(pipeline.source != "parent_pipeline", |source| source == pipeline.source)
        });
        rows.retain(|pipeline| match scope {
            Some("finished") => pipeline.status.is_finished() && pipeline.status != Status::Skipped,
            Some("branches") => state.branches.contains_key(&pipeline.ref_name) && refs_seen.insert(&pipeline.ref_name),
            Some("tags") => state.tags.contains_key(&pipeline.ref_name) && refs_seen.insert(&pipeline.ref_name),
            Some(status) => pipeline.status.to_string() == status,
            None => true,
        });
        rows.retain(|pipeline| {
            sha.as_ref().is_none_or(|sha| *sha == pipeline.sha)
                && ref_name.as_ref().is_none_or(|name| *name == pipeline.ref_name)
                && status.is_none_or(|status| status == pipeline.status.to_string())
                && updated_after.is_none_or(|after| pipeline.updated_at >= after)
        });
        rows.reverse();
        match params.option("order_by", &["id", "status", "ref", "updated_at", "user_id"])? {
            "status" => rows.sort_by_key(|pipeline| pipeline.status.to_string()),
            "ref" => rows.sort_by_key(|pipeline| &pipeline.ref_name),
            "updated_at" => rows.sort_by_key(|pipeline| pipeline.updated_at),
            "user_id" => rows.sort_by_key(|pipeline| self.world.users[&pipeline.user].id),
            _ => {}
        }
        if params.option("sort", &["desc", "asc"])? == "desc" {
            rows.reverse();
        }
        self.page(rows, |pipeline| self.pipeline_json(project, pipeline))
    }

    fn list_jobs(&self, pipeline: PipelineAt, bridges: bool) -> Outcome<Reply> {
        let (scope, with_retried) = (self.params.list("scope")?, self.params.is_set("include_retried")?);
        require(scope.iter().flatten().all(|status| STATUSES.contains(&status.as_str())), || {
            Failure::parameter("scope", "does not have a valid value")
        })?;
        let is_listed = |at: &JobAt| {
            let job = self.world.job(*at);
            job.spec.trigger.is_some() == bridges
                && job.external.is_none()
                && (with_retried || !job.retried)
                && scope.as_ref().is_none_or(|scope| scope.contains(&job.status.to_string()))
        };
        self.page(self.world.jobs_of(pipeline).rev().filter(is_listed), |at| self.job_json(at))
    }

    /// The fields that lists have.
    pub fn pipeline_json(&self, project: usize, pipeline: &Pipeline) -> Value {
        json!({
            "id": pipeline.id, "iid": pipeline.iid, "project_id": self.world.projects[project].id, "sha": pipeline.sha,
            "ref": pipeline.ref_name, "status": pipeline.status, "source": pipeline.source,
            "created_at": time(pipeline.created_at), "updated_at": time(pipeline.updated_at),
            "web_url": format!("{}/-/pipelines/{}", self.world.project_url(project), pipeline.id),
        })
    }

    pub fn full_pipeline_json(&self, project: usize, pipeline: &Pipeline) -> Value {
        let label = if pipeline.status == Status::Success { "passed".into() } else { pipeline.status.to_string() };
        let more = json!({
            "tag": pipeline.tag, "before_sha": pipeline.before_sha.clone().unwrap_or_else(|| "0".repeat(40)),
            "yaml_errors": null, "user": self.user_json(&pipeline.user),
            "started_at": time(pipeline.started_at), "finished_at": time(pipeline.finished_at),
            "duration": pipeline.started_at.zip(pipeline.finished_at).map(|(start, end)| end.duration_since(start).as_secs()),
            "detailed_status": { "text": label, "label": label, "group": pipeline.status },
        });
        with(self.pipeline_json(project, pipeline), more)
    }

    fn job_json(&self, at: JobAt) -> Value {
        let (job, pipeline, project) = (self.world.job(at), self.world.pipeline(at.pipeline), at.pipeline.project);
        let mut json = json!({
            "id": job.id, "name": job.name, "stage": job.stage, "status": job.status,
            "allow_failure": job.allow_failure,
            "ref": pipeline.ref_name, "tag": pipeline.tag, "pipeline": self.pipeline_json(project, pipeline),
            "created_at": time(job.created_at), "started_at": time(job.started_at),
            "finished_at": time(job.finished_at),
            "web_url": format!("{}/-/jobs/{}", self.world.project_url(project), job.id),
        });
        if job.status == Status::Failed {
            json["failure_reason"] = json!(job.failure_reason);
        }
        if job.spec.trigger.is_some() {
            let child = job.downstream.and_then(|id| self.world.find_anywhere(|it| it.id == id));
            json["downstream_pipeline"] =
                json!(child.map(|at| self.pipeline_json(at.project, self.world.pipeline(at))));
        }
        json
    }
}
