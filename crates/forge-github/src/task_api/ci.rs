//! What a task may read of CI: that of its own change, and of pushes to its target.

use pinard_forge::{
    Access, Error, ErrorKind, MergeRequests, Pipelines, TaskApiError, TaskResult, TaskWrite, log::Excerpt,
    unless_denied,
};
use pinard_types::Sha;
use serde_json::{Value, json};

use super::{
    Source, TaskView,
    fields::{self, items, pick, with},
    routes::Ci,
};

/// It takes requests to tell whether a run is in scope.
const MOST_RUNS: usize = 20;
/// A zip file with no entry, and a comment of 0x37 bytes. gh asks for the log of each job that the archive lacks.
const EMPTY_ARCHIVE: &str =
    "PK\x05\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x37\0A task reads each job's log at actions/jobs/<id>/logs.\n";

impl TaskView<'_> {
    pub(super) async fn read_ci(&self, ci: Ci) -> TaskResult<Value> {
        match ci {
            Ci::Run(run) | Ci::Jobs(run) | Ci::Artifacts(run) | Ci::LogArchive(run) => {
                self.require_in_scope(run).await?
            }
            Ci::Annotations(job) => drop(self.job(job).await?),
            _ => {}
        }
        let repo = self.repo;
        Ok(match ci {
            Ci::Status(name) => {
                let sha = self.commit_named(&name).await?;
                let joint = pick(repo.get(&format!("commits/{sha}/status")).await?, "state sha total_count");
                with(joint, "statuses", self.statuses(&sha).await?)
            }
            Ci::CheckRuns(name) => counted("check_runs", self.check_runs(&name).await?),
            Ci::Workflows => self.listed("actions/workflows", "workflows", fields::WORKFLOW).await?,
            Ci::Workflow(id) => {
                let all = self.listed("actions/workflows", "workflows", fields::WORKFLOW).await?;
                let missing = || Error::new(ErrorKind::NotFound, format!("GitHub lists no workflow {id}"));
                items(&all["workflows"]).find(|workflow| workflow["id"] == id).ok_or_else(missing)?.clone()
            }
            Ci::Runs(query) => counted("workflow_runs", self.runs(&query).await?),
            Ci::Run(id) => pick(repo.get(&format!("actions/runs/{id}")).await?, fields::RUN),
            Ci::Jobs(run) => self.listed(&format!("actions/runs/{run}/jobs"), "jobs", fields::JOB).await?,
            Ci::Artifacts(run) => {
                self.listed(&format!("actions/runs/{run}/artifacts"), "artifacts", fields::ARTIFACT).await?
            }
            Ci::LogArchive(_) => EMPTY_ARCHIVE.into(),
            Ci::Job(id) => self.job(id).await?,
            Ci::Log(job) => {
                let mut excerpt = Excerpt::default();
                match repo.read_log(job, self.scope(), &mut excerpt).await? {
                    true => excerpt.finish().into(),
                    false => return Err(TaskApiError::refused(format!("GitHub shows no log of job {job}"))),
                }
            }
            Ci::Annotations(job) => {
                pick(repo.list::<Value>(&format!("check-runs/{job}/annotations")).await?.into(), fields::ANNOTATION)
            }
        })
    }

    /// A retry on the target could deploy again.
    pub(super) async fn retry(&self, run: u64) -> TaskResult<Value> {
        let mr = match self.scope().mrs.last() {
            Some(number) => self.repo.mr(*number).await?,
            None => None,
        };
        match mr {
            Some(mr) if self.repo.pipelines_of(&mr).await?.iter().any(|pipeline| pipeline.id == run) => {
                self.task.write(TaskWrite::RetryJobs).await.map(|_| json!({}))
            }
            _ => Err(TaskApiError::refused("a task can retry only the jobs of its own pull request's head")),
        }
    }

    /// The tip of the run's branch or its target, or the head of one of its pull requests.
    pub(super) async fn commit_named(&self, name: &str) -> TaskResult<Sha> {
        let tip = match self.own_commit(name).await? {
            Some(own) => Some(own),
            None => {
                let target = &self.scope().target;
                self.repo.branch_tip(target).await?.filter(|tip| *target == *name || *tip == *name)
            }
        };
        tip.ok_or_else(|| TaskApiError::refused("a task can read only the statuses of its branch and its target"))
    }

    async fn own_commit(&self, name: &str) -> TaskResult<Option<Sha>> {
        let scope = self.scope();
        for number in scope.mrs.iter().rev() {
            if let Some(mr) = self.repo.mr(*number).await?.filter(|mr| mr.sha == *name) {
                return Ok(Some(mr.sha));
            }
        }
        Ok(self.repo.branch_tip(&scope.branch).await?.filter(|tip| scope.branch == *name || *tip == *name))
    }

    pub(super) async fn statuses(&self, sha: &Sha) -> TaskResult<Value> {
        Ok(pick(
            self.repo.list_in::<Value>(&format!("commits/{sha}/status"), "/statuses").await?.into(),
            fields::STATUS,
        ))
    }

    /// Not the target's, which has those of the workflows that strangers have set off.
    ///
    /// A job comes with its workflow and its event, without which gh would show only one of the jobs with one name.
    async fn check_runs(&self, name: &str) -> TaskResult<Vec<Value>> {
        let target = &self.scope().target;
        let sha = self.own_commit(name).await?.ok_or_else(|| {
            TaskApiError::refused(format!(
                "a task can read only the check runs of its own branch; for its target, use `gh run list -b {target}`"
            ))
        })?;
        let checks: Vec<Value> = self.repo.list_in(&format!("commits/{sha}/check-runs"), "/check_runs").await?;
        let route = format!("actions/runs?head_sha={sha}&exclude_pull_requests=true");
        let runs: Vec<Value> = unless_denied(self.repo.list_in(&route, "/workflow_runs").await)?;
        let shown = |check: Value| {
            let suite = check["check_suite"]["id"].as_u64();
            let run = suite.and_then(|suite| runs.iter().find(|run| run["check_suite_id"] == suite));
            let run = run.map(|run| pick(run.clone(), "id path event"));
            with(pick(check, fields::CHECK_RUN), "workflow_run", run)
        };
        Ok(checks.into_iter().map(shown).collect())
    }

    async fn runs(&self, query: &str) -> TaskResult<Vec<Value>> {
        let route = format!("actions/runs?{query}&exclude_pull_requests=true&per_page={MOST_RUNS}");
        let (page, mut runs) = (self.repo.get::<Value>(&route).await?, vec![]);
        for run in items(&page["workflow_runs"]) {
            if let Some(id) = run["id"].as_u64()
                && self.repo.is_in_scope(id, self.scope()).await?
            {
                runs.push(pick(run.clone(), fields::RUN));
            }
        }
        Ok(runs)
    }

    async fn job(&self, id: u64) -> TaskResult<Value> {
        let job: Value = self.repo.get(&format!("actions/jobs/{id}")).await?;
        self.require_in_scope(job["run_id"].as_u64().unwrap_or_default()).await?;
        Ok(pick(job, fields::JOB))
    }

    async fn require_in_scope(&self, run: u64) -> TaskResult<()> {
        match self.repo.is_in_scope(run, self.scope()).await? {
            true => Ok(()),
            false => Err(TaskApiError::refused(
                "a task can read only the runs of its own branch, and of pushes to its target",
            )),
        }
    }

    async fn listed(&self, route: &str, key: &str, fields: &str) -> TaskResult<Value> {
        let listed: Vec<Value> = self.repo.list_in(route, &format!("/{key}")).await?;
        Ok(counted(key, listed.into_iter().map(|item| pick(item, fields)).collect()))
    }
}

fn counted(key: &str, list: Vec<Value>) -> Value {
    json!({"total_count": list.len(), key: list})
}
