//! The tasks that wait for a worker or are with one, and who may speak for each.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use pinard_types::{Broker, RunId, TaskError, TaskOutcome, WorkerCard};
use tokio::sync::watch;

use crate::{protocol::ClaimedTask, unique};

/// By id. One that is not here is over.
#[derive(Default)]
pub(super) struct TaskLeases(Mutex<HashMap<String, Arc<TaskLease>>>);

/// One task's way to a worker and back.
pub(super) struct TaskLease {
    pub id: String,
    run: RunId,
    /// The id of the only worker that may claim it, if there is such a one.
    meant_for: Option<String>,
    pub state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The first to claim it. No other ever does: a task that moves gets a new lease.
    pub holder: Option<WorkerCard>,
    pub work: Option<(Arc<ClaimedTask>, Arc<dyn Broker>)>,
    /// Why its offer is not in the queue.
    pub unqueued: Option<String>,
    pub is_stopped: bool,
    /// Once it is there, nothing that the worker says counts.
    pub outcome: Option<TaskOutcome>,
    /// Objects to remove at the end.
    pub packs: Vec<String>,
}

impl TaskLease {
    /// The first outcome stands.
    pub fn end(&self, outcome: TaskOutcome) {
        self.state.send_modify(|state| _ = state.outcome.get_or_insert(outcome));
    }

    /// Waits until `pick` finds something.
    pub async fn until<T>(&self, mut pick: impl FnMut(&State) -> Option<T>) -> T {
        let mut states = self.state.subscribe();
        loop {
            if let Some(found) = pick(&states.borrow_and_update()) {
                return found;
            }
            // The sender is this lease's own.
            let _ = states.changed().await;
        }
    }

    fn is_held_by(&self, worker: &str) -> bool {
        let state = self.state.borrow();
        state.outcome.is_none() && state.holder.as_ref().is_some_and(|holder| holder.id == worker)
    }
}

impl TaskLeases {
    pub fn issue(&self, run: &RunId, meant_for: Option<String>) -> Arc<TaskLease> {
        let lease = Arc::new(TaskLease { id: unique(), run: run.clone(), meant_for, state: Default::default() });
        self.0.lock().insert(lease.id.clone(), lease.clone());
        lease
    }

    pub fn withdraw(&self, lease: &TaskLease) {
        lease.end(Err(TaskError::cancelled()).into());
        self.0.lock().remove(&lease.id);
    }

    /// The lease, if the worker is the first to ask for it.
    pub fn claim(&self, id: &str, worker: &WorkerCard) -> Option<Arc<TaskLease>> {
        let lease = self.0.lock().get(id).filter(|it| it.meant_for.as_ref().is_none_or(|id| *id == worker.id))?.clone();
        let is_first = lease.state.send_if_modified(|state| {
            let is_free = state.holder.is_none() && state.outcome.is_none();
            is_free.then(|| (state.holder, state.unqueued) = (Some(worker.clone()), None)).is_some()
        });
        is_first.then_some(lease)
    }

    /// The lease, if that worker may still speak for it.
    pub fn held_by(&self, id: &str, worker: &str) -> Option<Arc<TaskLease>> {
        self.0.lock().get(id).filter(|lease| lease.is_held_by(worker)).cloned()
    }

    /// Ends all that the worker has, or was waited for with.
    pub fn lose(&self, worker: &WorkerCard) {
        let is_its =
            |lease: &&Arc<TaskLease>| lease.is_held_by(&worker.id) || lease.meant_for.as_ref() == Some(&worker.id);
        self.0.lock().values().filter(is_its).for_each(|lease| lease.end(Err(TaskError::lost(&worker.name)).into()));
    }

    /// The objects that leases have a use for.
    pub fn packs(&self) -> Vec<String> {
        self.0.lock().values().flat_map(|lease| lease.state.borrow().packs.clone()).collect()
    }

    /// Why an offer is not in the queue, if one is not.
    pub fn problem(&self) -> Option<String> {
        self.0.lock().values().find_map(|lease| lease.state.borrow().unqueued.clone())
    }

    pub fn runs_on(&self, worker: &str) -> Vec<RunId> {
        let runs: BTreeSet<_> =
            self.0.lock().values().filter(|it| it.is_held_by(worker)).map(|it| it.run.clone()).collect();
        runs.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn worker(id: &str) -> WorkerCard {
        WorkerCard { id: id.into(), name: id.into(), labels: vec![], slots: 1 }
    }

    #[test]
    fn a_lease_goes_to_one_worker_however_often_it_is_delivered() {
        let (leases, run) = (TaskLeases::default(), "r".parse().unwrap());
        let (open, meant) = (leases.issue(&run, None), leases.issue(&run, Some("b".into())));
        let claims = |id| ["a", "a", "b"].map(|name| leases.claim(id, &worker(name)).is_some());
        assert_eq!(claims(&open.id), [true, false, false]);
        assert_eq!(claims(&meant.id), [false, false, true]);
        assert!(leases.held_by(&open.id, "a").is_some() && leases.held_by(&open.id, "b").is_none());
    }

    #[test]
    fn a_worker_that_was_taken_for_gone_speaks_in_vain() {
        let leases = TaskLeases::default();
        let lease = leases.issue(&"r".parse().unwrap(), None);
        leases.claim(&lease.id, &worker("a"));
        leases.lose(&worker("a"));
        assert!(leases.held_by(&lease.id, "a").is_none());
        lease.end(Ok(json!("late")).into());
        assert_eq!(lease.state.borrow().outcome.clone().unwrap().result, Err(TaskError::lost("a")));
    }
}
