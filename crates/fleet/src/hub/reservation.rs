//! Finding a worker for one task, and waiting for its outcome.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_nats::jetstream::stream::Stream;
use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_types::{Assignment, Broker, Executor, Reservation, RunId, Task, TaskError, TaskOutcome, Wish};
use tokio_util::sync::CancellationToken;

use super::{Known, Shared, cargo, tickets::Ticket};
use crate::{
    Link,
    names::Lane,
    packs,
    protocol::{Offer, Order},
    unique,
};

/// How long a stopped task has to bring its snapshot. After that its work waits in the worktree for the next task.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);

/// Dropping it withdraws the ticket.
struct Booked {
    hub: Arc<Shared>,
    ticket: Arc<Ticket>,
    assignment: String,
    /// Where its offer stands in the queue.
    sequence: Mutex<Option<u64>>,
}

pub(super) async fn reserve(hub: &Arc<Shared>, run: &RunId, wish: Wish) -> Result<Reservation, TaskError> {
    let (lane, needs_slot, assignment, ticket) = match wish {
        Wish::Any { label } => (label.map_or(Lane::Any, Lane::Label), true, unique(), hub.tickets.issue(run, None)),
        Wish::Same { assignment: Assignment { id, worker }, needs_slot } => {
            // Issued under the lock, so that a roll call either ends the ticket or leaves the worker for the next.
            let mut workers = hub.workers.lock();
            let known = workers.entry(worker.id.clone()).or_insert(Known { card: worker.clone(), has_called: false });
            if !known.has_called {
                hub.doubt.notify_one();
            }
            (Lane::Worker(worker.id.clone()), needs_slot, id, hub.tickets.issue(run, Some(worker.id)))
        }
    };
    let booked = Booked { hub: hub.clone(), ticket, assignment, sequence: Mutex::default() };
    let claimed = booked.ticket.until(|state| match &state.outcome {
        Some(outcome) => Some(Err(outcome.result.clone().err().unwrap_or_else(TaskError::cancelled))),
        None => state.holder.clone().map(Ok),
    });
    let worker = tokio::select! {
        worker = claimed => worker?,
        never = booked.offer(&lane, needs_slot) => match never {},
    };
    Ok(Reservation { assignment: Assignment { id: booked.assignment.clone(), worker }, executor: Arc::new(booked) })
}

impl Booked {
    /// Keeps the ticket's offer in the queue, also when the server has lost it, or a worker took it and never called.
    async fn offer(&self, lane: &Lane, needs_slot: bool) -> Infallible {
        let (link, mut ready) = (&self.hub.link, self.hub.ready.subscribe());
        let offer = serde_json::json!(Offer { ticket: self.ticket.id.clone(), needs_slot }).to_string();
        loop {
            let _ = ready.wait_for(|is_ready| *is_ready).await.map(drop);
            link.until_up().await;
            let sequence = *self.sequence.lock();
            if queue_with(link, sequence, &self.ticket.id).await.is_none() {
                let stored = async { link.jetstream.publish(link.names.lane(lane), offer.clone().into()).await?.await };
                let stored = stored.await.map_err(|error| {
                    format!("a task cannot be queued: {}; check JetStream's limits", link.with_complaint(error))
                });
                *self.sequence.lock() = stored.as_ref().ok().map(|stored| stored.sequence);
                self.ticket.state.send_modify(|state| state.unqueued = stored.err());
            }
            let _ = tokio::time::timeout(BETWEEN_LOOKS, ready.changed()).await;
        }
    }
}

/// The queue, if it has the ticket's offer at that place. A server that has lost its streams numbers another the same.
async fn queue_with(link: &Link, sequence: Option<u64>, ticket: &str) -> Option<Stream<()>> {
    let queue = link.jetstream.get_stream_no_info(link.names.task_stream()).await.ok()?;
    let queued: Offer = serde_json::from_slice(&queue.get_raw_message(sequence?).await.ok()?.payload).ok()?;
    (queued.ticket == ticket).then_some(queue)
}

#[async_trait]
impl Executor for Booked {
    async fn execute(&self, task: Task, broker: Arc<dyn Broker>, cancel: CancellationToken) -> TaskOutcome {
        let loads = match cargo::loads(&self.hub.mirrors, &task).await {
            Ok(_) if cancel.is_cancelled() => return Err(TaskError::cancelled()).into(),
            Ok(loads) => loads,
            Err(error) => return Err(error).into(),
        };
        let (ticket, order) = (&self.ticket, Order { task, assignment: self.assignment.clone(), loads });
        ticket.state.send_modify(|state| state.work = Some((Arc::new(order), broker)));
        let ended = || ticket.until(|state| state.outcome.clone());
        if let Some(outcome) = cancel.run_until_cancelled(ended()).await {
            return outcome;
        }
        ticket.state.send_modify(|state| state.is_stopped = true);
        let stopping = async {
            let holder = ticket.until(|state| state.holder.clone()).await;
            self.hub.nudge(&holder.id).await;
            ended().await
        };
        tokio::time::timeout(TIME_TO_STOP, stopping).await.unwrap_or_else(|_| Err(TaskError::cancelled()).into())
    }

    /// A worker removes a worktree when it hears that the stay is over.
    async fn release(&self, _: &RunId) -> Result<(), TaskError> {
        Ok(())
    }
}

impl Drop for Booked {
    fn drop(&mut self) {
        let (holder, was_over, packs) = {
            let state = self.ticket.state.borrow();
            (state.holder.clone(), state.outcome.is_some(), state.packs.clone())
        };
        self.hub.tickets.withdraw(&self.ticket);
        packs::discard(&self.hub.link, packs);
        let (hub, offer) = (self.hub.clone(), self.sequence.lock().filter(|_| holder.is_none()));
        let id = self.ticket.id.clone();
        // Only tidiness: a worker that claims the ticket, or speaks of it, is told that it is over.
        tokio::spawn(async move {
            if let Some(holder) = holder.filter(|_| !was_over) {
                hub.nudge(&holder.id).await;
            }
            if let Some((queue, offer)) = queue_with(&hub.link, offer, &id).await.zip(offer) {
                let _ = queue.delete_message(offer).await;
            }
        });
    }
}
