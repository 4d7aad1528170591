//! The three lists that say how a commit has fared, and the logs of jobs.

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_forge::{
    Access, Error, ErrorKind, Finding, MergeRequest, Pipeline, PipelineStatus, Requirements, Result, log::LogReader,
    unless_denied,
};
use pinard_forge_http::encode;
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::Value;

use super::verdicts::{self, Report};
use crate::{
    repo::RepoClient,
    wire::{CheckRun, Job, Status, WorkflowRun},
};

fn hidden(error: Error) -> Error {
    if error.is_denial() { Error { kind: ErrorKind::Hidden, ..error } } else { error }
}

fn unless_hidden<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| error.unless(ErrorKind::Hidden))
}

impl RepoClient {
    /// The pipelines of its head, and whether there may be checks that this token cannot see.
    pub async fn verdict_on(&self, mr: &MergeRequest) -> Result<(Vec<Pipeline>, bool)> {
        // In this order, a job that is seen has its run.
        let ((reports, has_unseen), mut runs) = (self.reports(&mr.sha).await?, self.runs_of(&mr.sha).await?);
        runs.retain(|run| verdicts::is_for(run, mr));
        let mut pipelines = verdicts::pipelines(&mr.sha, &mr.source_branch, &runs, &reports);
        let is_green = !pipelines.is_empty() && pipelines.iter().all(|it| it.status == PipelineStatus::Passed);
        if is_green && self.is_a_run_late(mr, &runs).await? {
            pipelines.clear();
        } else if is_green && !has_unseen && self.lacks_a_required_check(&mr.target_branch, &reports).await? {
            pipelines.push(Pipeline { sha: mr.sha.clone(), status: PipelineStatus::Waiting, ..Pipeline::default() });
        }
        Ok((pipelines, has_unseen))
    }

    /// A quick check of another system must not pass for the tests.
    async fn is_a_run_late(&self, mr: &MergeRequest, runs: &[WorkflowRun]) -> Result<bool> {
        let (pushes, now) = (self.pushes(mr.iid).await?, self.now());
        let Some(before) = pushes.iter().rfind(|push| mr.sha != *push.after) else { return Ok(false) };
        let pushed_at = pushes.last().filter(|push| mr.sha == *push.after).map_or(now, |push| push.timestamp);
        let mut earlier = self.runs_of(&before.after.as_str().into()).await?;
        earlier.retain(|run| verdicts::is_for(run, mr));
        Ok(verdicts::is_a_run_late(runs, &earlier, now.duration_since(pushed_at)))
    }

    /// By GitHub's clock.
    fn now(&self) -> Timestamp {
        self.client.http.answered_at().unwrap_or_default()
    }

    async fn lacks_a_required_check(&self, target: &BranchName, reports: &[Report]) -> Result<bool> {
        let (rules, branch) = (self.rules(target).await?, self.branch(target).await?.unwrap_or_default());
        let older = branch.protection["required_status_checks"]["contexts"].as_array().into_iter().flatten();
        let mut required = rules.required_checks().chain(older.filter_map(Value::as_str));
        Ok(required.any(|name| reports.iter().all(|report| report.name != name)))
    }

    /// An Enterprise Server may have no Actions.
    pub async fn runs_of(&self, sha: &Sha) -> Result<Vec<WorkflowRun>> {
        let route = format!("actions/runs?head_sha={}&exclude_pull_requests=true", encode(sha));
        self.list_in(&route, "/workflow_runs").await.or_else(|error| error.unless(ErrorKind::NotFound)).map_err(hidden)
    }

    /// The newest that fit a query.
    pub async fn recent_runs(&self, query: &str) -> Result<Vec<WorkflowRun>> {
        #[derive(serde::Deserialize)]
        struct Page {
            workflow_runs: Vec<WorkflowRun>,
        }
        let page = self.get::<Page>(&format!("actions/runs?exclude_pull_requests=true&per_page=100{query}")).await;
        Ok(page.map_err(hidden)?.workflow_runs)
    }

    /// The last under each name, and whether check runs are hidden. The joint state that GitHub gives is not used: it
    /// is `pending` where there is no status.
    pub async fn reports(&self, sha: &Sha) -> Result<(Vec<Report>, bool)> {
        let statuses: Vec<Status> =
            self.list_in(&format!("commits/{}/status", encode(sha)), "/statuses").await.map_err(hidden)?;
        let checks = self.check_runs(sha).await?;
        let is_hidden = checks.is_none();
        let reports = checks.into_iter().flatten().map(Report::from).chain(statuses.into_iter().map(Report::from));
        Ok((reports.map(|report| report.seen_at(self.now())).collect(), is_hidden))
    }

