//! Which stay each worktree belongs to. One of an earlier stay is never used: the run has gone on elsewhere since.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use pinard_types::{RunId, TaskError};
use tokio::sync::OwnedMutexGuard;

use super::{Outpost, job::Job};
use crate::protocol::Order;

#[derive(Default)]
pub(super) struct Stays {
    current: Mutex<HashMap<RunId, String>>,
    doors: Mutex<HashMap<RunId, Weak<tokio::sync::Mutex<()>>>>,
}

impl Stays {
    pub fn all(&self) -> Vec<(RunId, String)> {
        self.current.lock().clone().into_iter().collect()
    }

    fn is(&self, run: &RunId, assignment: &str) -> bool {
        self.current.lock().get(run).is_some_and(|current| current == assignment)
    }

    /// Held while a run's stay is looked at or changed, and while one of its tasks is reported.
    pub async fn door(&self, run: &RunId) -> OwnedMutexGuard<()> {
        let door = {
            let mut doors = self.doors.lock();
            doors.retain(|_, door| door.strong_count() > 0);
            let door = doors.get(run).and_then(Weak::upgrade).unwrap_or_default();
            doors.insert(run.clone(), Arc::downgrade(&door));
            door
        };
        door.lock_owned().await
    }
}

/// Returns once the run's worktree, if there is one, is this stay's, and no attempt that is over still works in it.
pub(super) async fn enter(outpost: &Outpost, job: &Job, order: &Order) -> Result<(), TaskError> {
    let (run, assignments) = (&order.task.at.run, &outpost.assignments);
    let _door = assignments.door(run).await;
    let is_beside = |other: &&Arc<Job>| other.run.get() == Some(run) && other.ticket != job.ticket;
    let others: Vec<_> = outpost.jobs.lock().values().filter(is_beside).cloned().collect();
    // This also tells whether the job itself was stopped on its way here, or has outlived its stay.
    outpost.check_in(vec![]).await.map_err(TaskError::blocked)?;
    if job.cancel.is_cancelled() {
        return Err(TaskError::cancelled());
    }
    for other in others.iter().filter(|other| other.cancel.is_cancelled()) {
        other.done.cancelled().await;
    }
    if !assignments.is(run, &order.assignment) {
        outpost.executor.release(run).await?;
        assignments.current.lock().insert(run.clone(), order.assignment.clone());
    }
    Ok(())
}

/// Removes what was kept for a stay that is over.
pub(super) async fn end(outpost: Arc<Outpost>, (run, assignment): (RunId, String)) {
    let _door = outpost.assignments.door(&run).await;
    if !outpost.assignments.is(&run, &assignment) {
        return;
    }
    match outpost.executor.release(&run).await {
        Ok(()) => {
            outpost.mirrors.unpin(&run).await;
            outpost.assignments.current.lock().remove(&run);
        }
        Err(error) => tracing::warn!("{run}: {error}"),
    }
}
