//! Finding out why pipelines failed.

use pinard_forge_gitlab::ProjectClient;
use pinard_policy::mr::{ConfigChange, Failure, NotStarted};
use pinard_types::{
    FailedJob,
    gitlab::{CommitStatus, Job, Pipeline},
};

use super::{mrs::Tracked, pipelines::true_status};
use crate::error::Result;

/// More failed jobs than this are named without their logs, to bound the prompt.
const MAX_LOGS: usize = 5;

/// Why the failed ones among `pipelines` failed. None if one has been retried meanwhile, which then reads as running.
///
/// `commit` is the merge request's head, or what it was merged as.
pub(super) async fn read(tracked: Tracked<'_>, pipelines: &mut [Pipeline], commit: &str) -> Result<Option<Failure>> {
    let api = tracked.site.api().await?;
    let (mut failure, mut located) = (Failure::default(), vec![]);
    for pipeline in pipelines.iter().filter(|pipeline| pipeline.status == "failed") {
        let jobs = api.failed_jobs(pipeline.id).await?;
        failure.jobs.push((pipeline.id, jobs.iter().map(|(_, job)| job.clone()).collect()));
        located.extend(jobs);
    }
    if !tracked.watch.is_new(&failure) {
        return Ok(Some(failure));
    }
    let mut unexplained: Vec<_> = located.iter().filter_map(|(_, job)| job.downstream_pipeline.clone()).collect();
    for pipeline in pipelines.iter_mut().filter(|pipeline| pipeline.status == "failed") {
        // A retried job leaves the list of failed ones, and what is left must not pass for a new failure.
        if is_retried(&api, pipeline.id, &unexplained).await? {
            pipeline.status = "running".into();
            return Ok(None);
        }
        let statuses = api.failed_statuses(pipeline).await?;
        if statuses.is_empty() && failure.jobs.iter().any(|(id, jobs)| *id == pipeline.id && jobs.is_empty()) {
            unexplained.push(pipeline.clone());
        }
        failure.is_external |= !statuses.is_empty();
        failure.reports.extend(statuses.into_iter().map(external));
    }
    located.retain(|(_, job)| job.downstream_pipeline.is_none());
    for (number, (project, job)) in located.into_iter().enumerate() {
        let excerpt = if number < MAX_LOGS { project.log_excerpt(job.id).await? } else { Some(String::new()) };
        // A job that never ran, such as a trigger that failed, has no log to miss.
        failure.unread.extend(Some(job.id).filter(|_| excerpt.is_none() && job.failure_reason == "script_failure"));
        let (Job { id, name, failure_reason, .. }, no_log) = (job, "[GitLab shows no log of this job.]");
        failure.reports.push(FailedJob {
            id: Some(id),
            name,
            failure_reason,
            excerpt: excerpt.unwrap_or(no_log.into()),
        });
    }
    for pipeline in unexplained {
        explain(tracked, &api, pipeline, &mut failure).await?;
    }
    if failure.may_be_the_configuration() {
        failure.change = Box::pin(config_change(tracked, &api, commit)).await?;
    }
    Ok(Some(failure))
}

/// A pipeline's status follows its jobs only after a moment, and so do those of the `downstream` ones.
async fn is_retried(api: &ProjectClient, id: u64, downstream: &[Pipeline]) -> Result<bool> {
    for id in downstream.iter().filter(|it| api.has_pipeline(it)).map(|it| it.id).chain([id]) {
        if api.has_active_jobs(id).await? {
            return Ok(true);
        }
    }
    let Some(mut pipeline) = api.pipeline(id).await? else { return Ok(false) };
    true_status(api, &mut pipeline).await?;
    Ok(pipeline.status != "failed")
}

fn external(CommitStatus { name, description, target_url, .. }: CommitStatus) -> FailedJob {
    let what = "Another system reported this failure to GitLab. It is no job of the CI configuration, and has no log.";
    let lines: Vec<_> = [Some(what.to_owned()), description, target_url].into_iter().flatten().collect();
    FailedJob { id: None, name, failure_reason: "external_status".into(), excerpt: lines.join("\n") }
}

/// Adds what GitLab tells of a pipeline that has failed with no failed job.
async fn explain(tracked: Tracked<'_>, api: &ProjectClient, pipeline: Pipeline, failure: &mut Failure) -> Result<()> {
    let error = if api.has_pipeline(&pipeline) {
        let Tracked { site, watch, .. } = tracked;
        let branch = if watch.is_merged() { &watch.target } else { &watch.branch };
        api.start_error(&site.refresh().await?.path_with_namespace, pipeline.id, branch).await?
    } else {
        None
    };
    let is_config_error = error.as_ref().is_some_and(|error| error.is_config);
    let (name, reason) = if is_config_error { (".gitlab-ci.yml", "config_error") } else { ("pipeline", "not_started") };
    let error = error.map(|error| error.message);
    let excerpt =
        error.clone().unwrap_or_else(|| format!("{} failed, and GitLab shows no failed job.", pipeline.web_url));
    failure.reports.push(FailedJob { id: None, name: name.into(), failure_reason: reason.into(), excerpt });
    failure.not_started.push(NotStarted { url: pipeline.web_url, error, is_config_error });
    Ok(())
}

async fn config_change(
    Tracked { site, watch, .. }: Tracked<'_>,
    api: &ProjectClient,
    commit: &str,
) -> Result<ConfigChange> {
    let (project, mirror) = (site.project().await?, site.fetch().await?);
    let before = if watch.is_merged() {
        api.parents(commit).await?.into_iter().next()
    } else {
        mirror.remote_tip(&watch.target).await?
    };
    let Some(before) = before else { return Ok(ConfigChange::default()) };
    let changed_files = if mirror.has(commit).await? { mirror.changed_files(&before, commit).await? } else { vec![] };
    let errors_before = match api.lint(&before, None).await {
        Err(error) if error.is_transient() => return Err(error.into()),
        errors => errors.ok(),
    };
    Ok(ConfigChange { project, changed_files, errors_before })
}
