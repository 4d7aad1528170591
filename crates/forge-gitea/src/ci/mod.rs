//! CI on Gitea: commit statuses, from Actions or from any other system.

mod logs;
pub(crate) mod namesakes;
pub(crate) mod statuses;

use async_trait::async_trait;
use pinard_forge::{
    Access, Diagnosis, Error, ErrorKind, FailedJobs, Finding, Job, Landed, Landing, LocalGit, MergeRequest,
    MergeRequests, Pipeline, PipelineStatus, Pipelines, Requirements, Result, Scope, TaskApiError, TaskResult,
    external_failure,
    log::{Excerpt, LogReader},
    optional, unless_denied,
};
use pinard_forge_http::{encode, encode_path};
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::Value;
use statuses::JobPage;

use crate::{client::RepoClient, dialect::NO_RETRIES, wire::Status};

#[async_trait]
impl Pipelines for RepoClient {
    async fn pipelines_of(&self, mr: &MergeRequest) -> Result<Vec<Pipeline>> {
        let reported = self.statuses(&mr.sha).await?;
        let mut pipelines = self.pipelines(&mr.sha, &mr.source_branch, reported.clone());
        if !pipelines.is_empty() && pipelines.iter().all(|pipeline| pipeline.status == PipelineStatus::Passed) {
            self.check_names(&mr.sha, &reported).await?;
            let rules = self.branch(&mr.target_branch).await?.unwrap_or_default();
            if rules.enable_status_check && statuses::missing(&rules.status_check_contexts, &reported).is_some() {
                pipelines.push(Pipeline {
                    sha: mr.sha.clone(),
                    status: PipelineStatus::Waiting,
                    ..Pipeline::default()
                });
            }
        }
        Ok(pipelines)
    }

    async fn pipelines_after(&self, merge: Landing<'_>, _: &dyn LocalGit) -> Result<Landed> {
        let mut pipelines = self.pipelines_since(merge.sha, merge).await?;
        // The next push to a branch cancels the runs of the last, and then its own test both changes.
        let is_cancelled = |it: &Pipeline| it.status == PipelineStatus::Cancelled && *merge.target == *it.git_ref;
        if pipelines.iter().any(is_cancelled)
            && let Some(tip) = self.branch_tip(merge.target).await?.filter(|tip| tip != merge.sha)
        {
            let mut later = self.pipelines_since(&tip, merge).await?;
            later.retain(|it| *merge.target == *it.git_ref);
            pipelines.retain(|it| later.is_empty() || !is_cancelled(it));
            pipelines.extend(later);
        }
        Ok(Landed { tested_as: None, pipelines })
    }

    async fn failed_jobs(&self, pipeline: &Pipeline) -> Result<Vec<Job>> {
        let job = |status: Status| {
            let (id, failure_reason) = (JobPage::of(&status)?.id(), "script_failure".into());
            Some(Job {
                id,
                attempt: status.id,
                project_id: self.id,
                name: status.context,
                failure_reason,
                ..Job::default()
            })
        };
        Ok(self.failed_statuses(pipeline).await?.into_iter().filter_map(job).collect())
    }

    async fn diagnose(&self, failed: &FailedJobs, _: &BranchName) -> Result<Option<Diagnosis>> {
        let mut diagnosis = Diagnosis::default();
        for (pipeline, jobs) in failed {
            let statuses = self.failed_statuses(pipeline).await?;
            if statuses.is_empty() || jobs.iter().any(|job| statuses.iter().all(|status| status.id != job.attempt)) {
                return Ok(None);
            }
            for status in statuses {
                let Some((page, job)) = JobPage::of(&status).zip(jobs.iter().find(|job| job.attempt == status.id))
                else {
                    let said =
                        [status.description, status.target_url].map(|text| Some(text).filter(|it| !it.is_empty()));
                    diagnosis.is_external = true;
                    diagnosis.reports.push(external_failure("Gitea", status.context, said));
                    continue;
                };
                let mut excerpt = Excerpt::default();
                let is_read = diagnosis.reports.len() >= Diagnosis::MOST_LOGS
                    || self.stream_log(&pipeline.sha, page, &mut excerpt).await?;
                diagnosis.unread.extend((!is_read).then_some(job.id));
                diagnosis.reports.push(job.report(if is_read {
                    excerpt.finish()
                } else {
                    "[Gitea shows no log of this job.]".into()
                }));
            }
        }
        Ok(Some(diagnosis))
    }

    /// A workflow that cannot be read starts nothing, and reports nothing.
    async fn config_errors(&self, _: &Sha) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn read_log(&self, job: u64, scope: &Scope, reader: &mut dyn LogReader) -> TaskResult<bool> {
        for sha in self.commits_in(scope).await? {
            if let Some(page) = self.statuses(&sha).await?.iter().filter_map(JobPage::of).find(|page| page.id() == job)
            {
                return Ok(self.stream_log(&sha, page, reader).await?);
            }
        }
        Err(TaskApiError::refused(
            "a task can read only the jobs of its merge request's newest commit, and of its target",
        ))
    }

