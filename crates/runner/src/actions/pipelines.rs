//! Reading how CI stands on the run's merge request, or on the one that it was asked about.

use pinard_forge::{Diagnosis, FailedJobs, MergeRequest};
use pinard_policy::Ci;
use pinard_types::action::PipelineState;

use super::Call;
use crate::{Error, Result};

impl Call<'_> {
    pub(super) async fn read_pipeline(&self) -> Result<PipelineState> {
        let (ci, failed) = self.failed_jobs().await?;
        let branch = self.run.requested_mr().map_or(self.run.branch(), |(_, mr)| &mr.source);
        let diagnosis = if failed.is_empty() {
            Some(Diagnosis::default())
        } else {
            self.repository.api().await?.diagnose(&failed, branch).await?
        };
        Ok(match diagnosis {
            Some(diagnosis) => PipelineState { status: ci.as_str().into(), jobs: diagnosis.reports },
            None => PipelineState { status: Ci::Running.as_str().into(), jobs: vec![] },
        })
    }

    /// On a person's merge request, a head that the request has not authorised has none.
    pub(super) async fn failed_jobs(&self) -> Result<(Ci, FailedJobs)> {
        let (api, iid) = (self.repository.api().await?, self.step.mr()?);
        let iid = iid.ok_or_else(|| Error::refused("this run has no merge request; call open_mr first"))?;
        let is_authorised = |mr: &MergeRequest| self.run.request().is_none() || self.run.base() == Some(&mr.sha);
        let Some(mr) = api.mr(iid).await?.filter(is_authorised) else { return Ok((Ci::Absent, vec![])) };
        let pipelines = api.pipelines_of(&mr).await?;
        Ok((Ci::of(&pipelines), api.failures(&pipelines).await?))
    }
}
