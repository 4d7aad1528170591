//! What can be asked of a project's CI.

use async_trait::async_trait;
use pinard_types::{BranchName, Sha};

use crate::{
    Diagnosis, FailedJobs, Job, Landed, Landing, LocalGit, MergeRequest, Pipeline, PipelineStatus, Result, Scope,
    TaskResult, log::LogReader,
};

/// A project's CI. A read fails as [`Hidden`](crate::ErrorKind::Hidden) if CI is on and this account may not see it.
#[async_trait]
pub trait Pipelines: Send + Sync {
    /// Those of these pipelines that surely still run. A forge that cannot tell of many at once names none.
    async fn still_running(&self, _ids: &[u64]) -> Result<Vec<u64>> {
        Ok(vec![])
    }

    /// Those that decide whether a merge request's head is green.
    async fn pipelines_of(&self, mr: &MergeRequest) -> Result<Vec<Pipeline>>;

    async fn pipelines_after(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Landed>;

    /// The jobs that made a pipeline fail, those of the pipelines that it started included.
    async fn failed_jobs(&self, pipeline: &Pipeline) -> Result<Vec<Job>>;

    /// The failed ones among `pipelines`, each with those jobs.
    async fn failures(&self, pipelines: &[Pipeline]) -> Result<FailedJobs> {
        let mut failures = vec![];
        for pipeline in pipelines.iter().filter(|pipeline| pipeline.status == PipelineStatus::Failed) {
            failures.push((pipeline.clone(), self.failed_jobs(pipeline).await?));
        }
        Ok(failures)
    }

    /// Reads the logs and the reasons. None if something has been run again meanwhile. `branch` has the commit.
    async fn diagnose(&self, failed: &FailedJobs, branch: &BranchName) -> Result<Option<Diagnosis>>;

    /// What is wrong with the CI configuration at a commit; none if the forge does not tell.
    async fn config_errors(&self, sha: &Sha) -> Result<Option<Vec<String>>>;

    /// Gives `reader` the log of a job. False if the log is hidden or gone.
    ///
    /// It refuses a job outside the `scope`: the log of another branch holds text that nobody has accepted.
    async fn read_log(&self, job: u64, scope: &Scope, reader: &mut dyn LogReader) -> TaskResult<bool>;

    /// Runs a pipeline's failed and cancelled jobs again. With `is_repeat`, only if they are still these.
    async fn retry_jobs(&self, pipeline: u64, jobs: &[u64], is_repeat: bool) -> Result<()>;

    /// Starts a new pipeline for a merge request's head, and gives its id.
    async fn run_pipeline(&self, mr: u64) -> Result<u64>;
}
