//! Pipelines, their failed jobs, and the jobs' logs.

use std::collections::HashSet;

use jiff::Timestamp;
use pinard_types::gitlab::{CommitStatus, Job, Pipeline};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Error, ProjectClient, Result,
    client::encode,
    error::optional,
    job_log::{Entry, Excerpt, Splitter},
};

const WHY_IT_FAILED: &str = "query($path: ID!, $iid: ID!) { project(fullPath: $path) { pipeline(iid: $iid) { \
                             failureReason errorMessages { nodes { content } } } } }";

/// Why a pipeline could not start, in GitLab's words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StartError {
    pub message: String,
    /// It is the CI configuration, as against the account or a limit.
    pub is_config: bool,
}

/// With CI switched off, or hidden from this account, GitLab refuses rather than giving an empty list.
fn or_empty<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if matches!(error.status(), Some(403 | 404)) && !error.is_bad_token() => Ok(T::default()),
        other => other,
    }
}

fn has_failed(job: &Job) -> bool {
    job.status == "failed" && !job.allow_failure
}

impl ProjectClient {
    /// The pipelines of all of a merge request's commits.
    pub async fn mr_pipelines(&self, iid: u64) -> Result<Vec<Pipeline>> {
        self.client.list(&self.route(format!("merge_requests/{iid}/pipelines"))).await
    }

    /// The pipelines of one commit, on any ref and from any source.
    pub async fn pipelines_of(&self, sha: &str) -> Result<Vec<Pipeline>> {
        self.client.list(&self.route(format!("pipelines?sha={}", encode(sha)))).await
    }

    /// The pipeline of the last push to a branch.
    pub async fn newest_pipeline(&self, branch: &str) -> Result<Option<Pipeline>> {
        let query = format!("pipelines?ref={}&source=push&order_by=id&sort=desc&per_page=1", encode(branch));
        Ok(self.client.get::<Vec<Pipeline>>(&self.route(query)).await?.into_iter().next())
    }

    /// The pipelines of the first pushes to a branch from `since` on, oldest first.
    pub async fn pipelines_since(&self, branch: &str, since: Timestamp) -> Result<Vec<Pipeline>> {
        let (branch, after) = (encode(branch), encode(&since.to_string()));
        let query =
            format!("pipelines?ref={branch}&source=push&updated_after={after}&order_by=id&sort=asc&per_page=100");
        let mut pipelines: Vec<Pipeline> = self.client.get(&self.route(query)).await?;
        pipelines.retain(|pipeline| pipeline.created_at.is_some_and(|created| created >= since));
        Ok(pipelines)
    }

    /// One pipeline, in full.
    pub async fn pipeline(&self, id: u64) -> Result<Option<Pipeline>> {
        optional(self.client.get(&self.route(format!("pipelines/{id}"))).await)
    }

    /// The project that a pipeline is in.
    pub fn project_of(&self, pipeline: &Pipeline) -> Self {
        self.client.project(pipeline.project_id.unwrap_or(self.id))
    }

    /// Whether a pipeline is in this project.
    pub fn has_pipeline(&self, pipeline: &Pipeline) -> bool {
        pipeline.project_id.is_none_or(|id| id == self.id)
    }

    /// A pipeline's own jobs: no trigger jobs, and no external statuses.
    pub async fn jobs(&self, pipeline: u64) -> Result<Vec<Job>> {
        self.client.list(&self.route(format!("pipelines/{pipeline}/jobs"))).await
    }

    /// Whether one of a pipeline's own jobs is pending or running.
    pub async fn has_active_jobs(&self, pipeline: u64) -> Result<bool> {
        Ok(self.jobs(pipeline).await?.iter().any(|job| matches!(job.status.as_str(), "pending" | "running")))
    }

    /// A pipeline's trigger jobs, and those of the pipelines that they started, less those that are allowed to fail.
    ///
    /// Of a project that the bot cannot read, there is only the status that the trigger job shows.
    pub async fn triggers_below(&self, pipeline: u64) -> Result<Vec<Job>> {
        let (mut found, mut queue, mut seen) = (vec![], vec![(self.clone(), pipeline)], HashSet::from([pipeline]));
        while let Some((project, pipeline)) = queue.pop() {
            let triggers = project.trigger_jobs(pipeline).await;
            let triggers = if project.id == self.id { triggers? } else { or_empty(triggers)? };
            for trigger in triggers.into_iter().filter(|trigger| !trigger.allow_failure) {
                let child = trigger.downstream_pipeline.as_ref().filter(|child| seen.insert(child.id));
                queue.extend(child.map(|child| (project.project_of(child), child.id)));
                found.push(trigger);
            }
        }
        Ok(found)
    }

