//! Which assignment each worktree belongs to. That of an earlier one is never used: the run has been elsewhere since.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use pinard_types::{RunId, TaskError};
use tokio::sync::OwnedMutexGuard;

use super::{WorkerClient, job::Job};
use crate::protocol::ClaimedTask;

#[derive(Default)]
pub(super) struct Assignments {
    current: Mutex<HashMap<RunId, String>>,
    locks: Mutex<HashMap<RunId, Weak<tokio::sync::Mutex<()>>>>,
}

impl Assignments {
    pub fn all(&self) -> Vec<(RunId, String)> {
        self.current.lock().clone().into_iter().collect()
    }

    fn is(&self, run: &RunId, assignment: &str) -> bool {
        self.current.lock().get(run).is_some_and(|current| current == assignment)
    }

    /// Held while a run's assignment is looked at or changed, and while one of its tasks is reported.
    pub async fn lock(&self, run: &RunId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(run).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(run.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }
}

/// Returns once the run's worktree, if any, is this assignment's, and no attempt that is over still works in it.
pub(super) async fn enter(worker: &WorkerClient, job: &Job, claim: &ClaimedTask) -> Result<(), TaskError> {
    let (run, assignments) = (&claim.task.at.run, &worker.assignments);
    let _lock = assignments.lock(run).await;
    let is_beside = |other: &&Arc<Job>| other.run.get() == Some(run) && other.lease != job.lease;
    let others: Vec<_> = worker.jobs.lock().values().filter(is_beside).cloned().collect();
    // This also tells whether the job itself was stopped on its way here, or has outlived its assignment.
    worker.check_in(vec![]).await.map_err(TaskError::blocked)?;
    if job.cancel.is_cancelled() {
        return Err(TaskError::cancelled());
    }
    for other in others.iter().filter(|other| other.cancel.is_cancelled()) {
        other.done.cancelled().await;
    }
    if !assignments.is(run, &claim.assignment) {
        worker.executor.release(run).await?;
        assignments.current.lock().insert(run.clone(), claim.assignment.clone());
    }
    Ok(())
}

/// Removes what was kept for an assignment that is over.
pub(super) async fn end(worker: Arc<WorkerClient>, (run, assignment): (RunId, String)) {
    let _lock = worker.assignments.lock(&run).await;
    if !worker.assignments.is(&run, &assignment) {
        return;
    }
    match worker.executor.release(&run).await {
        Ok(()) => {
            worker.mirrors.unpin(&run).await;
            worker.assignments.current.lock().remove(&run);
        }
        Err(error) => tracing::warn!("{run}: {error}"),
    }
}
