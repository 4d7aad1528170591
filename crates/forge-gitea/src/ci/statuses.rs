//! Makes pipelines of a commit's statuses: one of each run of Actions, and one of all that other systems report.

use std::collections::BTreeMap;

use pinard_forge::{Pipeline, PipelineStatus, fits_wildcards};
use pinard_types::Sha;

use crate::wire::Status;

/// More jobs than a run can have.
const JOBS_A_RUN: u64 = 1000;

/// A job of Actions, by the two numbers in its page's address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct JobPage {
    pub run: u64,
    pub job: u64,
}

impl JobPage {
    /// None for another system's status.
    pub fn of(status: &Status) -> Option<Self> {
        let (run, job) = status.target_url.rsplit_once("/actions/runs/")?.1.split_once("/jobs/")?;
        Some(Self { run: run.parse().ok()?, job: job.parse().ok()? })
    }

    /// The id that Pinard knows the job by. Gitea's own is in no status.
    pub fn id(self) -> u64 {
        self.run.saturating_mul(JOBS_A_RUN).saturating_add(self.job)
    }
}

pub(crate) fn status(status: &Status) -> PipelineStatus {
    match status.status.as_str() {
        "pending" => PipelineStatus::Running,
        // Gitea's own rules let a warning pass.
        "success" | "warning" => PipelineStatus::Passed,
        "skipped" => PipelineStatus::Stopped,
        // Only its words tell a cancelled job from one that has failed.
        "failure" if JobPage::of(status).is_some() && status.description == "Has been cancelled" => {
            PipelineStatus::Cancelled
        }
        "failure" | "error" => PipelineStatus::Failed,
        _ => PipelineStatus::Waiting,
    }
}

/// The statuses of each pipeline, by its id.
///
/// That of other systems' statuses changes with each report, so that a second failure is not taken for the first.
pub(crate) fn by_pipeline(sha: &Sha, statuses: Vec<Status>) -> BTreeMap<u64, Vec<Status>> {
    let (own, mut others): (Vec<_>, Vec<_>) = statuses.into_iter().partition(|it| JobPage::of(it).is_some());
    let mut pipelines = BTreeMap::<u64, Vec<Status>>::new();
    for status in own {
        pipelines.entry(JobPage::of(&status).map_or(0, |page| page.run)).or_default().push(status);
    }
    others.sort_by_key(|status| status.id);
    let failures: Vec<_> = others.iter().filter(|it| status(it) == PipelineStatus::Failed).map(|it| it.id).collect();
    let id = 1 << 32 | u64::from(crc32fast::hash(format!("{sha}{failures:?}").as_bytes()));
    pipelines.extend((!others.is_empty()).then_some((id, others)));
    pipelines
}

/// The pipelines of a commit on a Gitea at `url`. A workflow with nothing to run spoils nothing, unless all are so.
pub(crate) fn pipelines(sha: &Sha, git_ref: &str, statuses: Vec<Status>, url: &str) -> Vec<Pipeline> {
    let pipeline = |(id, statuses): (u64, Vec<Status>)| {
        use PipelineStatus::{Cancelled, Failed, Passed, Running, Stopped, Waiting};
        let has = |wanted: &PipelineStatus| statuses.iter().any(|it| status(it) == *wanted);
        let joint = [Running, Failed, Cancelled, Waiting, Passed].into_iter().find(has).unwrap_or(Stopped);
        let page = statuses.iter().find(|it| status(it) == joint).map(|it| it.target_url.as_str()).unwrap_or_default();
        // The address of a job lacks the host, and has any path prefix.
        let origin = url.match_indices('/').nth(2).map_or(url, |(at, _)| &url[..at]);
        let web_url = if page.starts_with('/') { format!("{origin}{page}") } else { page.to_owned() };
        let created_at = statuses.iter().map(|status| status.created_at).min();
        Pipeline { id, project_id: None, sha: sha.clone(), git_ref: git_ref.into(), status: joint, web_url, created_at }
    };
    let mut all: Vec<_> = by_pipeline(sha, statuses).into_iter().map(pipeline).collect();
    if all.iter().any(|it| it.status != PipelineStatus::Stopped) {
        all.retain(|it| it.status != PipelineStatus::Stopped);
    }
    all
}

/// The first of a branch's required checks that none of the statuses answers to.
pub(crate) fn missing<'a>(required: &'a [String], statuses: &[Status]) -> Option<&'a String> {
    // Gitea takes more of a glob than the star. A pattern with any of that is left for it to judge.
    let plain = required.iter().filter(|pattern| !pattern.contains(['?', '[', '{', '\\']));
    plain.into_iter().find(|pattern| !statuses.iter().any(|status| fits_wildcards(pattern, &status.context)))
}