    /// None for a fine-grained token in a private repository: it cannot be given the permission.
    pub async fn check_runs(&self, sha: &Sha) -> Result<Option<Vec<CheckRun>>> {
        let listed = self.list_in(&format!("commits/{}/check-runs", encode(sha)), "/check_runs").await;
        listed.map(Some).or_else(|error| error.unless(ErrorKind::MissingPermission)).map_err(hidden)
    }

    /// What has failed in the merge queue, for a pull request that joined it at that time and has left it as that commit.
    pub async fn queues_failure(
        &self,
        mr: &MergeRequest,
        since: Timestamp,
        left_as: Option<Sha>,
    ) -> Result<Option<Pipeline>> {
        let branch = format!("gh-readonly-queue/{}/pr-{}-", mr.target_branch, mr.iid);
        let mut runs = unless_hidden(self.recent_runs("&event=merge_group").await)?;
        runs.retain(|run| {
            run.created_at >= since && run.head_branch.as_ref().is_some_and(|it| it.starts_with(&branch))
        });
        // It gets a new commit whenever one before it leaves the queue.
        let last = runs.iter().max_by_key(|run| run.id).map(|run| run.head_sha.as_str().into());
        let Some(sha) = last.or(left_as.filter(|sha| *sha != mr.sha)) else { return Ok(None) };
        for run in runs.iter().filter(|run| sha == *run.head_sha) {
            // The first required job that fails ends its place, while the others still run.
            let (pipeline, jobs) = (Pipeline::from(run), self.jobs_of(run.id).await?);
            let has_a_failed_job = jobs.iter().any(|job| job.conclusion.as_deref() == Some("failure"));
            if pipeline.status == PipelineStatus::Failed
                || (pipeline.status != PipelineStatus::Passed && has_a_failed_job)
            {
                return Ok(Some(Pipeline { status: PipelineStatus::Failed, ..pipeline }));
            }
        }
        let (mut reports, _) = unless_hidden(self.reports(&sha).await)?;
        reports.retain(|report| report.status == PipelineStatus::Failed);
        Ok(verdicts::pipelines(&sha, &branch, &[], &reports).pop())
    }

    /// Those of its last attempt.
    pub async fn jobs_of(&self, run: u64) -> Result<Vec<Job>> {
        self.list_in(&format!("actions/runs/{run}/jobs"), "/jobs").await
    }

    /// False if the log is hidden or gone. It comes from another host, which gets no token.
    pub async fn stream_log(&self, job: u64, reader: &mut dyn LogReader) -> Result<bool> {
        let (http, reader, route) =
            (&self.client.http, &Mutex::new(reader), &self.route(format!("actions/jobs/{job}/logs")));
        let read = || async {
            let response = match self.client.send(Method::GET, route, None, None).await? {
                response if response.status().is_redirection() => http.file(route, response).await?,
                response => self.client.checked(&Method::GET, route, response).await?,
            };
            http.read_workflow_log(response, reader).await.map(|()| true)
        };
        unless_denied(http.retrying(read).await)
    }

    /// Whether anything tests commits here, and whether this account can read what it says.
    pub async fn examine_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding> {
        let (bot, Some(tip)) = (&self.me.username, self.branch_tip(target).await?) else {
            return Ok(requirements.without_ci(&format!("there is no branch {target}")));
        };
        let (reports, has_unseen) = match self.runs_of(&tip).await.and(self.reports(&tip).await) {
            Err(error) if error.kind == ErrorKind::Hidden => {
                return Ok(Finding::Failed(format!("{bot} cannot read the checks: {error}")));
            }
            read => read?,
        };
        let workflows: Value = unless_denied(self.get("actions/workflows").await)?;
        let has_workflows =
            workflows["workflows"].as_array().is_some_and(|all| all.iter().any(|it| it["state"] == "active"));
        Ok(if has_unseen {
            Finding::Warning(format!(
                "{bot} can read Actions and commit statuses, but no other system's check runs. While one of those has \
                 not passed, nothing is merged and no agent hears why. A classic token or an App can read them"
            ))
        } else if has_workflows {
            Finding::Ok(format!("{bot} can read the checks, and the logs of Actions"))
        } else if !reports.is_empty() {
            Finding::Ok(format!("another system reports on {target}; an agent is told its words, and not its logs"))
        } else {
            requirements.without_ci(&format!("{target} has no workflow, and no other system has reported on it"))
        })
    }
}
