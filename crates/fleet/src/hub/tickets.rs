//! The tasks that wait for a worker or are with one, and who may speak for each.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use pinard_types::{Broker, RunId, TaskError, TaskOutcome, WorkerCard};
use tokio::sync::watch;

use crate::{protocol::Order, unique};

/// By id. One that is not here is over.
#[derive(Default)]
pub(super) struct Tickets(Mutex<HashMap<String, Arc<Ticket>>>);

/// One task's way to a worker and back.
pub(super) struct Ticket {
    pub id: String,
    run: RunId,
    /// The id of the only worker that may claim it, if there is such a one.
    meant_for: Option<String>,
    pub state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The first to claim it. No other ever does: a task that moves gets a new ticket.
    pub holder: Option<WorkerCard>,
    pub work: Option<(Arc<Order>, Arc<dyn Broker>)>,
    /// Why its offer is not in the queue.
    pub unqueued: Option<String>,
    pub is_stopped: bool,
    /// Once it is there, nothing that the worker says counts.
    pub outcome: Option<TaskOutcome>,
    /// Objects to remove at the end.
    pub packs: Vec<String>,
}

impl Ticket {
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
            // The sender is this ticket's own.
            let _ = states.changed().await;
        }
    }

    fn is_held_by(&self, worker: &str) -> bool {
        let state = self.state.borrow();
        state.outcome.is_none() && state.holder.as_ref().is_some_and(|holder| holder.id == worker)
    }
}

impl Tickets {
    pub fn issue(&self, run: &RunId, meant_for: Option<String>) -> Arc<Ticket> {
        let ticket = Arc::new(Ticket { id: unique(), run: run.clone(), meant_for, state: Default::default() });
        self.0.lock().insert(ticket.id.clone(), ticket.clone());
        ticket
    }

    pub fn withdraw(&self, ticket: &Ticket) {
        ticket.end(Err(TaskError::cancelled()).into());
        self.0.lock().remove(&ticket.id);
    }

    /// The ticket, if the worker is the first to ask for it.
    pub fn claim(&self, id: &str, worker: &WorkerCard) -> Option<Arc<Ticket>> {
        let ticket =
            self.0.lock().get(id).filter(|it| it.meant_for.as_ref().is_none_or(|id| *id == worker.id))?.clone();
        let is_first = ticket.state.send_if_modified(|state| {
            let is_free = state.holder.is_none() && state.outcome.is_none();
            is_free.then(|| (state.holder, state.unqueued) = (Some(worker.clone()), None)).is_some()
        });
        is_first.then_some(ticket)
    }

    /// The ticket, if that worker may still speak for it.
    pub fn held_by(&self, id: &str, worker: &str) -> Option<Arc<Ticket>> {
        self.0.lock().get(id).filter(|ticket| ticket.is_held_by(worker)).cloned()
    }

    /// Ends all that the worker has, or was waited for with.
    pub fn lose(&self, worker: &WorkerCard) {
        let is_its =
            |ticket: &&Arc<Ticket>| ticket.is_held_by(&worker.id) || ticket.meant_for.as_ref() == Some(&worker.id);
        self.0.lock().values().filter(is_its).for_each(|ticket| ticket.end(Err(TaskError::lost(&worker.name)).into()));
    }

    /// The objects that tickets have a use for.
    pub fn packs(&self) -> Vec<String> {
        self.0.lock().values().flat_map(|ticket| ticket.state.borrow().packs.clone()).collect()
    }

    /// Why an offer is not in the queue, if one is not.
    pub fn problem(&self) -> Option<String> {
        self.0.lock().values().find_map(|ticket| ticket.state.borrow().unqueued.clone())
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
    fn a_ticket_goes_to_one_worker_however_often_it_is_delivered() {
        let (tickets, run) = (Tickets::default(), "r".parse().unwrap());
        let (open, meant) = (tickets.issue(&run, None), tickets.issue(&run, Some("b".into())));
        let claims = |id| ["a", "a", "b"].map(|name| tickets.claim(id, &worker(name)).is_some());
        assert_eq!(claims(&open.id), [true, false, false]);
        assert_eq!(claims(&meant.id), [false, false, true]);
        assert!(tickets.held_by(&open.id, "a").is_some() && tickets.held_by(&open.id, "b").is_none());
    }

    #[test]
    fn a_worker_that_was_taken_for_gone_speaks_in_vain() {
        let tickets = Tickets::default();
        let ticket = tickets.issue(&"r".parse().unwrap(), None);
        tickets.claim(&ticket.id, &worker("a"));
        tickets.lose(&worker("a"));
        assert!(tickets.held_by(&ticket.id, "a").is_none());
        ticket.end(Ok(json!("late")).into());
        assert_eq!(ticket.state.borrow().outcome.clone().unwrap().result, Err(TaskError::lost("a")));
    }
}
