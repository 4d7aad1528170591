//! Commit statuses: jobs, trigger jobs, and what other systems post.

use serde_json::{Value, json};

use super::{Call, Reply, created};
use crate::error::{Failure, Outcome, require};
use crate::world::jobs::JobAt;
use crate::world::pipelines::PipelineAt;
use crate::world::statuses::Posted;
use crate::{Role, Status};

impl Call<'_> {
    pub fn post_status(&mut self, project: usize, sha: &str) -> Outcome<Reply> {
        require(self.world.is_at_least(self.user, project, Role::Developer), Failure::forbidden)?;
        let state = &self.world.projects[project];
        let sha = state.resolve(sha).ok_or_else(|| Failure::missing("Commit"))?;
        let status = match self.params.choice("state", &["pending", "running", "success", "failed", "canceled"])? {
            Some("pending") => Status::Pending,
            Some("running") => Status::Running,
            Some("success") => Status::Success,
            Some("failed") => Status::Failed,
            Some(_) => Status::Canceled,
            None => return Err(Failure::parameter("state", "is missing")),
        };
        let branch = state.branches.iter().find(|(_, tip)| state.repo.is_ancestor(&sha, tip)).map(|it| it.0.clone());
        let posted = Posted {
            ref_name: self.params.text("ref")?.or(branch).ok_or_else(|| Failure::missing("References for commit"))?,
            name: self.params.text("name")?.unwrap_or("default".into()),
            description: self.params.text("description")?,
            target_url: self.params.text("target_url")?,
            sha,
            status,
        };
        let at = self.world.post_status(self.user, project, posted);
        created(self.status_json(at))
    }

    pub fn list_statuses(&self, project: usize, revision: &str) -> Outcome<Reply> {
        let state = &self.world.projects[project];
        let sha = state.resolve(revision).ok_or_else(|| Failure::missing("Commit"))?;
        let (id, ref_name) = (self.params.number("pipeline_id")?, self.params.text("ref")?);
        let is_wanted = |at: &PipelineAt| {
            let it = self.world.pipeline(*at);
            it.sha == sha
                && it.source != "parent_pipeline"
                && id.is_none_or(|id| id == it.id)
                && ref_name.as_ref().is_none_or(|name| *name == it.ref_name)
        };
        let pipelines = (0..state.pipelines.len()).map(|index| PipelineAt { project, index }).filter(is_wanted);
        let all = self.params.is_set("all")?;
        let jobs = pipelines.flat_map(|at| self.world.jobs_of(at)).filter(|at| all || !self.world.job(*at).retried);
        self.page(jobs, |at| self.status_json(at))
    }

    fn status_json(&self, at: JobAt) -> Value {
        let (job, pipeline) = (self.world.job(at), self.world.pipeline(at.pipeline));
        let (description, target_url) = job.external.clone().unwrap_or_default();
        json!({
            "id": job.id, "sha": pipeline.sha, "ref": pipeline.ref_name, "status": job.status, "name": job.name,
            "target_url": target_url, "description": description, "allow_failure": job.allow_failure,
            "pipeline_id": pipeline.id,
        })
    }
}
