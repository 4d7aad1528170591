//! GitLab's CI.

mod after_merge;
mod cause;
mod failures;
mod head;
mod routes;
mod selection;
mod trial;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_forge::{
    Diagnosis, Error, ErrorKind, FailedJobs, Job, Landed, Landing, LocalGit, MergeRequest, MergeRequests, Pipeline,
    Pipelines, Result, Scope, TaskResult,
    log::{Excerpt, LogReader},
    optional, unless_denied,
};
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::json;

use crate::{client::ProjectClient, job_log::Splitter, records::all, wire};

#[async_trait]
impl Pipelines for ProjectClient {
    async fn pipelines_of(&self, mr: &MergeRequest) -> Result<Vec<Pipeline>> {
        Ok(all(self.unless_hidden(self.head(mr, &BTreeSet::new()).await).await?.pipelines))
    }

    /// A list takes one status, and these two are all that last.
    async fn still_running(&self, ids: &[u64]) -> Result<Vec<u64>> {
        let mut running = vec![];
        for status in ["running", "pending"] {
            if running.len() < ids.len() {
                let listed: Vec<wire::Pipeline> =
                    self.client.list(&self.route(format!("pipelines?status={status}"))).await?;
                running.extend(listed.into_iter().map(|pipeline| pipeline.id).filter(|id| ids.contains(id)));
            }
        }
        Ok(running)
    }

    async fn pipelines_after(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Landed> {
        self.unless_hidden(self.landed(merge, git).await).await
    }

    async fn failed_jobs(&self, pipeline: &Pipeline) -> Result<Vec<Job>> {
        let job = |(project, job): (Self, wire::Job)| Job {
            id: job.id,
            attempt: 0,
            project_id: project.id,
            name: job.name,
            cause: cause::of(&job.failure_reason),
            failure_reason: job.failure_reason,
            downstream_pipeline: job.downstream_pipeline.map(Into::into),
        };
        Ok(self.failed_jobs_below(pipeline.id).await?.into_iter().map(job).collect())
    }

    async fn diagnose(&self, failed: &FailedJobs, branch: &BranchName) -> Result<Option<Diagnosis>> {
        self.unless_hidden(self.read_failure(failed, branch).await).await
    }

    async fn config_errors(&self, sha: &Sha) -> Result<Option<Vec<String>>> {
        match self.lint(sha, None).await {
            Err(error) if error.is_transient() => Err(error),
            errors => Ok(errors.ok()),
        }
    }

    async fn read_log(&self, job: u64, scope: &Scope, reader: &mut dyn LogReader) -> TaskResult<bool> {
        // A job that failed the merge request may be in a pipeline that it triggered in another project.
        if let Some(iid) = scope.mrs.last()
            && let Some(mr) = self.mr(*iid).await?
        {
            for pipeline in self.pipelines_of(&mr).await.or_else(|error| error.unless(ErrorKind::Hidden))? {
                if let Some((project, _)) = self.failed_jobs_below(pipeline.id).await?.iter().find(|it| it.1.id == job)
                {
                    return Ok(project.stream_log(job, reader).await?);
                }
            }
        }
        self.read_ci(&format!("jobs/{job}"), scope).await?;
        Ok(self.stream_log(job, reader).await?)
    }

    async fn retry_jobs(&self, pipeline: u64, jobs: &[u64], is_repeat: bool) -> Result<()> {
        // A retried job has a new id, so the old ones are gone from the list if the first request arrived.
        let still_failed = || async {
            let failed = self.failed_jobs_below(pipeline).await?.into_iter().map(|(_, job)| job.id);
            Ok::<Vec<_>, Error>(failed.filter(|id| jobs.contains(id)).collect())
        };
        if !is_repeat || jobs.is_empty() || !still_failed().await?.is_empty() {
            self.retry_pipeline(pipeline).await?;
        }
        // What is left is in child pipelines. A job of another project is not the run's to retry, and is not found.
        for job in still_failed().await? {
            optional(self.retry_job(job).await)?;
        }
        Ok(())
    }

    async fn run_pipeline(&self, mr: u64) -> Result<u64> {
        let route = self.route(format!("merge_requests/{mr}/pipelines"));
        Ok(self.client.write::<wire::Pipeline>(Method::POST, &route, json!({})).await?.id)
    }
}

impl ProjectClient {
    /// What was `read` of pipelines. GitLab also refuses where CI is off, and then there are none.
    pub async fn unless_hidden<T: Default>(&self, read: Result<T>) -> Result<T> {
        match read {
            // A refusal of the whole account fails here, as any outage does.
            Err(error) if matches!(error.status, Some(403 | 404)) && error.kind != ErrorKind::ShutOut => {
                match self.details().await?.has_no_ci {
                    true => Ok(T::default()),
                    false => Err(Error { kind: ErrorKind::Hidden, ..error }),
                }
            }
            read => read,
        }
    }

    /// The part of a job's log that shows its failure. None if the log is hidden or gone.
    pub async fn log_excerpt(&self, job: u64) -> Result<Option<String>> {
        let mut excerpt = Excerpt::default();
        Ok(self.stream_log(job, &mut excerpt).await?.then(|| excerpt.finish()))
    }

    async fn stream_log(&self, job: u64, reader: &mut dyn LogReader) -> Result<bool> {
        let (http, route, reader) = (&self.client.http, &self.route(format!("jobs/{job}/trace")), &Mutex::new(reader));
        let read = || async {
            let (response, mut splitter) = (self.client.download(route).await?, Splitter::default());
            reader.lock().restart();
            http.stream(response, |chunk| splitter.feed(chunk, *reader.lock())).await?;
            splitter.finish(*reader.lock());
            Ok(true)
        };
        unless_denied(http.retrying(read).await)
    }
}
