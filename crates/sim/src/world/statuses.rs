//! Commit statuses that other systems post. Each becomes a job of a pipeline, which no runner runs.

use std::sync::Arc;

use super::World;
use super::jobs::JobAt;
use crate::ci::config::JobSpec;
use crate::{Job, Pipeline, Status};

pub(crate) struct Posted {
    pub sha: String,
    pub ref_name: String,
    pub name: String,
    pub status: Status,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

impl World {
    /// It joins the newest pipeline of its commit and ref, or else gets one of its own.
    pub fn post_status(&mut self, user: &str, project: usize, posted: Posted) -> JobAt {
        let Posted { sha, ref_name, name, status, description, target_url } = posted;
        let is_for_it = |it: &&Pipeline| it.sha == sha && it.ref_name == ref_name && it.source != "parent_pipeline";
        let newest = self.projects[project].pipelines.iter().rfind(is_for_it).map(|pipeline| pipeline.id);
        let pipeline = self.find_pipeline(project, |it| Some(it.id) == newest).unwrap_or_else(|| {
            let (user, source_sha) = (user.into(), sha.clone());
            let own = Pipeline { sha, source_sha, ref_name, user, source: "external", ..Pipeline::default() };
            self.store_pipeline(project, own)
        });
        let spec = JobSpec { name, stage: "external".into(), stage_index: usize::MAX, ..JobSpec::default() };
        let job = Job { status, external: Some((description, target_url)), ..self.new_job(Arc::new(spec)) };
        let jobs = &mut self.pipeline_mut(pipeline).jobs;
        jobs.iter_mut().filter(|old| old.external.is_some() && old.name == job.name).for_each(|old| old.retried = true);
        jobs.push(job);
        let index = jobs.len() - 1;
        self.advance(pipeline);
        self.open_mrs(project).into_iter().for_each(|target| self.update_head_pipeline(target));
        JobAt { pipeline, index }
    }
}
