//! Handing jobs to the runner, and retrying, playing and cancelling them.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::World;
use super::pipelines::PipelineAt;
use crate::ci::runner::{JobRun, Report};
use crate::error::{Failure, Outcome, require};
use crate::{Job, Status, Work};

const CONCURRENT_JOBS: usize = 4;

/// A job that exists.
#[derive(Debug, Clone, Copy)]
pub(crate) struct JobAt {
    pub pipeline: PipelineAt,
    pub index: usize,
}

impl World {
    pub fn job(&self, at: JobAt) -> &Job {
        &self.pipeline(at.pipeline).jobs[at.index]
    }

    fn job_mut(&mut self, at: JobAt) -> &mut Job {
        &mut self.pipeline_mut(at.pipeline).jobs[at.index]
    }

    pub fn jobs_of(&self, pipeline: PipelineAt) -> impl DoubleEndedIterator<Item = JobAt> + use<> {
        (0..self.pipeline(pipeline).jobs.len()).map(move |index| JobAt { pipeline, index })
    }

    pub fn next_job(&self) -> Option<JobAt> {
        if self.held.contains(&Work::Jobs) || self.running_jobs.len() >= CONCURRENT_JOBS {
            return None;
        }
        let pipelines = |project: usize| {
            (0..self.projects[project].pipelines.len()).map(move |index| PipelineAt { project, index })
        };
        let active = (0..self.projects.len()).flat_map(pipelines).filter(|at| self.pipeline(*at).status.is_active());
        active
            .flat_map(|at| self.jobs_of(at))
            .find(|at| self.job(*at).status == Status::Pending && self.job(*at).external.is_none())
    }

    /// Starts the next pending job. A trigger job needs no runner, and gives no assignment.
    pub fn start_job(&mut self, cancel: CancellationToken) -> Option<(JobAt, JobRun)> {
        let (at, now) = (self.next_job()?, self.now());
        let job = self.job_mut(at);
        (job.status, job.started_at) = (Status::Running, Some(now));
        let (id, spec) = (job.id, job.spec.clone());
        if spec.trigger.is_some() {
            let child = self.trigger_child(at.pipeline, &spec);
            self.job_mut(at).downstream = child.ok();
            let failure_reason = child.err().map(Into::into);
            self.finish_job(at, Report { log: Vec::new(), failure_reason });
            return None;
        }
        self.advance(at.pipeline);
        self.notify_of_job(at, "created");
        self.running_jobs.insert(id, cancel.clone());
        let forced_failure = self.job_failures.pop_front();
        let pipeline = self.pipeline(at.pipeline);
        let assignment = JobRun {
            id,
            spec,
            pipeline_id: pipeline.id,
            sha: pipeline.sha.clone(),
            ref_name: pipeline.ref_name.clone(),
            repo: self.projects[at.pipeline.project].repo.clone(),
            options: self.options.clone(),
            forced_failure,
            cancel,
        };
        Some((at, assignment))
    }

    pub fn finish_job(&mut self, at: JobAt, report: Report) {
        let (id, now) = (self.job(at).id, self.now());
        self.running_jobs.remove(&id);
        let job = self.job_mut(at);
        job.log = Arc::new(report.log);
        if job.status == Status::Running {
            job.status = if report.failure_reason.is_some() { Status::Failed } else { Status::Success };
            (job.failure_reason, job.finished_at) = (report.failure_reason, Some(now));
        }
        self.notify_of_job(at, "completed");
        self.advance(at.pipeline);
    }

    /// A new job takes the old one's place, in the same pipeline.
    pub fn retry_job(&mut self, at: JobAt) -> Outcome<JobAt> {
        let job = self.job(at);
        let has_run = job.status.is_finished() && job.status != Status::Skipped;
        require(has_run && !job.retried, || Failure::message(403, "403 Forbidden - Job is not retryable"))?;
        let fresh = self.replace_job(at);
        self.job_mut(fresh).status = Status::Pending;
        self.advance(at.pipeline);
        Ok(fresh)
    }

    fn replace_job(&mut self, at: JobAt) -> JobAt {
        self.job_mut(at).retried = true;
        let fresh = self.new_job(self.job(at).spec.clone());
        let jobs = &mut self.pipeline_mut(at.pipeline).jobs;
        jobs.push(fresh);
        JobAt { index: jobs.len() - 1, ..at }
    }

    /// Retries the failed and cancelled jobs. A child pipeline's jobs are retried through the child.
    pub fn retry_pipeline(&mut self, pipeline: PipelineAt) {
        for at in self.jobs_of(pipeline) {
            let job = self.job(at);
            let is_own = job.downstream.is_none() && job.external.is_none();
            if matches!(job.status, Status::Failed | Status::Canceled) && !job.retried && is_own {
                self.replace_job(at);
            }
        }
        self.advance(pipeline);
    }

    pub fn play_job(&mut self, at: JobAt) -> Outcome<()> {
        require(self.job(at).status == Status::Manual, || Failure::message(400, "400 Bad request - Unplayable Job"))?;
        self.job_mut(at).status = Status::Pending;
        self.advance(at.pipeline);
        Ok(())
    }

    pub fn cancel_pipeline(&mut self, pipeline: PipelineAt) {
        if self.pipeline(pipeline).status.is_finished() {
            return;
        }
        let now = self.now();
        for at in self.jobs_of(pipeline) {
            let job = self.job_mut(at);
            if !job.status.is_finished() {
                (job.status, job.finished_at) = (Status::Canceled, Some(now));
            }
        }
        for at in self.jobs_of(pipeline) {
            let job = self.job(at);
            self.running_jobs.get(&job.id).inspect(|cancel| cancel.cancel());
            if let Some(child) = self.find_pipeline(pipeline.project, |other| Some(other.id) == job.downstream) {
                self.cancel_pipeline(child);
            }
        }
        self.advance(pipeline);
    }
}