    async fn retry_jobs(&self, _: u64, _: &[u64], _: bool) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, NO_RETRIES))
    }

    async fn run_pipeline(&self, _: u64) -> Result<u64> {
        Err(Error::new(ErrorKind::Unsupported, NO_RETRIES))
    }
}

impl RepoClient {
    /// The last status under each name. The joint state that Gitea gives covers only one page of them.
    pub async fn statuses(&self, sha: &Sha) -> Result<Vec<Status>> {
        match self.client.list_in(&self.route(format!("commits/{}/status", encode(sha))).await?, "/statuses").await {
            Err(error) if error.is_denial() => Err(Error { kind: ErrorKind::Hidden, ..error }),
            statuses => statuses,
        }
    }

    /// The commits whose statuses a run may read.
    pub async fn commits_in(&self, scope: &Scope) -> Result<Vec<Sha>> {
        let mut commits = vec![];
        for iid in scope.mrs.iter().rev() {
            commits.extend(self.mr(*iid).await?.into_iter().flat_map(|mr| mr.merged_as.into_iter().chain([mr.sha])));
        }
        for branch in [&scope.branch, &scope.target] {
            commits.extend(self.branch_tip(branch).await?);
        }
        Ok(commits)
    }

    /// Whether anything tests commits here, and whether this account could read the log of a failed job.
    pub async fn examine_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding> {
        let (repository, bot) = (self.repository().await?, &self.me.username);
        let workflows: Value = unless_denied(self.get("actions/workflows").await)?;
        if !repository.has_actions || workflows["workflows"][0].is_null() {
            let tip = self.branch_tip(target).await?;
            let is_reported = if let Some(tip) = tip { !self.statuses(&tip).await?.is_empty() } else { false };
            return Ok(match is_reported {
                true => Finding::Ok(format!(
                    "another system reports on {target}; an agent is told its words, and not its logs"
                )),
                false => requirements
                    .without_ci(&format!("{target} has no workflow, and no other system has reported on it")),
            });
        }
        let may_list = unless_denied(self.get::<Value>("actions/runs?limit=1&page=1").await.map(Some))?.is_some();
        let page = self.client.http.send(Method::GET, &format!("/{}/actions", repository.full_name), None).await?;
        Ok(if may_list || (!repository.private && page.status().is_success()) {
            Finding::Ok(format!("{bot} can read the statuses and the logs of Actions"))
        } else {
            let organisation = self.client.get::<Value>(&format!("/orgs/{}", encode(&repository.owner.login))).await;
            let remedy = match unless_denied(organisation)?.is_null() {
                true => format!("move it to an organisation and add {bot} to the Owners team there"),
                false => format!("add {bot} to the organisation's Owners team"),
            };
            Finding::Warning(format!(
                "{bot} can read the statuses of Actions, but cannot count on their logs, so an agent may have to fix a \
                 failure without one. In a repository that is not public, this Gitea lists runs only for the role \
                 Owner; {remedy}, or accept that"
            ))
        })
    }

    fn pipelines(&self, sha: &Sha, git_ref: &str, statuses: Vec<Status>) -> Vec<Pipeline> {
        statuses::pipelines(sha, git_ref, statuses, self.client.http.url())
    }

    async fn failed_statuses(&self, pipeline: &Pipeline) -> Result<Vec<Status>> {
        let all = statuses::by_pipeline(&pipeline.sha, self.statuses(&pipeline.sha).await?).remove(&pipeline.id);
        Ok(all.into_iter().flatten().filter(|status| statuses::status(status) == PipelineStatus::Failed).collect())
    }

    /// The pipelines of a commit on the target, and of tags on it.
    async fn pipelines_since(&self, sha: &Sha, merge: Landing<'_>) -> Result<Vec<Pipeline>> {
        let mut statuses = self.statuses(sha).await?;
        // After a fast-forward, the commit still has what was said of it on its branch.
        statuses.retain(|it| {
            (it.created_at >= merge.merged_at || it.status == "pending") && !it.context.ends_with("(pull_request)")
        });
        let mut pipelines = self.pipelines(sha, merge.target, statuses.clone());
        if pipelines.iter().all(|pipeline| pipeline.status == PipelineStatus::Passed) {
            self.check_names(sha, &statuses).await?;
        }
        if pipelines.is_empty() {
            return Ok(pipelines);
        }
        // No status says which ref it is for. The newest jobs that a runner has taken do.
        let tasks: Value = unless_denied(self.get("actions/tasks?limit=50&page=1").await)?;
        for pipeline in &mut pipelines {
            let is_its = |task: &&Value| {
                task["url"].as_str().is_some_and(|url| url.ends_with(&format!("/runs/{}", pipeline.id)))
            };
            let task = tasks["workflow_runs"].as_array().and_then(|tasks| tasks.iter().find(is_its));
            if let Some(name) = task.and_then(|task| task["head_branch"].as_str()).filter(|name| merge.target != *name)
                && optional(self.get::<Value>(&format!("tags/{}", encode_path(name))).await)?.is_some()
            {
                pipeline.git_ref = name.into();
            }
        }
        Ok(pipelines)
    }
}
