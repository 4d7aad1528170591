//! Finding and reading the log of a job of Actions.
//!
//! A status names its run by a number that counts within the repository, and the API wants one that counts within the
//! whole Gitea. Up to 1.25, only the repository's owner may list the runs to get from the one to the other.

use parking_lot::Mutex;
use pinard_forge::{Result, log::LogReader, unless_denied};
use pinard_forge_http::encode;
use pinard_types::Sha;
use reqwest::Method;

use super::statuses::JobPage;
use crate::{client::RepoClient, wire};

impl RepoClient {
    /// False if the log is hidden or gone.
    pub(super) async fn stream_log(&self, sha: &Sha, page: JobPage, reader: &mut dyn LogReader) -> Result<bool> {
        let (http, reader) = (&self.client.http, &Mutex::new(reader));
        let route = &match self.job_id(sha, page).await? {
            Some(id) => format!("/api/v1{}", self.route(format!("actions/jobs/{id}/logs")).await?),
            // The download of the job's page takes no token, and so works for a public repository alone.
            None => format!("/{}/actions/runs/{}/jobs/{}/logs", self.repository().await?.full_name, page.run, page.job),
        };
        let read = || async {
            let response = http.send(Method::GET, route, None).await?;
            // It leads to the page for signing in.
            if response.status().is_redirection() {
                return Ok(false);
            }
            http.read_workflow_log(http.checked(&Method::GET, route, response).await?, reader).await?;
            Ok(true)
        };
        match http.retrying(read).await {
            // Gitea says so of a job that never started, and of a log whose file has been removed.
            Err(error) if error.status == Some(500) => Ok(false),
            read => unless_denied(read),
        }
    }

    async fn job_id(&self, sha: &Sha, JobPage { run, job }: JobPage) -> Result<Option<u64>> {
        let is_the_run =
            |it: &wire::ActionsItem| *sha == *it.head_sha && it.html_url.ends_with(&format!("/runs/{run}"));
        // The two numbers are the same for as long as no other repository has had a run.
        let mut found = unless_denied(self.get(&format!("actions/runs/{run}")).await.map(Some))?.filter(is_the_run);
        if found.is_none() {
            let route = self.route(format!("actions/runs?head_sha={}", encode(sha))).await?;
            found = unless_denied(self.client.list_in(&route, "/workflow_runs").await)?.into_iter().find(is_the_run);
        }
        let Some(found) = found else { return Ok(None) };
        let jobs: Vec<wire::ActionsItem> = unless_denied(
            self.client.list_in(&self.route(format!("actions/runs/{}/jobs", found.id)).await?, "/jobs").await,
        )?;
        Ok(jobs.iter().find(|it| it.html_url.ends_with(&format!("/jobs/{job}"))).map(|it| it.id))
    }
}
