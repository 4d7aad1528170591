//! CI on GitHub: the runs of Actions, and the check runs and commit statuses of other systems.

mod reading;
pub(crate) mod verdicts;

use async_trait::async_trait;
use pinard_forge::{
    Diagnosis, Error, ErrorKind, FailedJobs, Job, Landed, Landing, LocalGit, MergeRequest, MergeRequests, NotStarted,
    Pipeline, PipelineStatus, Pipelines, Result, Scope, TaskApiError, TaskResult, external_failure,
    log::{Excerpt, LogReader},
    optional,
};
use pinard_forge_http::encode_path;
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::{Value, json};
use verdicts::is_of_others;

use crate::{repo::RepoClient, wire};

#[async_trait]
impl Pipelines for RepoClient {
    async fn still_running(&self, ids: &[u64]) -> Result<Vec<u64>> {
        if ids.iter().all(|&id| is_of_others(id)) {
            return Ok(vec![]);
        }
        let runs = self.recent_runs("").await?;
        let running = runs.iter().map(Pipeline::from).filter(|it| it.status == PipelineStatus::Running);
        Ok(running.map(|it| it.id).filter(|id| ids.contains(id)).collect())
    }

    async fn pipelines_of(&self, mr: &MergeRequest) -> Result<Vec<Pipeline>> {
        Ok(self.verdict_on(mr).await?.0)
    }

    async fn pipelines_after(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Landed> {
        let is_cancelled = |it: &Pipeline| it.status == PipelineStatus::Cancelled && *merge.target == *it.git_ref;
        let mut pipelines = self.pipelines_since(merge.sha, merge).await?;
        // A later push can cancel the runs of this one, and the merge queue pushes several merges at once. The later
        // commit's runs then test both changes.
        let is_untested = pipelines.is_empty() && merge.is_past_grace;
        if (is_untested || pipelines.iter().any(is_cancelled))
            && let Some(tip) = git.fetch_tip(merge.target).await?.filter(|tip| tip != merge.sha)
            && git.contains(&tip, merge.sha).await?
            && let Some(later) = if is_untested { self.pushed_with(merge, git).await? } else { Some(tip) }
        {
            let mut later = self.pipelines_since(&later, merge).await?;
            later.retain(|it| *merge.target == *it.git_ref);
            pipelines.retain(|it| later.is_empty() || !is_cancelled(it));
            pipelines.extend(later);
        }
        Ok(Landed { tested_as: None, pipelines })
    }

    async fn failed_jobs(&self, pipeline: &Pipeline) -> Result<Vec<Job>> {
        if is_of_others(pipeline.id) { Ok(vec![]) } else { self.failed_in(pipeline.id).await }
    }

    async fn diagnose(&self, failed: &FailedJobs, _: &BranchName) -> Result<Option<Diagnosis>> {
        let mut diagnosis = Diagnosis::default();
        for (pipeline, jobs) in failed {
            if is_of_others(pipeline.id) {
                let (mut reports, _) = self.reports(&pipeline.sha).await?;
                reports.retain(|report| !report.is_a_job && report.status == PipelineStatus::Failed);
                if reports.is_empty() {
                    return Ok(None);
                }
                diagnosis.is_external = true;
                diagnosis
                    .reports
                    .extend(reports.into_iter().map(|it| external_failure("GitHub", it.name, [it.words, it.url])));
                continue;
            }
            let run: wire::WorkflowRun = self.get(&format!("actions/runs/{}", pipeline.id)).await?;
            // The merge queue's counts as failed before it has ended.
            if Pipeline::from(&run).status != PipelineStatus::Failed && run.event != "merge_group" {
                return Ok(None);
            }
            if jobs.is_empty() {
                // Only the run's page says what is wrong with the file.
                let error = format!("{} is no valid workflow, or uses what the repository does not allow", run.path);
                diagnosis.reports.push(pinard_types::FailedJob {
                    id: None,
                    name: run.path.clone(),
                    failure_reason: "config_error".into(),
                    excerpt: error.clone(),
                });
                diagnosis.not_started.push(NotStarted {
                    url: run.html_url.clone(),
                    error: Some(error),
                    is_config_error: true,
                });
            }
            for job in jobs {
                if verdicts::may_quote_a_stranger(&run) {
                    let why = "[Pinard withholds this log: a review started the job, and anybody may have written it.]";
                    diagnosis.reports.push(job.report(why.into()));
                    continue;
                }
                let mut excerpt = Excerpt::default();
                let is_read =
                    diagnosis.reports.len() >= Diagnosis::MOST_LOGS || self.stream_log(job.id, &mut excerpt).await?;
                diagnosis.unread.extend((!is_read).then_some(job.id));
                let excerpt = if is_read { excerpt.finish() } else { "[GitHub shows no log of this job.]".into() };
                diagnosis.reports.push(job.report(excerpt));
            }
        }
        Ok(Some(diagnosis))
    }

    async fn config_errors(&self, _: &Sha) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn read_log(&self, job: u64, scope: &Scope, reader: &mut dyn LogReader) -> TaskResult<bool> {
        let found = optional(self.get::<wire::Job>(&format!("actions/jobs/{job}")).await)?;
        match found {
            Some(job) if self.is_in_scope(job.run_id, scope).await? => Ok(self.stream_log(job.id, reader).await?),
            _ => Err(TaskApiError::refused(
                "a task can read only the jobs of its own branch, and of pushes to its target",
            )),
        }
    }

    /// A run keeps its id, and its jobs get new ones.
    async fn retry_jobs(&self, pipeline: u64, jobs: &[u64], is_repeat: bool) -> Result<()> {
        if is_of_others(pipeline) {
            return Err(Error::new(ErrorKind::Unsupported, "a check of another system can only be run again there"));
        }
        if is_repeat {
            let run: wire::WorkflowRun = self.get(&format!("actions/runs/{pipeline}")).await?;
            let failed: Vec<_> = self.failed_in(pipeline).await?.iter().map(|job| job.id).collect();
            if run.status.as_deref() != Some("completed") || failed != jobs {
                return Ok(());
            }
        }
        self.write::<Value>(Method::POST, &format!("actions/runs/{pipeline}/rerun-failed-jobs"), json!({}))
            .await
            .map(drop)
    }

    async fn run_pipeline(&self, _: u64) -> Result<u64> {
        Err(Error::new(ErrorKind::Unsupported, "on GitHub only a push starts a pull request's workflows"))
    }
}

impl RepoClient {
    async fn failed_in(&self, run: u64) -> Result<Vec<Job>> {
        Ok(verdicts::failed_jobs(self.jobs_of(run).await?, self.id))
    }

