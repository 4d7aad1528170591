//! Creating pipelines, and moving them on as their jobs end.

use std::sync::Arc;

use super::deferred::Deferred;
use super::ids::Table;
use super::records::Cause;
use super::{Target, World};
use crate::ci::config::{self, JobSpec, Variables};
use crate::ci::stages;
use crate::error::Outcome;
use crate::{Change, Job, Pipeline, Refusal, Status};

/// GitLab allows two levels of child pipelines.
const MAX_DEPTH: usize = 2;

/// A pipeline that exists: indices into the projects and into that project's pipelines.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PipelineAt {
    pub project: usize,
    pub index: usize,
}

impl World {
    pub fn pipeline(&self, at: PipelineAt) -> &Pipeline {
        &self.projects[at.project].pipelines[at.index]
    }

    pub fn pipeline_mut(&mut self, at: PipelineAt) -> &mut Pipeline {
        &mut self.projects[at.project].pipelines[at.index]
    }

    pub fn find_pipeline(&self, project: usize, pick: impl Fn(&Pipeline) -> bool) -> Option<PipelineAt> {
        self.projects[project].pipelines.iter().position(pick).map(|index| PipelineAt { project, index })
    }

    pub fn find_anywhere(&self, pick: impl Fn(&Pipeline) -> bool) -> Option<PipelineAt> {
        (0..self.projects.len()).find_map(|project| self.find_pipeline(project, &pick))
    }

    pub fn fire_schedule(&mut self, user: &str, project: usize, branch: &str) {
        let Some(sha) = self.projects[project].branches.get(branch).cloned() else { return };
        let cause = Cause::Branch { name: branch.into(), before: None, source: "schedule" };
        self.deferred.push_back(Deferred::CreatePipeline { project, user: user.into(), sha, cause });
    }

    /// The jobs that a pipeline would have, or why it cannot start. None if its commit has no CI file.
    pub fn plan_jobs(&self, project: usize, pipeline: &Pipeline) -> Option<Result<Vec<JobSpec>, Refusal>> {
        let file = self.projects[project].repo.file(&pipeline.sha, ".gitlab-ci.yml")?;
        Some(match config::jobs(&[file], &self.variables(project, pipeline, Variables::new())) {
            Ok(jobs) if !jobs.is_empty() && !self.users[&pipeline.user].verified => Err(Refusal::UserNotVerified),
            jobs => jobs.map_err(Refusal::Config),
        })
    }

    /// There is none if the commit has no CI file, or no job applies.
    pub fn create_pipeline(
        &mut self,
        user: &str,
        project: usize,
        sha: String,
        cause: Cause,
    ) -> Outcome<Option<PipelineAt>> {
        if !self.projects[project].settings.jobs_enabled {
            return Ok(None);
        }
        if self.is_github() {
            return self.start_workflows(user, project, sha, cause);
        }
        let base = Pipeline { user: user.into(), source_sha: sha.clone(), sha, source: "push", ..Pipeline::default() };
        let pipeline = match cause {
            Cause::Branch { name, before, source } => Pipeline { ref_name: name, before_sha: before, source, ..base },
            Cause::Tag(name) => Pipeline { ref_name: name, tag: true, ..base },
            Cause::Mr(target) => self.for_merge_request(target, base)?,
            Cause::Train { target: Target { iid, .. }, commit } => {
                let ref_name = format!("refs/merge-requests/{iid}/train");
                self.projects[project].repo.set_ref(&ref_name, Some(&commit))?;
                Pipeline { source: "merge_request_event", mr: Some(iid), ref_name, sha: commit, ..base }
            }
        };
        let repo = &self.projects[project].repo;
        let Some(jobs) = self.plan_jobs(project, &pipeline) else { return Ok(None) };
        let message = repo.log(&["-1", &pipeline.source_sha])?.pop().map(|commit| commit.message).unwrap_or_default();
        let skips = ["[skip ci]", "[ci skip]"].iter().any(|mark| message.to_lowercase().contains(mark));
        let pipeline = match jobs {
            Err(Refusal::Config(_)) if pipeline.mr.is_some() => return Ok(None),
            Ok(jobs) if jobs.is_empty() => return Ok(None),
            _ if skips => Pipeline { status: Status::Skipped, ..pipeline },
            jobs => self.with_jobs(pipeline, jobs),
        };
        let at = self.store_pipeline(project, pipeline);
        for target in self.open_mrs(project) {
            self.update_head_pipeline(target);
        }
        Ok(Some(at))
    }

