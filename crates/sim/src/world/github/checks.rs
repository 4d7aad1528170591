//! Commit statuses and the check runs of Apps, and what they say of a commit together with the jobs of Actions.

use jiff::Timestamp;
use serde_json::Value;

use super::news::Subject;
use crate::world::{World, jobs::JobAt, pipelines::PipelineAt};
use crate::{Change, Status};

#[derive(Clone)]
pub(crate) struct CommitStatus {
    pub id: u64,
    pub sha: String,
    pub context: String,
    /// `error`, `failure`, `pending` or `success`.
    pub state: &'static str,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub creator: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Default)]
pub(crate) struct CheckRun {
    pub id: u64,
    /// The App's username.
    pub app: String,
    pub sha: String,
    pub name: String,
    pub status: &'static str,
    pub conclusion: Option<&'static str>,
    pub details_url: Option<String>,
    pub external_id: Option<String>,
    /// The title, the summary and the text, as they were given.
    pub output: Value,
    pub annotations: Vec<Value>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

/// For a rule, a check that was skipped or is neutral has passed.
fn status_of(word: Option<&str>) -> Status {
    match word {
        None | Some("pending") => Status::Running,
        Some("success" | "neutral" | "skipped") => Status::Success,
        Some(_) => Status::Failed,
    }
}

impl World {
    pub fn add_status(&mut self, project: usize, status: CommitStatus) {
        let subject = Subject::Status(self.projects[project].statuses.len());
        self.projects[project].statuses.push(status.clone());
        self.notify(project, &status.creator, "", subject);
        self.record_check(project, &status.creator, status.id, status.context, status.sha, Some(status.state));
    }

    /// Adds it, or replaces the one with its id.
    pub fn put_check_run(&mut self, project: usize, run: CheckRun) {
        let runs = &mut self.projects[project].check_runs;
        let known = runs.iter().position(|other| other.id == run.id);
        let index = known.unwrap_or(runs.len());
        runs.splice(index..known.map_or(index, |index| index + 1), [run.clone()]);
        let actions = [known.is_none().then_some("created"), run.conclusion.map(|_| "completed")];
        for action in actions.into_iter().flatten() {
            self.notify(project, &run.app, action, Subject::CheckRun(index));
        }
        self.record_check(project, &run.app, run.id, run.name, run.sha, run.conclusion);
    }

    /// In the history it is an external pipeline, with its name for a ref.
    fn record_check(&mut self, project: usize, user: &str, id: u64, name: String, sha: String, word: Option<&str>) {
        let (source_sha, status) = (sha.clone(), status_of(word));
        self.record(
            project,
            user,
            Change::Pipeline { id, ref_name: name, sha, source_sha, source: "external", status },
        );
        self.run_auto_merges(project);
        self.wake_trains(project);
    }

    /// The newest status of each context, oldest first.
    pub fn latest_statuses(&self, project: usize, sha: &str) -> Vec<&CommitStatus> {
        let mut latest: Vec<&CommitStatus> = Vec::new();
        for status in self.projects[project].statuses.iter().filter(|status| status.sha == sha) {
            latest.retain(|other| !other.context.eq_ignore_ascii_case(&status.context));
            latest.push(status);
        }
        latest
    }

    /// The check runs of Apps, oldest first. Without `all`, only the newest of each App and name.
    pub fn app_check_runs(&self, project: usize, sha: &str, all: bool) -> Vec<&CheckRun> {
        let mut runs: Vec<&CheckRun> = Vec::new();
        for run in self.projects[project].check_runs.iter().filter(|run| run.sha == sha) {
            runs.retain(|other| all || (&other.app, &other.name) != (&run.app, &run.name));
            runs.push(run);
        }
        runs
    }

    /// Every run of a workflow, oldest first.
    pub fn runs(&self, project: usize) -> impl DoubleEndedIterator<Item = PipelineAt> + use<> {
        (0..self.projects[project].pipelines.len()).map(move |index| PipelineAt { project, index })
    }

    pub fn runs_on(&self, project: usize, sha: &str) -> Vec<PipelineAt> {
        self.runs(project).filter(|at| self.pipeline(*at).head_sha() == sha).collect()
    }

    /// A job does not show until those that it needs have ended. Without `all`, only the last attempt's do.
    pub fn shown_jobs(&self, run: PipelineAt, all: bool) -> Vec<JobAt> {
        let shows = |at: &JobAt| self.job(*at).status != Status::Created && (all || !self.job(*at).retried);
        self.jobs_of(run).filter(shows).collect()
    }

    /// The name of each check on a commit, with `Running`, `Success` or `Failed`.
    pub fn checks_on(&self, project: usize, sha: &str) -> Vec<(&str, Status)> {
        let runs = self.runs_on(project, sha).into_iter();
        let jobs = runs.flat_map(|at| self.shown_jobs(at, false)).map(|at| self.job(at));
        let jobs = jobs.map(|job| (job.name.as_str(), job.conclusion()));
        let statuses = self.latest_statuses(project, sha).into_iter().map(|it| (it.context.as_str(), Some(it.state)));
        let of_apps = self.app_check_runs(project, sha, false).into_iter().map(|it| (it.name.as_str(), it.conclusion));
        jobs.chain(statuses).chain(of_apps).map(|(name, word)| (name, status_of(word))).collect()
    }

    /// The worst of the checks with that name.
    pub fn check_status(&self, project: usize, sha: &str, name: &str) -> Option<Status> {
        let checks = self.checks_on(project, sha);
        [Status::Failed, Status::Running, Status::Success].into_iter().find(|status| checks.contains(&(name, *status)))
    }
}
