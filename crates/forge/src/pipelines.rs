//! What CI says of a commit: pipelines, their failed jobs, and the jobs' logs.

use jiff::Timestamp;
use pinard_types::{BranchName, FailedJob, Sha};

/// One run of CI on one commit: a pipeline, a workflow's run, or what other systems have reported.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pipeline {
    pub id: u64,
    /// None for the project that was asked.
    pub project_id: Option<u64>,
    pub sha: Sha,
    /// The branch, tag or other ref that it ran for.
    pub git_ref: String,
    pub status: PipelineStatus,
    pub web_url: String,
    pub created_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PipelineStatus {
    /// Or about to run.
    Running,
    Passed,
    Failed,
    Cancelled,
    /// It was skipped, or waits for a person to start a job.
    Stopped,
    /// It waits for something that may come by itself, or the forge has a status that its adapter does not know.
    #[default]
    Waiting,
}

/// A job that has failed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    /// Tells its failures apart, on a forge where a job keeps its id when it runs again; else 0.
    pub attempt: u64,
    /// The project that it ran in.
    pub project_id: u64,
    pub name: String,
    pub cause: Cause,
    /// The forge's word for that, such as `script_failure`.
    pub failure_reason: String,
    /// The pipeline that it only stands for, since that has failed and shows no failed job.
    pub downstream_pipeline: Option<Pipeline>,
}

impl Job {
    /// What a run is told of it.
    pub fn report(&self, excerpt: String) -> FailedJob {
        FailedJob { id: Some(self.id), name: self.name.clone(), failure_reason: self.failure_reason.clone(), excerpt }
    }
}

/// What a run is told of a failure that another system has reported, with whatever that said.
pub fn external_failure(forge: &str, name: String, said: [Option<String>; 2]) -> FailedJob {
    let what = format!(
        "Another system reported this failure to {forge}. It is no job of the CI configuration, and has no log."
    );
    let lines: Vec<_> = [what].into_iter().chain(said.into_iter().flatten()).collect();
    FailedJob { id: None, name, failure_reason: "external_status".into(), excerpt: lines.join("\n") }
}

/// What a job's failure points to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Cause {
    /// The script, or anything unknown.
    #[default]
    Code,
    /// A second try may well pass.
    Infrastructure,
    /// The same. If it does not, either the job asks for the wrong runner or there is none.
    NoRunner,
    /// Either the CI configuration or a setting of the forge's or the runner's.
    Settings,
    /// A quota, a block or somebody's decision.
    Account,
}

/// Each failed pipeline with its failed jobs, those of the pipelines that it started included.
pub type FailedJobs = Vec<(Pipeline, Vec<Job>)>;

/// All that the forge tells of a failure.
#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    /// What the run is told.
    pub reports: Vec<FailedJob>,
    /// The jobs whose logs the forge does not show.
    pub unread: Vec<u64>,
    /// Another system has reported a failure.
    pub is_external: bool,
    pub not_started: Vec<NotStarted>,
}

impl Diagnosis {
    /// More failed jobs than this are named without their logs, to bound the prompt.
    pub const MOST_LOGS: usize = 5;
}

/// A pipeline that has failed, and shows no job that did.
#[derive(Debug, Clone, Default)]
pub struct NotStarted {
    pub url: String,
    /// The forge's words, if it gives a reason.
    pub error: Option<String>,
    pub is_config_error: bool,
}

/// A merge whose pipelines are followed.
#[derive(Debug, Clone, Copy)]
pub struct Landing<'a> {
    /// What it was merged as.
    pub sha: &'a Sha,
    pub source: &'a BranchName,
    pub target: &'a BranchName,
    pub merged_at: Timestamp,
    /// Pipelines have had their time to appear.
    pub is_past_grace: bool,
}

/// The pipelines that test a merge.
#[derive(Debug, Clone, Default)]
pub struct Landed {
    /// The commit that the target was tested at, if that is not the one that was asked about.
    pub tested_as: Option<Sha>,
    /// The target's, and each tag's. Where a later push has cancelled the target's, that push's stands in its place.
    pub pipelines: Vec<Pipeline>,
}
