//! Why pipelines are red, and whose failure that is: the change's, a runner's, or one that only a person can fix.

use pinard_types::{
    FailedJob,
    gitlab::{Job, Project},
};

use crate::{
    ci_config::{is_ci_file, is_yaml},
    digest,
    texts::code,
};

/// What a job's `failure_reason` points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The script, or anything unknown.
    Code,
    /// A second try may well pass.
    Infrastructure,
    /// The same. If it does not, either the job asks for the wrong runner or there is none.
    NoRunner,
    /// Either the CI configuration or a setting of GitLab's or the runner's.
    Settings,
    /// A quota, a block or somebody's decision.
    Account,
}

fn cause(job: &Job) -> Cause {
    match job.failure_reason.as_str() {
        "runner_system_failure"
        | "stuck_or_timeout_failure"
        | "scheduler_failure"
        | "api_failure"
        | "data_integrity_failure"
        | "unknown_failure"
        | "stale_schedule"
        | "stuck_pending_with_matching_runners"
        | "no_updates_running"
        | "no_updates_canceling"
        | "runner_interrupted"
        | "runner_external_dependency_failure"
        | "job_router_failure"
        | "reached_downstream_pipeline_trigger_rate_limit" => Cause::Infrastructure,
        "runner_unsupported" | "no_matching_runner" | "stuck_pending_no_matching_runners" => Cause::NoRunner,
        "runner_configuration_error"
        | "insufficient_bridge_permissions"
        | "downstream_bridge_project_not_found"
        | "downstream_pipeline_creation_failed"
        | "upstream_bridge_project_not_found"
        | "insufficient_upstream_permissions"
        | "protected_environment_failure"
        | "secrets_provider_not_found"
        | "secrets_manager_access_denied"
        | "secrets_manager_source_not_accessible"
        | "id_token_target_audience_not_allowed"
        | "unmet_prerequisites" => Cause::Settings,
        "ci_quota_exceeded"
        | "user_blocked"
        | "builds_disabled"
        | "project_deleted"
        | "archived_failure"
        | "ip_restriction_failure"
        | "id_token_burned_project_path"
        | "deployment_rejected"
        | "forward_deployment_failure"
        | "failed_outdated_deployment_job" => Cause::Account,
        _ => Cause::Code,
    }
}

/// Why pipelines are red. All but `jobs` is read only for a failure that is new.
#[derive(Debug, Clone, Default)]
pub struct Failure {
    /// Each failed pipeline's id with its failed jobs, those of the pipelines that it started included.
    pub jobs: Vec<(u64, Vec<Job>)>,
    /// What the run is told.
    pub reports: Vec<FailedJob>,
    /// The jobs whose logs GitLab does not show.
    pub unread: Vec<u64>,
    /// Another system has reported a failure.
    pub is_external: bool,
    pub not_started: Vec<NotStarted>,
    /// Read only if it [`Self::may_be_the_configuration`].
    pub change: ConfigChange,
}

/// A pipeline that has failed, and shows no job that did.
#[derive(Debug, Clone, Default)]
pub struct NotStarted {
    pub url: String,
    /// GitLab's words, if it gives a reason.
    pub error: Option<String>,
    pub is_config_error: bool,
}

/// What shows whether the change can have broken the CI configuration.
#[derive(Debug, Clone, Default)]
pub struct ConfigChange {
    pub project: Project,
    pub changed_files: Vec<String>,
    /// What is wrong with the configuration without the change; none if GitLab does not tell.
    pub errors_before: Option<Vec<String>>,
}

impl ConfigChange {
    /// Any YAML file can be included.
    fn touches_ci(&self) -> bool {
        self.changed_files.iter().any(|path| is_yaml(path) || is_ci_file(path, &self.project))
    }

    /// With no error to compare, a YAML file counts only by its name: most are not the pipeline's.
    fn touches_jobs(&self) -> bool {
        let is_named_so = |path: &str| {
            path.split(['/', '.', '-', '_']).any(|word| matches!(word, "ci" | "gitlab" | "pipeline" | "pipelines"))
        };
        self.changed_files.iter().any(|path| is_ci_file(path, &self.project) || (is_yaml(path) && is_named_so(path)))
    }

    fn has_caused(&self, error: &str) -> bool {
        match &self.errors_before {
            Some(before) => self.touches_ci() && !before.iter().any(|old| error.contains(old)),
            None => self.changed_files.iter().any(|path| is_ci_file(path, &self.project) || error.contains(path)),
        }
    }
}

impl Failure {
    /// A retried job keeps its pipeline's id but gets a new one itself, so the jobs' ids tell failures apart.
    pub(super) fn key(&self) -> String {
        let mut ids: Vec<_> = self.all_jobs().map(|job| format!("job {}", job.id)).collect();
        ids.extend(self.jobs.iter().filter(|(_, jobs)| jobs.is_empty()).map(|(id, _)| format!("pipeline {id}")));
        ids.sort();
        digest(&ids.join(","))
    }

    fn all_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().flat_map(|(_, jobs)| jobs)
    }

    /// A trigger job that stands for its pipeline has no reason of its own.
    fn real_jobs(&self) -> impl Iterator<Item = &Job> {
        self.all_jobs().filter(|job| job.downstream_pipeline.is_none())
    }

    /// Whether it is worth a second try before anyone hears of it.
    pub(super) fn is_infrastructure(&self) -> bool {
        self.jobs.iter().all(|(_, jobs)| !jobs.is_empty())
            && self.not_started.is_empty()
            && self.all_jobs().all(|job| matches!(cause(job), Cause::Infrastructure | Cause::NoRunner))
    }

    /// Whether it depends on [`Self::change`] whose failure this is.
    pub fn may_be_the_configuration(&self) -> bool {
        self.not_started.iter().any(|pipeline| pipeline.is_config_error)
            || self.real_jobs().any(|job| matches!(cause(job), Cause::Settings | Cause::NoRunner))
    }

    /// What a person has to fix, unless some part of the failure may be the change's.
    pub(super) fn for_a_person(&self) -> Option<String> {
        let mut reasons = vec![];
        for NotStarted { url, error, is_config_error } in &self.not_started {
            reasons.push(match error {
                Some(error) if *is_config_error && self.change.has_caused(error) => return None,
                Some(error) => format!("{url} could not start, and GitLab says {}", code(error)),
                None => format!("{url} shows me no failed job, and no reason"),
            });
        }
        for job in self.real_jobs() {
            match cause(job) {
                Cause::Code => return None,
                Cause::Settings | Cause::NoRunner if self.change.touches_jobs() => return None,
                Cause::Infrastructure => {}
                _ => reasons.push(format!("the job {} ended with {}", code(&job.name), code(&job.failure_reason))),
            }
        }
        reasons.into_iter().next().filter(|_| !self.is_external)
    }
}
