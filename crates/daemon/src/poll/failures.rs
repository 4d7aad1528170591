//! Finding out why pipelines failed, and whether the change can be the cause.

use pinard_forge::{Pipeline, PipelineStatus};
use pinard_policy::mr::{ConfigChange, Failure};
use pinard_runner::Result;
use pinard_types::Sha;

use super::Tracked;

impl Tracked<'_> {
    /// Why the failed ones among `pipelines` failed. None if one has been retried meanwhile: they then read as running.
    ///
    /// `commit` is the merge request's head, or what it was merged as.
    pub(super) async fn failure(self, pipelines: &mut [Pipeline], commit: &Sha) -> Result<Option<Failure>> {
        let (api, watch) = (self.repository.api().await?, self.watch);
        let mut failure = Failure { jobs: api.failures(pipelines).await?, ..Failure::default() };
        if !watch.is_new(&failure) {
            return Ok(Some(failure));
        }
        let Some(diagnosis) =
            api.diagnose(&failure.jobs, if watch.is_merged() { &watch.target } else { &watch.branch }).await?
        else {
            pipelines
                .iter_mut()
                .filter(|it| it.status == PipelineStatus::Failed)
                .for_each(|it| it.status = PipelineStatus::Running);
            return Ok(None);
        };
        failure.diagnosis = diagnosis;
        if failure.may_be_the_configuration() {
            failure.change = Box::pin(self.config_change(commit)).await?;
        }
        Ok(Some(failure))
    }

    async fn config_change(self, commit: &Sha) -> Result<ConfigChange> {
        let Self { repository, watch, .. } = self;
        let (api, project, mirror) = (repository.api().await?, repository.project().await?, repository.fetch().await?);
        let before =
            if watch.is_merged() { api.first_parent(commit).await? } else { repository.tip(&watch.target).await? };
        let Some(before) = before else { return Ok(ConfigChange::default()) };
        let changed_files =
            if mirror.has(commit).await? { mirror.changed_files(&before, commit).await? } else { vec![] };
        let ci_files =
            changed_files.iter().filter(|path| repository.dialect().is_ci_file(path, &project)).cloned().collect();
        Ok(ConfigChange { changed_files, ci_files, errors_before: api.config_errors(&before).await? })
    }
}
