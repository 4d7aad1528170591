//! Pipelines, their failed jobs, and the jobs' logs.

use pinard_api::gitlab::{Job, Pipeline};
use reqwest::Method;
use serde_json::json;

use crate::{
    Error, ProjectClient, Result,
    client::encode,
    error::optional,
    job_log::{Entry, Excerpt, Splitter},
};

/// More child pipelines than this are not followed, since triggers across projects can form a ring.
const MAX_PIPELINES: usize = 50;

/// With CI switched off, or hidden from this account, GitLab refuses rather than giving an empty list.
fn or_empty<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if matches!(error.status(), Some(403 | 404)) && !error.is_bad_token() => Ok(T::default()),
        other => other,
    }
}

impl ProjectClient {
    /// The pipelines of all of a merge request's commits.
    pub async fn mr_pipelines(&self, iid: u64) -> Result<Vec<Pipeline>> {
        or_empty(self.client.list(&self.route(format!("merge_requests/{iid}/pipelines"))).await)
    }

    /// The pipelines of one commit, on any ref.
    pub async fn pipelines_of(&self, sha: &str) -> Result<Vec<Pipeline>> {
        or_empty(self.client.list(&self.route(format!("pipelines?sha={}", encode(sha)))).await)
    }

    /// The newest pipeline of a branch.
    pub async fn newest_pipeline(&self, branch: &str) -> Result<Option<Pipeline>> {
        let route = self.route(format!("pipelines?ref={}&order_by=id&sort=desc&per_page=1", encode(branch)));
        Ok(or_empty(self.client.get::<Vec<Pipeline>>(&route).await)?.into_iter().next())
    }

    /// One pipeline, with the errors in its YAML.
    pub async fn pipeline(&self, id: u64) -> Result<Option<Pipeline>> {
        optional(self.client.get(&self.route(format!("pipelines/{id}"))).await)
    }

    /// The jobs that made a pipeline fail, those of its child pipelines included, each with its project.
    pub async fn failed_jobs(&self, pipeline: u64) -> Result<Vec<(ProjectClient, Job)>> {
        let counts = |job: &Job| job.status == "failed" && !job.allow_failure;
        let (mut found, mut queue) = (vec![], vec![(self.clone(), pipeline)]);
        for _ in 0..MAX_PIPELINES {
            let Some((project, pipeline)) = queue.pop() else { break };
            let route = project.route(format!("pipelines/{pipeline}/jobs?scope%5B%5D=failed"));
            let jobs: Vec<Job> = or_empty(self.client.list(&route).await)?;
            found.extend(jobs.into_iter().filter(counts).map(|job| (project.clone(), job)));
            for trigger in project.trigger_jobs(pipeline).await?.into_iter().filter(counts) {
                match &trigger.downstream_pipeline {
                    Some(child) => queue.push((self.client.project(child.project_id.unwrap_or(project.id)), child.id)),
                    None => found.push((project.clone(), trigger)),
                }
            }
        }
        Ok(found)
    }

    /// Whether one of a pipeline's own jobs is pending or running.
    pub async fn has_active_jobs(&self, pipeline: u64) -> Result<bool> {
        let jobs: Vec<Job> = or_empty(self.client.list(&self.route(format!("pipelines/{pipeline}/jobs"))).await)?;
        Ok(jobs.iter().any(|job| matches!(job.status.as_str(), "pending" | "running")))
    }

    async fn trigger_jobs(&self, pipeline: u64) -> Result<Vec<Job>> {
        let list = async |name| self.client.list(&self.route(format!("pipelines/{pipeline}/{name}"))).await;
        // The route is being renamed.
        match list("bridges").await {
            Err(error) if error.status() == Some(404) => or_empty(list("trigger_jobs").await),
            result => or_empty(result),
        }
    }

    /// The part of a job's log that shows its failure. None if the log is hidden or gone.
    pub async fn log_excerpt(&self, job: u64) -> Result<Option<String>> {
        Ok(self.fold_log(job, Excerpt::default, Excerpt::take).await?.map(Excerpt::finish))
    }

    /// Gives a reader each line of a job's log, as the excerpt counts them. None if the log is hidden or gone.
    pub async fn read_log<T>(&self, job: u64, new: impl Fn() -> T, push: impl Fn(&mut T, &str)) -> Result<Option<T>> {
        self.fold_log(job, new, |reader, entry| entry.text().into_iter().for_each(|line| push(reader, line))).await
    }

    /// A log may have 100 MB, and is never held whole.
    async fn fold_log<T>(&self, job: u64, new: impl Fn() -> T, take: impl Fn(&mut T, Entry)) -> Result<Option<T>> {
        let route = &self.route(format!("jobs/{job}/trace"));
        let read = || async {
            let mut response = self.client.download(route).await?;
            let (mut splitter, mut reader) = (Splitter::default(), new());
            while let Some(chunk) = response.chunk().await.map_err(|error| self.client.unreachable(&error))? {
                splitter.feed(&chunk, &mut |entry| take(&mut reader, entry));
            }
            splitter.finish(&mut |entry| take(&mut reader, entry));
            Ok(Some(reader))
        };
        match self.client.retrying(read).await {
            Err(Error::FileStore { .. }) => Ok(None),
            read => or_empty(read),
        }
    }

    /// Runs one job again.
    pub async fn retry_job(&self, id: u64) -> Result<Job> {
        self.client.write(Method::POST, &self.route(format!("jobs/{id}/retry")), json!({})).await
    }

    /// Runs a pipeline's failed and cancelled jobs again, but not those of its child pipelines.
    pub async fn retry_pipeline(&self, id: u64) -> Result<Pipeline> {
        self.client.write(Method::POST, &self.route(format!("pipelines/{id}/retry")), json!({})).await
    }
}