    /// The jobs that made a pipeline fail, those of the pipelines that it started included, each with its project.
    ///
    /// A trigger job stands for a pipeline that has failed and shows no failed job.
    pub async fn failed_jobs(&self, pipeline: u64) -> Result<Vec<(ProjectClient, Job)>> {
        let (mut found, mut queue, mut seen) = (vec![], vec![(self.clone(), pipeline, None)], HashSet::new());
        while let Some((project, pipeline, stand_in)) = queue.pop() {
            let route = project.route(format!("pipelines/{pipeline}/jobs?scope%5B%5D=failed"));
            let jobs: Vec<Job> = or_empty(self.client.list(&route).await)?;
            let triggers = or_empty(project.trigger_jobs(pipeline).await)?;
            if !jobs.iter().chain(&triggers).any(has_failed) {
                found.extend(stand_in);
            }
            found.extend(jobs.into_iter().filter(has_failed).map(|job| (project.clone(), job)));
            for trigger in triggers.into_iter().filter(|trigger| !trigger.allow_failure) {
                match &trigger.downstream_pipeline {
                    Some(child) if seen.insert(child.id) => {
                        let stand_in = (child.status == "failed").then(|| (project.clone(), trigger.clone()));
                        queue.push((project.project_of(child), child.id, stand_in));
                    }
                    None if has_failed(&trigger) => found.push((project.clone(), trigger)),
                    _ => {}
                }
            }
        }
        Ok(found)
    }

    /// The failures that other systems have posted to a pipeline. GitLab lists them only among all statuses.
    pub async fn failed_statuses(&self, pipeline: &Pipeline) -> Result<Vec<CommitStatus>> {
        let Pipeline { id, sha, git_ref, .. } = pipeline;
        let query = format!("repository/commits/{}/statuses?pipeline_id={id}&ref={}", encode(sha), encode(git_ref));
        let mut statuses: Vec<CommitStatus> = or_empty(self.client.list(&self.route(query)).await)?;
        statuses.retain(|it| it.status == "failed" && !it.allow_failure && it.pipeline_id.is_none_or(|it| it == *id));
        if !statuses.is_empty() {
            let own = [self.jobs(*id).await?, self.trigger_jobs(*id).await?].concat();
            statuses.retain(|status| own.iter().all(|job| job.id != status.id));
        }
        Ok(statuses)
    }

    async fn trigger_jobs(&self, pipeline: u64) -> Result<Vec<Job>> {
        let list = async |name| self.client.list(&self.route(format!("pipelines/{pipeline}/{name}"))).await;
        // The route is being renamed.
        match list("bridges").await {
            Err(error) if error.status() == Some(404) => list("trigger_jobs").await,
            result => result,
        }
    }

    /// Why a pipeline with no jobs has failed, if GitLab tells. `path` is this project's, and `branch` has the commit.
    pub async fn start_error(&self, path: &str, id: u64, branch: &str) -> Result<Option<StartError>> {
        let Some(pipeline) = self.pipeline(id).await? else { return Ok(None) };
        if let Some(message) = pipeline.yaml_errors {
            return Ok(Some(StartError { message, is_config: true }));
        }
        let variables = json!({"path": path, "iid": pipeline.iid.unwrap_or_default().to_string()});
        let told = &self.client.graphql(WHY_IT_FAILED, variables).await?["project"]["pipeline"];
        let nodes = told["errorMessages"]["nodes"].as_array().into_iter().flatten();
        let messages: Vec<_> = nodes.filter_map(|node| node["content"].as_str()).collect();
        // It is a sentence in English, and not the name of the reason.
        let reason = told["failureReason"].as_str().unwrap_or_default();
        if messages.is_empty() && reason.is_empty() {
            for dry_run_on in [None, Some(branch)] {
                let errors = or_empty(self.lint(&pipeline.sha, dry_run_on).await)?;
                if !errors.is_empty() {
                    return Ok(Some(StartError { message: errors.join("; "), is_config: dry_run_on.is_none() }));
                }
            }
            return Ok(None);
        }
        let is_config = ["config", "size"].iter().any(|word| reason.to_lowercase().contains(word));
        let message = if messages.is_empty() { reason.to_owned() } else { messages.join("; ") };
        Ok(Some(StartError { message, is_config }))
    }

    /// What is wrong with the CI configuration at a commit or a branch, as this account sees it.
    ///
    /// With a branch to run it on, GitLab also goes through the making of a pipeline there, and starts nothing.
    pub async fn lint(&self, revision: &str, dry_run_on: Option<&str>) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Lint {
            errors: Option<Vec<String>>,
        }
        let dry_run = dry_run_on.map(|branch| format!("&dry_run=true&dry_run_ref={}", encode(branch)));
        let route = self.route(format!("ci/lint?content_ref={}{}", encode(revision), dry_run.unwrap_or_default()));
        Ok(self.client.get::<Lint>(&route).await?.errors.unwrap_or_default())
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

    /// Starts a new pipeline for a merge request's head.
    pub async fn run_mr_pipeline(&self, iid: u64) -> Result<Pipeline> {
        self.client.write(Method::POST, &self.route(format!("merge_requests/{iid}/pipelines")), json!({})).await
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
