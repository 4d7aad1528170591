//! Makes pipelines of what is said of a commit: one of each workflow's run, and one of all that other systems report.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Cause, Job, MergeRequest, Pipeline, PipelineStatus};
use pinard_types::Sha;

use crate::wire::{self, CheckRun, Status, WorkflowRun};

/// It is set in the id of other systems' pipeline, and in that of no workflow's run.
const OF_OTHERS: u64 = 1 << 52;
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_OUTAGE: SignedDuration = SignedDuration::from_hours(3);
/// After this, another system is taken to wait for a person.
const LONGEST_CHECK: SignedDuration = SignedDuration::from_hours(1);

/// A check run or a commit status.
#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub id: u64,
    pub name: String,
    pub status: PipelineStatus,
    pub words: Option<String>,
    pub url: Option<String>,
    pub created_at: Option<Timestamp>,
    /// It is a job's, and its workflow's run says whether it counts.
    pub is_a_job: bool,
}

fn status(status: Option<&str>, conclusion: Option<&str>) -> PipelineStatus {
    match (status, conclusion) {
        (Some("queued" | "in_progress" | "requested" | "pending"), _) => PipelineStatus::Running,
        (Some("completed"), Some("success")) => PipelineStatus::Passed,
        (Some("completed"), Some("failure" | "timed_out" | "startup_failure")) => PipelineStatus::Failed,
        (Some("completed"), Some("cancelled")) => PipelineStatus::Cancelled,
        (Some("completed"), Some("skipped" | "neutral")) => PipelineStatus::Stopped,
        // Such as `action_required`, or `waiting` for a deployment to be approved.
        _ => PipelineStatus::Waiting,
    }
}

impl Report {
    pub fn seen_at(self, now: Timestamp) -> Self {
        let is_stale = self.created_at.is_some_and(|time| now.duration_since(time) > LONGEST_CHECK);
        if is_stale && self.status == PipelineStatus::Running {
            Self { status: PipelineStatus::Waiting, ..self }
        } else {
            self
        }
    }
}

impl From<CheckRun> for Report {
    fn from(check: CheckRun) -> Self {
        // A job can make more check runs in the name of Actions, as for a test report.
        let is_a_job = check.app.is_some_and(|app| app.slug == "github-actions")
            && check.details_url.as_ref().is_some_and(|url| url.ends_with(&format!("/job/{}", check.id)));
        let words: Vec<_> = [check.output.title, check.output.summary].into_iter().flatten().collect();
        Self {
            id: check.id,
            name: check.name,
            status: status(Some(&check.status), check.conclusion.as_deref()),
            words: Some(pinard_types::text::bounded(&words.join("\n"), 4000)).filter(|it| !it.is_empty()),
            url: check.details_url.or(check.html_url),
            created_at: check.started_at,
            is_a_job,
        }
    }
}

impl From<Status> for Report {
    fn from(status: Status) -> Self {
        Self {
            id: status.id,
            name: status.context,
            status: match &*status.state {
                "pending" => PipelineStatus::Running,
                "success" => PipelineStatus::Passed,
                "failure" | "error" => PipelineStatus::Failed,
                _ => PipelineStatus::Waiting,
            },
            words: status.description,
            url: status.target_url,
            created_at: Some(status.created_at),
            is_a_job: false,
        }
    }
}

impl From<&WorkflowRun> for Pipeline {
    fn from(run: &WorkflowRun) -> Self {
        Self {
            id: run.id,
            project_id: None,
            sha: run.head_sha.as_str().into(),
            git_ref: run.head_branch.clone().unwrap_or_default(),
            status: status(run.status.as_deref(), run.conclusion.as_deref()),
            web_url: run.html_url.clone(),
            created_at: Some(run.created_at),
        }
    }
}

pub(crate) fn is_of_others(pipeline: u64) -> bool {
    pipeline & OF_OTHERS != 0
}

/// Whether a run of a pull request's head is the pull request's. Anybody can push that commit to a fork, under any name.
pub(crate) fn is_for(run: &WorkflowRun, mr: &MergeRequest) -> bool {
    let branch = run.head_branch.as_deref().unwrap_or_default();
    let is_from_here = run.head_repository.as_ref().is_some_and(|it| it.id == mr.project_id);
    // What GitHub starts by itself, such as code scanning, has the pull request's ref.
    (mr.source_branch == *branch && is_from_here != mr.is_from_fork)
        || (is_from_here && branch.starts_with(&format!("refs/pull/{}/", mr.iid)))
}

/// Whether a stranger's comment can have started a run of a pull request's head. Its log may then quote that comment.
pub(crate) fn may_quote_a_stranger(run: &WorkflowRun) -> bool {
    run.event.starts_with("pull_request_review")
}