    /// With merged results on, it runs on a merge commit that is on no branch, unless the branches conflict.
    fn for_merge_request(&self, target: Target, base: Pipeline) -> Outcome<Pipeline> {
        let (project, iid) = (&self.projects[target.project], target.iid);
        let ref_name = format!("refs/merge-requests/{iid}/head");
        let mut pipeline = Pipeline { source: "merge_request_event", mr: Some(iid), ref_name, ..base };
        if self.is_ee()
            && project.settings.merge_pipelines_enabled
            && let Some(tip) = project.branches.get(&self.mr(target).target_branch)
            && let Some(tree) = project.repo.merged_tree(tip, &pipeline.sha)?
        {
            let message = format!("Merge {} into {tip}", pipeline.sha);
            pipeline.sha =
                project.repo.commit_tree(&tree, &[tip, &pipeline.sha], &message, &self.signature(&pipeline.user))?;
            pipeline.ref_name = format!("refs/merge-requests/{iid}/merge");
            project.repo.set_ref(&pipeline.ref_name, Some(&pipeline.sha))?;
        }
        Ok(pipeline)
    }

    fn variables(&self, project: usize, pipeline: &Pipeline, inherited: Variables) -> Variables {
        let state = &self.projects[project];
        let mr = pipeline.mr.map(|iid| state.mr(iid));
        let branch = mr.map_or(&pipeline.ref_name, |mr| &mr.source_branch);
        let mut predefined = vec![
            ("CI", "true".to_owned()),
            ("GITLAB_CI", "true".into()),
            ("CI_COMMIT_SHA", pipeline.sha.clone()),
            ("CI_COMMIT_SHORT_SHA", pipeline.sha[..8].into()),
            ("CI_COMMIT_REF_NAME", branch.clone()),
            ("CI_DEFAULT_BRANCH", state.settings.default_branch.clone()),
            ("CI_PIPELINE_SOURCE", pipeline.source.into()),
            ("CI_PROJECT_ID", state.id.to_string()),
            ("CI_PROJECT_PATH", state.path.clone()),
        ];
        match mr {
            Some(mr) => predefined.extend([
                ("CI_MERGE_REQUEST_EVENT_TYPE", event_type(&pipeline.ref_name).into()),
                ("CI_MERGE_REQUEST_ID", mr.id.to_string()),
                ("CI_MERGE_REQUEST_IID", mr.iid.to_string()),
                ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", mr.source_branch.clone()),
                ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", mr.target_branch.clone()),
            ]),
            None if pipeline.tag => predefined.push(("CI_COMMIT_TAG", pipeline.ref_name.clone())),
            None => predefined.push(("CI_COMMIT_BRANCH", pipeline.ref_name.clone())),
        }
        let open = self.open_mrs(project).into_iter().filter(|target| self.mr(*target).source_branch == *branch);
        let open: Vec<_> = open.map(|target| self.reference(target, None)).collect();
        predefined.extend((!open.is_empty()).then(|| ("CI_OPEN_MERGE_REQUESTS", open.join(","))));
        let mut variables = inherited;
        variables.extend(predefined.into_iter().map(|(name, value)| (name.to_owned(), value)));
        variables
    }

    pub fn with_jobs(&mut self, pipeline: Pipeline, jobs: Result<Vec<JobSpec>, Refusal>) -> Pipeline {
        match jobs {
            Ok(specs) => {
                Pipeline { jobs: specs.into_iter().map(|spec| self.new_job(Arc::new(spec))).collect(), ..pipeline }
            }
            Err(refusal) => Pipeline { status: Status::Failed, refusal: Some(refusal), ..pipeline },
        }
    }

    pub fn new_job(&mut self, spec: Arc<JobSpec>) -> Job {
        let (name, stage, allow_failure) = (spec.name.clone(), spec.stage.clone(), spec.allow_failure);
        Job { id: self.new_id(Table::Job), name, stage, allow_failure, created_at: self.now(), spec, ..Job::default() }
    }

    pub fn store_pipeline(&mut self, project: usize, pipeline: Pipeline) -> PipelineAt {
        let (index, now, status) = (self.projects[project].pipelines.len(), self.now(), pipeline.status);
        let pipeline = Pipeline { id: self.new_id(Table::Run), iid: index as u64 + 1, created_at: now, ..pipeline };
        self.projects[project].pipelines.push(pipeline);
        let at = PipelineAt { project, index };
        self.set_status(at, status);
        self.advance(at);
        at
    }

    fn set_status(&mut self, at: PipelineAt, status: Status) {
        let now = self.now();
        let pipeline = self.pipeline_mut(at);
        (pipeline.status, pipeline.updated_at) = (status, now);
        pipeline.started_at = pipeline.started_at.or((status == Status::Running).then_some(now));
        pipeline.finished_at = status.is_finished().then_some(now);
        let Pipeline { id, ref_name, sha, source_sha, source, user, jobs, .. } = pipeline.clone();
        self.record(at.project, &user, Change::Pipeline { id, ref_name, sha, source_sha, source, status });
        self.notify_of_run(at);
        let counts = |job: &Job| job.status == Status::Failed && !job.allow_failure && !job.retried;
        if status == Status::Manual && jobs.iter().any(counts) {
            self.record(at.project, &user, Change::FailureHidden { id });
        }
    }

