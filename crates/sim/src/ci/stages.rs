//! Which jobs may start, and what status they add up to.

use super::config::When;
use crate::{Job, Status};

fn blocks(job: &Job) -> bool {
    job.status.is_active() || (job.status == Status::Manual && !job.allow_failure)
}

/// Decides anew about every job that has not started, since a retry may have changed what came before it.
pub(crate) fn release(jobs: &mut [Job]) {
    let mut order: Vec<_> = (0..jobs.len()).collect();
    order.sort_by_key(|index| jobs[*index].spec.stage_index);
    for index in order {
        let job = &jobs[index];
        if !matches!(job.status, Status::Created | Status::Skipped | Status::Manual) {
            continue;
        }
        let precedes = |other: &Job| match &job.spec.needs {
            Some(needs) => needs.contains(&other.name),
            None => other.spec.stage_index < job.spec.stage_index,
        };
        let earlier = || jobs.iter().filter(|other| !other.retried && precedes(other));
        let failed = earlier().any(|other| match other.status {
            Status::Failed | Status::Canceled => !other.allow_failure,
            status => status == Status::Skipped && job.spec.needs.is_some(),
        });
        jobs[index].status = match (job.spec.when, failed) {
            _ if earlier().any(blocks) => Status::Created,
            (When::Always, _) | (When::OnSuccess, false) | (When::OnFailure, true) => Status::Pending,
            (When::Manual, false) => Status::Manual,
            _ => Status::Skipped,
        };
    }
}

/// The pipeline's status. A job that is allowed to fail never spoils it, and one that blocks hides a failure.
pub(crate) fn overall(jobs: &[Job]) -> Status {
    let current = || jobs.iter().filter(|job| !job.retried);
    let any = |status| current().any(|job| job.status == status);
    let required = |status| current().any(|job| job.status == status && !job.allow_failure);
    if any(Status::Running) || any(Status::Pending) {
        if jobs.iter().any(|job| job.started_at.is_some()) { Status::Running } else { Status::Pending }
    } else if required(Status::Manual) {
        Status::Manual
    } else if required(Status::Failed) {
        Status::Failed
    } else if required(Status::Canceled) {
        Status::Canceled
    } else if any(Status::Success) || any(Status::Failed) {
        Status::Success
    } else {
        Status::Skipped
    }
}