/// A workflow can run again for the same commit and event, as when a pull request gets a label, and then its last run
/// counts. One that had nothing to do replaces none, and spoils nothing unless all are so.
pub(crate) fn pipelines(sha: &Sha, git_ref: &str, runs: &[WorkflowRun], reports: &[Report]) -> Vec<Pipeline> {
    use PipelineStatus::{Cancelled, Failed, Running, Stopped, Waiting};
    let mut runs: Vec<_> = runs.iter().map(|run| (run, Pipeline::from(run))).collect();
    runs.sort_by_key(|(run, pipeline)| (pipeline.status != Stopped, run.id));
    let last: BTreeMap<_, _> =
        runs.into_iter().map(|(run, it)| ((run.workflow_id, &*run.event, &run.head_branch), it)).collect();
    // A push's run gives way to the pull request's, where the two share a concurrency group.
    let has_given_way = |&(workflow, event, branch): &_, pipeline: &Pipeline| {
        (event, pipeline.status) == ("push", Cancelled)
            && last.get(&(workflow, "pull_request", branch)).is_some_and(|it| it.status != Stopped)
    };
    let mut all: Vec<_> = last.iter().filter(|(key, it)| !has_given_way(key, it)).map(|(_, it)| it.clone()).collect();
    let is_red = all.iter().any(|it| it.status == Failed);
    // Some systems report nothing until somebody has approved, which nobody does while a workflow is red.
    let others = of_others(sha, git_ref, reports);
    all.extend(others.map(|it| if is_red && it.status == Running { Pipeline { status: Waiting, ..it } } else { it }));
    if all.iter().any(|it| it.status != Stopped) {
        all.retain(|it| it.status != Stopped);
    }
    all
}

/// Whether a workflow that has run for an `earlier` head may yet start for one that is so old and has these runs.
///
/// It may also have no reason to, so the wait ends. With no run at all, Actions itself may be down.
pub(crate) fn is_a_run_late(runs: &[WorkflowRun], earlier: &[WorkflowRun], age: SignedDuration) -> bool {
    let is_missing = |old: &WorkflowRun| {
        matches!(&*old.event, "push" | "pull_request") && runs.iter().all(|run| run.workflow_id != old.workflow_id)
    };
    age < if runs.is_empty() { LONGEST_OUTAGE } else { LONGEST_DELAY } && earlier.iter().any(is_missing)
}

/// Its id changes with each failure, so that a second one is not taken for the first.
fn of_others(sha: &Sha, git_ref: &str, reports: &[Report]) -> Option<Pipeline> {
    use PipelineStatus::{Cancelled, Failed, Passed, Running, Stopped, Waiting};
    let others = || reports.iter().filter(|report| !report.is_a_job);
    let worst = [Running, Failed, Cancelled, Waiting, Passed, Stopped]
        .into_iter()
        .find_map(|status| others().find(|it| it.status == status))?;
    let mut failures: Vec<_> = others().filter(|report| report.status == Failed).map(|report| report.id).collect();
    failures.sort_unstable();
    Some(Pipeline {
        id: OF_OTHERS | u64::from(crc32fast::hash(format!("{sha}{failures:?}").as_bytes())),
        project_id: None,
        sha: sha.clone(),
        git_ref: git_ref.into(),
        status: worst.status,
        web_url: worst.url.clone().unwrap_or_default(),
        created_at: others().filter_map(|report| report.created_at).min(),
    })
}

/// The jobs that have made a run fail. One that takes too long is cancelled, and so are a failed one's siblings.
pub(crate) fn failed_jobs(jobs: Vec<wire::Job>, project_id: u64) -> Vec<Job> {
    let ended = |conclusion: &Option<String>, ways: &[&str]| conclusion.as_deref().is_some_and(|it| ways.contains(&it));
    let failed = ["failure", "timed_out"];
    let ways: &[_] = if jobs.iter().any(|job| ended(&job.conclusion, &failed)) { &failed } else { &["cancelled"] };
    let job = |job: wire::Job| {
        let (cause, reason) = match job.steps.iter().find(|step| ended(&step.conclusion, &failed)) {
            _ if !ended(&job.conclusion, &["failure"]) => (Cause::Code, "timed_out"),
            // As when the account's minutes are spent, or an environment does not take the branch.
            _ if job.steps.is_empty() => (Cause::Account, "not_started"),
            Some(step) if step.name == "Set up job" => (Cause::NoRunner, "set_up_failed"),
            Some(_) => (Cause::Code, "script_failure"),
            None => (Cause::Infrastructure, "runner_lost"),
        };
        Job { id: job.id, project_id, name: job.name, cause, failure_reason: reason.into(), ..Job::default() }
    };
    jobs.into_iter().filter(|job| ended(&job.conclusion, ways)).map(job).collect()
}
