//! Why pipelines are red, and whose failure that is: the change's, a runner's, or one that only a person can fix.

use pinard_forge::{Cause, Diagnosis, FailedJobs, Job, NotStarted, is_yaml};

use crate::{digest, texts::code};

/// Why pipelines are red. All but `jobs` is read only for a failure that is new.
#[derive(Debug, Clone, Default)]
pub struct Failure {
    pub jobs: FailedJobs,
    pub diagnosis: Diagnosis,
    /// Read only if it [`Self::may_be_the_configuration`].
    pub change: ConfigChange,
}

/// What shows whether the change can have broken the CI configuration.
#[derive(Debug, Clone, Default)]
pub struct ConfigChange {
    pub changed_files: Vec<String>,
    /// Those of them that are part of the configuration by their names.
    pub ci_files: Vec<String>,
    /// What is wrong with the configuration without the change; none if the forge does not tell.
    pub errors_before: Option<Vec<String>>,
}

impl ConfigChange {
    /// Any YAML file can be included.
    fn touches_ci(&self) -> bool {
        self.changed_files.iter().any(|path| is_yaml(path) || self.ci_files.contains(path))
    }

    /// With no error to compare, a YAML file counts only by its name: most are not the pipeline's.
    fn touches_jobs(&self) -> bool {
        let is_named_so = |path: &str| {
            path.split(['/', '.', '-', '_']).any(|word| matches!(word, "ci" | "gitlab" | "pipeline" | "pipelines"))
        };
        self.changed_files.iter().any(|path| self.ci_files.contains(path) || (is_yaml(path) && is_named_so(path)))
    }

    fn has_caused(&self, error: &str) -> bool {
        match &self.errors_before {
            Some(before) => self.touches_ci() && !before.iter().any(|old| error.contains(old)),
            None => self.changed_files.iter().any(|path| self.ci_files.contains(path) || error.contains(path)),
        }
    }
}

impl Failure {
    /// A retried job keeps its pipeline's id but gets a new one itself, so the jobs' ids tell failures apart.
    pub(super) fn key(&self) -> String {
        let name = |job: &Job| match job.attempt {
            0 => format!("job {}", job.id),
            attempt => format!("job {}.{attempt}", job.id),
        };
        let mut ids: Vec<_> = self.all_jobs().map(name).collect();
        ids.extend(self.jobs.iter().filter(|(_, jobs)| jobs.is_empty()).map(|(it, _)| format!("pipeline {}", it.id)));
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
            && self.diagnosis.not_started.is_empty()
            && self.all_jobs().all(|job| matches!(job.cause, Cause::Infrastructure | Cause::NoRunner))
    }

    /// Whether it depends on [`Self::change`] whose failure this is.
    pub fn may_be_the_configuration(&self) -> bool {
        self.diagnosis.not_started.iter().any(|pipeline| pipeline.is_config_error)
            || self.real_jobs().any(|job| matches!(job.cause, Cause::Settings | Cause::NoRunner))
    }

    /// What a person has to fix, unless some part of the failure may be the change's.
    pub(super) fn for_a_person(&self, forge: &str) -> Option<String> {
        let mut reasons = vec![];
        for NotStarted { url, error, is_config_error } in &self.diagnosis.not_started {
            reasons.push(match error {
                Some(error) if *is_config_error && self.change.has_caused(error) => return None,
                Some(error) => format!("{url} could not start, and {forge} says {}", code(error)),
                None => format!("{url} shows me no failed job, and no reason"),
            });
        }
        for job in self.real_jobs() {
            match job.cause {
                Cause::Code => return None,
                Cause::Settings | Cause::NoRunner if self.change.touches_jobs() => return None,
                Cause::Infrastructure => {}
                _ => reasons.push(format!("the job {} ended with {}", code(&job.name), code(&job.failure_reason))),
            }
        }
        reasons.into_iter().next().filter(|_| !self.diagnosis.is_external)
    }
}
