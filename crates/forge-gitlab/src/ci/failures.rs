//! Finding out why pipelines failed.

use pinard_forge::{Diagnosis, FailedJobs, NotStarted, Pipeline, Result, external_failure};
use pinard_types::FailedJob;

use crate::{client::ProjectClient, wire::CommitStatus};

impl ProjectClient {
    pub(super) async fn read_failure(&self, failed: &FailedJobs, branch: &str) -> Result<Option<Diagnosis>> {
        let (mut diagnosis, jobs) = (Diagnosis::default(), || failed.iter().flat_map(|(_, jobs)| jobs));
        let mut unexplained: Vec<_> = jobs().filter_map(|job| job.downstream_pipeline.clone()).collect();
        for (pipeline, jobs) in failed {
            // A retried job leaves the list of failed ones, and what is left must not pass for a new failure.
            if self.is_retried(pipeline.id, &unexplained).await? {
                return Ok(None);
            }
            let statuses = self.failed_statuses(pipeline.id, &pipeline.sha, &pipeline.git_ref).await?;
            if statuses.is_empty() && jobs.is_empty() {
                unexplained.push(pipeline.clone());
            }
            diagnosis.is_external |= !statuses.is_empty();
            diagnosis.reports.extend(statuses.into_iter().map(external));
        }
        let real: Vec<_> = jobs().filter(|job| job.downstream_pipeline.is_none()).collect();
        for (number, job) in real.into_iter().enumerate() {
            let excerpt = match number < Diagnosis::MOST_LOGS {
                true => self.beside(job.project_id).log_excerpt(job.id).await?,
                false => Some(String::new()),
            };
            // A job that never ran, such as a trigger that failed, has no log to miss.
            diagnosis
                .unread
                .extend(Some(job.id).filter(|_| excerpt.is_none() && job.failure_reason == "script_failure"));
            diagnosis.reports.push(job.report(excerpt.unwrap_or("[GitLab shows no log of this job.]".into())));
        }
        for pipeline in unexplained {
            self.explain(pipeline, branch, &mut diagnosis).await?;
        }
        Ok(Some(diagnosis))
    }

    /// A pipeline's status follows its jobs only after a moment, and so do those of the `downstream` ones.
    async fn is_retried(&self, id: u64, downstream: &[Pipeline]) -> Result<bool> {
        let own: Vec<_> =
            downstream.iter().filter(|it| self.is_own(it.project_id)).map(|it| it.id).chain([id]).collect();
        for id in own {
            if self.has_active_jobs(id).await? {
                return Ok(true);
            }
        }
        let Some(mut pipeline) = self.pipeline(id).await? else { return Ok(false) };
        self.true_status(&mut pipeline).await?;
        Ok(pipeline.status != "failed")
    }

    /// Adds what GitLab tells of a pipeline that has failed with no failed job.
    async fn explain(&self, pipeline: Pipeline, branch: &str, diagnosis: &mut Diagnosis) -> Result<()> {
        let error = match self.is_own(pipeline.project_id) {
            true => self.start_error(&self.details().await?.path, pipeline.id, branch).await?,
            false => None,
        };
        let is_config_error = error.as_ref().is_some_and(|error| error.is_config);
        let (name, reason) =
            if is_config_error { (".gitlab-ci.yml", "config_error") } else { ("pipeline", "not_started") };
        let error = error.map(|error| error.message);
        let excerpt =
            error.clone().unwrap_or_else(|| format!("{} failed, and GitLab shows no failed job.", pipeline.web_url));
        diagnosis.reports.push(FailedJob { id: None, name: name.into(), failure_reason: reason.into(), excerpt });
        diagnosis.not_started.push(NotStarted { url: pipeline.web_url, error, is_config_error });
        Ok(())
    }
}

fn external(CommitStatus { name, description, target_url, .. }: CommitStatus) -> FailedJob {
    external_failure("GitLab", name, [description, target_url])
}
