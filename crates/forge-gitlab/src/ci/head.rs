//! Finding the pipelines of a merge request's head, and what their statuses hide.

use std::collections::BTreeSet;

use pinard_forge::{MergeRequest, PipelineStatus, Result};

use super::selection::{is_of_the_train, tests_of_head, with_downstream};
use crate::{client::ProjectClient, records::status, wire::Pipeline};

/// The pipelines of a merge request's head.
#[derive(Default)]
pub(crate) struct Head {
    /// Those that decide whether it is green, each with its [true status](ProjectClient::true_status).
    pub pipelines: Vec<Pipeline>,
    /// Those of them that start no others.
    pub without_triggers: BTreeSet<u64>,
    /// The newest of a merge train, if it came after them.
    pub train: Option<Pipeline>,
}

impl ProjectClient {
    pub async fn head(&self, mr: &MergeRequest, without_triggers: &BTreeSet<u64>) -> Result<Head> {
        // The list was read later than `head_pipeline`, so its copy of a pipeline wins.
        let all: Vec<_> =
            mr.details.read::<Option<Pipeline>>()?.into_iter().chain(self.mr_pipelines(mr.iid).await?).collect();
        let merged_results = format!("refs/merge-requests/{}/merge", mr.iid);
        let newest_merged =
            all.iter().filter(|it| it.git_ref == merged_results && mr.sha != *it.sha).max_by_key(|it| it.id);
        // Such a pipeline runs on a temporary merge commit, and only its parents tell which head it tested.
        let from_head = match newest_merged {
            Some(pipeline) if self.parents(&pipeline.sha).await?.iter().any(|parent| mr.sha == **parent) => {
                Some(pipeline.id)
            }
            _ => None,
        };
        let train = all.iter().filter(|it| is_of_the_train(it)).max_by_key(|it| it.id).cloned();
        let pipelines = tests_of_head(all.into_iter().filter(|it| mr.sha == *it.sha || Some(it.id) == from_head));
        let train = train.filter(|train| pipelines.iter().any(|it| it.id < train.id));
        let mut head = Head { pipelines, train, ..Head::default() };
        for pipeline in &mut head.pipelines {
            let is_known =
                without_triggers.contains(&pipeline.id) && matches!(pipeline.status.as_str(), "success" | "running");
            if is_known || self.true_status(pipeline).await? == Some(0) {
                head.without_triggers.insert(pipeline.id);
            }
        }
        Ok(head)
    }

    /// Gives a pipeline the status that it would have if nothing were hidden: not what it has started, and not a red job
    /// beside one that waits. Says how many trigger jobs it has, if it had to look.
    pub async fn true_status(&self, pipeline: &mut Pipeline) -> Result<Option<usize>> {
        if !matches!(pipeline.status.as_str(), "success" | "failed" | "manual" | "scheduled" | "running") {
            return Ok(None);
        }
        let triggers = self.triggers_below(pipeline.id).await?;
        let downstream = triggers.iter().filter_map(|trigger| trigger.downstream_pipeline.clone());
        let all: Vec<_> = std::iter::once(pipeline.clone()).chain(downstream).collect();
        pipeline.status = with_downstream(&all).into();
        if self.is_held_up(&all).await? && !self.is_sound(pipeline).await? {
            pipeline.status = "failed".into();
        }
        Ok(Some(triggers.len()))
    }

    /// Whether one of these waits for a manual or delayed job, and nothing runs but the trigger jobs that wait for that.
    async fn is_held_up(&self, pipelines: &[Pipeline]) -> Result<bool> {
        if !pipelines.iter().any(|pipeline| matches!(pipeline.status.as_str(), "manual" | "scheduled")) {
            return Ok(false);
        }
        for pipeline in pipelines.iter().filter(|pipeline| status(&pipeline.status) == PipelineStatus::Running) {
            if !self.is_own(pipeline.project_id) || self.has_active_jobs(pipeline.id).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn is_sound(&self, pipeline: &Pipeline) -> Result<bool> {
        // The search for failed jobs passes over what it may not read, which here must not pass for none.
        self.jobs(pipeline.id).await?;
        Ok(self.failed_jobs_below(pipeline.id).await?.is_empty()
            && self.failed_statuses(pipeline.id, &pipeline.sha, &pipeline.git_ref).await?.is_empty())
    }

    /// Whether what has that project's id, if any, is in this project.
    pub fn is_own(&self, project: Option<u64>) -> bool {
        project.is_none_or(|id| id == self.id)
    }
}