    fn parent_of(&self, at: PipelineAt) -> Option<PipelineAt> {
        let id = self.pipeline(at).id;
        self.find_anywhere(|other| other.jobs.iter().any(|job| job.downstream == Some(id)))
    }

    /// Releases the jobs whose turn has come, and passes a change of status on to the parent pipeline.
    pub fn advance(&mut self, at: PipelineAt) {
        if self.pipeline(at).jobs.is_empty() {
            return;
        }
        self.follow_children(at);
        stages::release(&mut self.pipeline_mut(at).jobs);
        let status = stages::overall(&self.pipeline(at).jobs);
        if status != self.pipeline(at).status {
            self.set_status(at, status);
            if let Some(parent) = self.parent_of(at) {
                self.advance(parent);
            }
            self.run_auto_merges(at.project);
            self.wake_trains(at.project);
        }
    }

    /// A trigger job with `strategy: depend` has the status of its child pipeline.
    fn follow_children(&mut self, at: PipelineAt) {
        for index in 0..self.pipeline(at).jobs.len() {
            let job = &self.pipeline(at).jobs[index];
            let child = job.downstream.filter(|_| job.spec.trigger.as_ref().is_some_and(|trigger| trigger.depend));
            let Some(child) = child.and_then(|id| self.find_anywhere(|it| it.id == id)) else { continue };
            let child = self.pipeline(child);
            let (status, finished_at) = (child.status, child.finished_at);
            let job = &mut self.pipeline_mut(at).jobs[index];
            (job.status, job.finished_at) = (if status.is_finished() { status } else { Status::Running }, finished_at);
            job.failure_reason = (status == Status::Failed).then(|| "unknown_failure".into());
        }
    }

    /// Starts the pipeline of a trigger job, and gives its id, or else the job's `failure_reason`.
    pub fn trigger_child(&mut self, at: PipelineAt, spec: &JobSpec) -> Result<u64, &'static str> {
        let Pipeline { id, user, .. } = self.pipeline(at).clone();
        let started = match spec.trigger.as_ref().and_then(|trigger| trigger.project.as_ref()) {
            Some(path) => self.start_elsewhere(&user, path)?,
            None => self.start_child(at, spec),
        };
        let downstream = self.pipeline(started.ok_or("downstream_pipeline_creation_failed")?).id;
        self.record(at.project, &user, Change::Triggered { id, downstream, allow_failure: spec.allow_failure });
        Ok(downstream)
    }

    fn start_elsewhere(&mut self, user: &str, path: &str) -> Result<Option<PipelineAt>, &'static str> {
        let project = self.project_by_path(path).filter(|project| self.sees_project(user, *project));
        let project = project.ok_or("downstream_bridge_project_not_found")?;
        let name = self.projects[project].settings.default_branch.clone();
        if !self.may_merge_into(user, project, &name) {
            return Err("insufficient_bridge_permissions");
        }
        let sha = self.projects[project].branches.get(&name).cloned();
        let cause = Cause::Branch { name, before: None, source: "pipeline" };
        Ok(sha.and_then(|sha| self.create_pipeline(user, project, sha, cause).ok()?))
    }

    fn start_child(&mut self, at: PipelineAt, spec: &JobSpec) -> Option<PipelineAt> {
        if std::iter::successors(self.parent_of(at), |at| self.parent_of(*at)).count() >= MAX_DEPTH {
            return None;
        }
        let Pipeline { sha, source_sha, ref_name, tag, mr, user, .. } = self.pipeline(at).clone();
        let child =
            Pipeline { sha, source_sha, ref_name, tag, mr, user, source: "parent_pipeline", ..Pipeline::default() };
        let repo = &self.projects[at.project].repo;
        let read =
            |path: &String| repo.file(&child.sha, path).ok_or_else(|| format!("Local file `{path}` does not exist!"));
        let files: Result<Vec<_>, _> = spec.trigger.as_ref()?.include.iter().map(read).collect();
        let jobs =
            files.and_then(|files| config::jobs(&files, &self.variables(at.project, &child, spec.variables.clone())));
        if jobs.as_ref().is_ok_and(Vec::is_empty) {
            return None;
        }
        let child = self.with_jobs(child, jobs.map_err(Refusal::Config));
        Some(self.store_pipeline(at.project, child))
    }
}

fn event_type(ref_name: &str) -> &'static str {
    match ref_name.rsplit('/').next() {
        Some("train") => "merge_train",
        Some("merge") => "merged_result",
        _ => "detached",
    }
}
