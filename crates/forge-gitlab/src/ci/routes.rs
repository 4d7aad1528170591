//! The routes of pipelines, jobs and commits. With CI switched off, or hidden from this account, GitLab refuses them
//! rather than giving an empty list.

use std::collections::HashSet;

use jiff::Timestamp;
use pinard_forge::{Result, optional, unless_denied};
use pinard_forge_http::encode;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{
    client::ProjectClient,
    wire,
    wire::{Commit, CommitStatus, Job, Pipeline},
};

const WHY_IT_FAILED: &str = "query($path: ID!, $iid: ID!) { project(fullPath: $path) { pipeline(iid: $iid) { \
                             failureReason errorMessages { nodes { content } } } } }";

/// Why a pipeline could not start, in GitLab's words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct StartError {
    pub message: String,
    /// It is the CI configuration, as against the account or a limit.
    pub is_config: bool,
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
    pub async fn commit_pipelines(&self, sha: &str) -> Result<Vec<Pipeline>> {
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
        let (mut found, mut queue, mut visited) = (vec![], vec![(self.clone(), pipeline)], HashSet::from([pipeline]));
        while let Some((project, pipeline)) = queue.pop() {
            let triggers = project.trigger_jobs(pipeline).await;
            let triggers = if project.id == self.id { triggers? } else { unless_denied(triggers)? };
            for trigger in triggers.into_iter().filter(|trigger| !trigger.allow_failure) {
                let child = trigger.downstream_pipeline.as_ref().filter(|child| visited.insert(child.id));
                queue.extend(child.map(|child| (project.beside(child.project_id.unwrap_or(project.id)), child.id)));
                found.push(trigger);
            }
        }
        Ok(found)
    }

    /// The jobs that made a pipeline fail, those of the pipelines that it started included, each with its project.
    ///
    /// A trigger job stands for a pipeline that has failed and shows no failed job.
    pub async fn failed_jobs_below(&self, pipeline: u64) -> Result<Vec<(ProjectClient, Job)>> {
        let (mut found, mut queue, mut visited) = (vec![], vec![(self.clone(), pipeline, None)], HashSet::new());
        while let Some((project, pipeline, stand_in)) = queue.pop() {
            let route = project.route(format!("pipelines/{pipeline}/jobs?scope%5B%5D=failed"));
            let jobs: Vec<Job> = unless_denied(self.client.list(&route).await)?;
            let triggers = unless_denied(project.trigger_jobs(pipeline).await)?;
            if !jobs.iter().chain(&triggers).any(has_failed) {
                found.extend(stand_in);
            }
            found.extend(jobs.into_iter().filter(has_failed).map(|job| (project.clone(), job)));
            for trigger in triggers.into_iter().filter(|trigger| !trigger.allow_failure) {
                match &trigger.downstream_pipeline {
                    Some(child) if visited.insert(child.id) => {
                        let stand_in = (child.status == "failed").then(|| (project.clone(), trigger.clone()));
                        queue.push((project.beside(child.project_id.unwrap_or(project.id)), child.id, stand_in));
                    }
                    None if has_failed(&trigger) => found.push((project.clone(), trigger)),
                    _ => {}
                }
            }
        }
        Ok(found)
    }

    /// The failures that other systems have posted to a pipeline. GitLab lists them only among all statuses.
    pub async fn failed_statuses(&self, id: u64, sha: &str, git_ref: &str) -> Result<Vec<CommitStatus>> {
        let query = format!("repository/commits/{}/statuses?pipeline_id={id}&ref={}", encode(sha), encode(git_ref));
        let mut statuses: Vec<CommitStatus> = unless_denied(self.client.list(&self.route(query)).await)?;
        statuses.retain(|it| it.status == "failed" && !it.allow_failure && it.pipeline_id.is_none_or(|it| it == id));
        if !statuses.is_empty() {
            let own = [self.jobs(id).await?, self.trigger_jobs(id).await?].concat();
            statuses.retain(|status| own.iter().all(|job| job.id != status.id));
        }
        Ok(statuses)
    }

    async fn trigger_jobs(&self, pipeline: u64) -> Result<Vec<Job>> {
        let list = async |name| self.client.list(&self.route(format!("pipelines/{pipeline}/{name}"))).await;
        // The route is being renamed.
        match list("bridges").await {
            Err(error) if error.status == Some(404) => list("trigger_jobs").await,
            result => result,
        }
    }

    /// Why a pipeline with no jobs has failed, if GitLab tells. `path` is this project's, and `branch` has the commit.
    pub(super) async fn start_error(&self, path: &str, id: u64, branch: &str) -> Result<Option<StartError>> {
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
                let errors = unless_denied(self.lint(&pipeline.sha, dry_run_on).await)?;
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

    /// A commit's parents; empty if the commit is gone.
    pub async fn parents(&self, sha: &str) -> Result<Vec<String>> {
        let commit =
            optional(self.client.get::<Commit>(&self.route(format!("repository/commits/{}", encode(sha)))).await)?;
        Ok(commit.map(|commit| commit.parent_ids).unwrap_or_default())
    }

    /// What a rebase would keep of a commit; none if the commit is gone.
    pub async fn authorship(&self, sha: &str) -> Result<Option<wire::Authorship>> {
        optional(self.client.get(&self.route(format!("repository/commits/{}", encode(sha)))).await)
    }

    /// The tags that contain a commit, later ones included.
    pub async fn tags_containing(&self, sha: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Ref {
            name: String,
        }
        let route = self.route(format!("repository/commits/{}/refs?type=tag", encode(sha)));
        Ok(optional(self.client.list::<Ref>(&route).await)?.into_iter().flatten().map(|tag| tag.name).collect())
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
