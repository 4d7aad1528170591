//! Finding the pipelines that count, and what their statuses hide.

use std::collections::BTreeSet;

use pinard_forge_gitlab::ProjectClient;
use pinard_policy::mr::{Ci, is_of_the_train, tests_of_head, with_downstream};
use pinard_types::gitlab::{MergeRequest, Pipeline};

use crate::{
    error::{Error, Result},
    site::Site,
};

/// The pipelines of a merge request's head.
#[derive(Default)]
pub(super) struct Head {
    /// Those that decide whether it is green, each with its [`true_status`].
    pub pipelines: Vec<Pipeline>,
    /// Those of them that start no others.
    pub without_triggers: BTreeSet<u64>,
    /// The newest of a merge train, if it came after them.
    pub train: Option<Pipeline>,
}

/// The pipelines that decide whether the head is green, for an action on them. None if GitLab does not show them.
pub(crate) async fn of_head(api: &ProjectClient, mr: &MergeRequest) -> Result<Vec<Pipeline>> {
    match head(api, mr, &BTreeSet::new()).await {
        Err(error) if is_refusal(&error) => Ok(vec![]),
        head => Ok(head?.pipelines),
    }
}

pub(super) async fn head(api: &ProjectClient, mr: &MergeRequest, without_triggers: &BTreeSet<u64>) -> Result<Head> {
    // The list was read later than `head_pipeline`, so its copy of a pipeline wins.
    let all: Vec<_> = mr.head_pipeline.clone().into_iter().chain(api.mr_pipelines(mr.iid).await?).collect();
    let merged_results = format!("refs/merge-requests/{}/merge", mr.iid);
    let newest_merged = all.iter().filter(|it| it.git_ref == merged_results && it.sha != mr.sha).max_by_key(|it| it.id);
    // Such a pipeline runs on a temporary merge commit, and only its parents tell which head it tested.
    let from_head = match newest_merged {
        Some(pipeline) if api.parents(&pipeline.sha).await?.contains(&mr.sha) => Some(pipeline.id),
        _ => None,
    };
    let train = all.iter().filter(|it| is_of_the_train(it)).max_by_key(|it| it.id).cloned();
    let pipelines = tests_of_head(all.into_iter().filter(|it| it.sha == mr.sha || Some(it.id) == from_head));
    let train = train.filter(|train| pipelines.iter().any(|it| it.id < train.id));
    let mut head = Head { pipelines, train, ..Head::default() };
    for pipeline in &mut head.pipelines {
        let is_known =
            without_triggers.contains(&pipeline.id) && matches!(pipeline.status.as_str(), "success" | "running");
        if is_known || true_status(api, pipeline).await? == Some(0) {
            head.without_triggers.insert(pipeline.id);
        }
    }
    Ok(head)
}

/// Gives a pipeline the status that it would have if nothing were hidden: not what it has started, and not a red job
/// beside one that waits. Says how many trigger jobs it has, if it had to look.
pub(super) async fn true_status(api: &ProjectClient, pipeline: &mut Pipeline) -> Result<Option<usize>> {
    if !matches!(pipeline.status.as_str(), "success" | "failed" | "manual" | "scheduled" | "running") {
        return Ok(None);
    }
    let triggers = api.triggers_below(pipeline.id).await?;
    let downstream = triggers.iter().filter_map(|trigger| trigger.downstream_pipeline.clone());
    let all: Vec<_> = std::iter::once(pipeline.clone()).chain(downstream).collect();
    pipeline.status = with_downstream(&all).into();
    if is_held_up(api, &all).await? && !is_sound(api, pipeline).await? {
        pipeline.status = "failed".into();
    }
    Ok(Some(triggers.len()))
}

/// Whether one of these waits for a manual or delayed job, and nothing runs but the trigger jobs that wait for that.
async fn is_held_up(api: &ProjectClient, pipelines: &[Pipeline]) -> Result<bool> {
    if !pipelines.iter().any(|pipeline| matches!(pipeline.status.as_str(), "manual" | "scheduled")) {
        return Ok(false);
    }
    for pipeline in pipelines.iter().filter(|pipeline| Ci::of(std::slice::from_ref(pipeline)) == Ci::Running) {
        if !api.has_pipeline(pipeline) || api.has_active_jobs(pipeline.id).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn is_sound(api: &ProjectClient, pipeline: &Pipeline) -> Result<bool> {
    // The search for failed jobs passes over what it may not read, which here must not pass for none.
    api.jobs(pipeline.id).await?;
    Ok(api.failed_jobs(pipeline.id).await?.is_empty() && api.failed_statuses(pipeline).await?.is_empty())
}

fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::GitLab(error) if matches!(error.status(), Some(403 | 404)))
}

/// What was `read` of pipelines, or else GitLab's refusal. It also refuses where CI is off, and then there are none.
pub(super) async fn unless_hidden<T: Default>(site: &Site, read: Result<T>) -> Result<std::result::Result<T, String>> {
    match read {
        // A refusal of the whole account fails here, as any outage does.
        Err(error) if is_refusal(&error) && site.refresh().await?.has_no_ci() => Ok(Ok(T::default())),
        Err(error) if is_refusal(&error) => Ok(Err(error.to_string())),
        read => read.map(Ok),
    }
}