    /// Whether a task may read a run. Anybody can name a fork's branch like ours, and many events that strangers cause
    /// run on the target.
    pub async fn is_in_scope(&self, run: u64, scope: &Scope) -> Result<bool> {
        let run = optional(self.get::<wire::WorkflowRun>(&format!("actions/runs/{run}")).await)?;
        let Some(run) = run.filter(|run| !verdicts::may_quote_a_stranger(run)) else { return Ok(false) };
        let (branch, is_from_here) =
            (run.head_branch.unwrap_or_default(), run.head_repository.is_some_and(|it| it.id == self.id));
        let is_queued = |mr: &u64| branch.starts_with(&format!("gh-readonly-queue/{}/pr-{mr}-", scope.target));
        let is_own = match &*run.event {
            "merge_group" => scope.mrs.iter().any(is_queued),
            "push" => *scope.branch == *branch || *scope.target == *branch,
            _ => *scope.branch == *branch,
        };
        if !is_from_here || is_own {
            return Ok(is_from_here);
        }
        // A tag on what was merged.
        for iid in scope.mrs.iter().filter(|_| run.event == "push") {
            if self.mr(*iid).await?.is_some_and(|mr| mr.merged_as.as_deref() == Some(&run.head_sha)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The pipelines of a commit's push to the target, and of tags on it.
    async fn pipelines_since(&self, sha: &Sha, merge: Landing<'_>) -> Result<Vec<Pipeline>> {
        let (mut reports, _) = self.reports(sha).await?;
        // A commit of the merge queue still has what was said of it there.
        reports.retain(|it| {
            it.created_at.is_none_or(|time| time >= merge.merged_at) || it.status == PipelineStatus::Running
        });
        let mut runs = vec![];
        for run in self.runs_of(sha).await?.into_iter().filter(|run| run.event == "push") {
            let name = run.head_branch.as_deref().unwrap_or_default();
            if merge.target == name
                || optional(self.get::<Value>(&format!("git/ref/tags/{}", encode_path(name))).await)?.is_some()
            {
                runs.push(run);
            }
        }
        Ok(verdicts::pipelines(sha, merge.target, &runs, &reports))
    }

    /// The last commit of the push that has brought a merge to its target, if that is another.
    async fn pushed_with(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Option<Sha>> {
        let target = pinard_forge_http::encode(&format!("refs/heads/{}", merge.target));
        let is_recent = |push: &wire::Activity| merge.merged_at.duration_since(push.timestamp).as_mins() < 1;
        for push in
            self.client.list_while(&self.route(format!("activity?ref={target}")), is_recent).await?.into_iter().rev()
        {
            let after = Sha::from(push.after);
            if git.contains(&after, merge.sha).await? {
                return Ok(Some(after).filter(|after| after != merge.sha));
            }
        }
        Ok(None)
    }
}
