//! Finding the pipelines that count, and why they failed.

use pinard_api::{
    FailedJob,
    gitlab::{MergeRequest, Pipeline},
};
use pinard_gitlab::ProjectClient;
use pinard_policy::mr::{Failure, MrWatch, latest_per_ref};

use crate::error::Result;

/// More failed jobs than this are named without their logs, to bound the prompt.
const MAX_LOGS: usize = 5;

/// The newest pipeline on each ref that was built from the merge request's head.
pub(crate) async fn of_head(api: &ProjectClient, mr: &MergeRequest) -> Result<Vec<Pipeline>> {
    // The list was read later than `head_pipeline`, so its copy of a pipeline wins.
    let all: Vec<_> = mr.head_pipeline.clone().into_iter().chain(api.mr_pipelines(mr.iid).await?).collect();
    let merged_results = format!("refs/merge-requests/{}/merge", mr.iid);
    let newest_merged = all.iter().filter(|it| it.git_ref == merged_results && it.sha != mr.sha).max_by_key(|it| it.id);
    // Such a pipeline runs on a temporary merge commit, and only its parents tell which head it tested.
    let from_head = match newest_merged {
        Some(pipeline) if api.parents(&pipeline.sha).await?.contains(&mr.sha) => Some(pipeline.id),
        _ => None,
    };
    Ok(latest_per_ref(all.into_iter().filter(|pipeline| pipeline.sha == mr.sha || Some(pipeline.id) == from_head)))
}

/// Why the failed ones among `pipelines` failed. None if one has been retried meanwhile, which then reads as running.
pub(super) async fn failure(
    api: &ProjectClient,
    pipelines: &mut [Pipeline],
    watch: &MrWatch,
) -> Result<Option<Failure>> {
    let (mut failure, mut located) = (Failure::default(), vec![]);
    for pipeline in pipelines.iter().filter(|pipeline| pipeline.status == "failed") {
        let jobs = api.failed_jobs(pipeline.id).await?;
        failure.jobs.push((pipeline.id, jobs.iter().map(|(_, job)| job.clone()).collect()));
        located.extend(jobs);
    }
    if !watch.is_new(&failure) {
        return Ok(Some(failure));
    }
    // A retried job leaves the list of failed ones, and what is left must not pass for a new failure.
    for pipeline in pipelines.iter_mut().filter(|pipeline| pipeline.status == "failed") {
        // A pipeline's status follows its jobs only after a moment.
        if api.has_active_jobs(pipeline.id).await?
            || api.pipeline(pipeline.id).await?.is_some_and(|it| it.status != "failed")
        {
            pipeline.status = "running".into();
            return Ok(None);
        }
    }
    for (number, (project, job)) in located.into_iter().enumerate() {
        let excerpt = if number < MAX_LOGS { project.log_excerpt(job.id).await? } else { Some(String::new()) };
        // A job that never ran, such as a trigger that failed, has no log to miss.
        failure.unread.extend(Some(job.id).filter(|_| excerpt.is_none() && job.failure_reason == "script_failure"));
        let excerpt = excerpt.unwrap_or("[GitLab shows no log of this job.]".into());
        failure.reports.push(FailedJob {
            id: Some(job.id),
            name: job.name,
            failure_reason: job.failure_reason,
            excerpt,
        });
    }
    for (pipeline, _) in failure.jobs.iter().filter(|(_, jobs)| jobs.is_empty()) {
        let errors = api.pipeline(*pipeline).await?.and_then(|pipeline| pipeline.yaml_errors);
        let excerpt = errors.unwrap_or("The pipeline failed, and GitLab shows no failed job.".into());
        failure.reports.push(FailedJob {
            id: None,
            name: ".gitlab-ci.yml".into(),
            failure_reason: "config_error".into(),
            excerpt,
        });
    }
    Ok(Some(failure))
}
