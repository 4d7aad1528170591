//! Which pipelines count, and what a pipeline's status is together with those that it started.

use std::collections::BTreeMap;

use pinard_forge::PipelineStatus;

use crate::{records::status, wire::Pipeline};

/// The newest pipeline on each ref. One that only holds other systems' statuses replaces no other, nor the reverse.
pub(super) fn latest_per_ref(pipelines: impl IntoIterator<Item = Pipeline>) -> Vec<Pipeline> {
    let mut pipelines: Vec<_> = pipelines.into_iter().collect();
    pipelines.sort_by_key(|pipeline| pipeline.id);
    let keyed = pipelines.into_iter().map(|it| ((it.git_ref.clone(), it.source == "external"), it));
    keyed.collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Whether a pipeline is there because its commit was pushed. A scheduled one, say, has other jobs and another purpose.
pub(super) fn is_of_a_push(pipeline: &Pipeline) -> bool {
    matches!(pipeline.source.as_str(), "push" | "merge_request_event" | "external" | "unknown" | "")
}

/// Whether it is a merge train's.
pub(super) fn is_of_the_train(pipeline: &Pipeline) -> bool {
    pipeline.git_ref.starts_with("refs/merge-requests/") && pipeline.git_ref.ends_with("/train")
}

/// Of the pipelines that were built from a merge request's head, those that decide whether it is green.
///
/// One that a person starts takes the place of the last. A triggered one counts only where there is no other kind.
pub(super) fn tests_of_head(pipelines: impl IntoIterator<Item = Pipeline>) -> Vec<Pipeline> {
    let (own, mut others): (Vec<_>, Vec<_>) = (pipelines.into_iter().filter(|it| !is_of_the_train(it)))
        .partition(|it| is_of_a_push(it) || matches!(it.source.as_str(), "web" | "api"));
    others.retain(|it| matches!(it.source.as_str(), "trigger" | "pipeline" | "external_pull_request_event"));
    latest_per_ref(if own.is_empty() { others } else { own })
}

/// The status of a pipeline together with those that it started, given first and then in any order.
///
/// A plain trigger job is green whatever its pipeline does. One with nothing to run is skipped, which spoils nothing.
pub(super) fn with_downstream(pipelines: &[Pipeline]) -> &str {
    let ran = pipelines.iter().enumerate().filter(|(place, it)| *place == 0 || it.status != "skipped").map(|it| it.1);
    let any = |wanted| pipelines.iter().any(|pipeline| status(&pipeline.status) == wanted);
    let worst = [
        (PipelineStatus::Running, "running"),
        (PipelineStatus::Failed, "failed"),
        (PipelineStatus::Cancelled, "canceled"),
    ];
    let worst = worst.into_iter().find(|(status, _)| any(*status)).map(|(_, word)| word);
    worst.or_else(|| ran.map(|it| it.status.as_str()).find(|status| *status != "success")).unwrap_or("success")
}
