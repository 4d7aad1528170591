//! Finding a worker for one task, and waiting for its outcome.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_nats::jetstream::stream::Stream;
use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_types::{Assignment, Broker, Executor, Reservation, RunId, Task, TaskError, TaskOutcome, Wish};
use tokio_util::sync::CancellationToken;

use super::{KnownWorker, Shared, leases::TaskLease, pack_transfer};
use crate::{
    Link,
    names::Partition,
    packs,
    protocol::{ClaimedTask, Offer},
    unique,
};

/// How long a stopped task has to bring its snapshot. After that its work waits in the worktree for the next task.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);

/// Dropping it withdraws the lease.
struct ReservedWorker {
    coordinator: Arc<Shared>,
    lease: Arc<TaskLease>,
    assignment: String,
    /// Where its offer stands in the queue.
    sequence: Mutex<Option<u64>>,
}

pub(super) async fn reserve(coordinator: &Arc<Shared>, run: &RunId, wish: Wish) -> Result<Reservation, TaskError> {
    let (partition, needs_slot, assignment, lease) = match wish {
        Wish::Any { label } => {
            (label.map_or(Partition::Any, Partition::Label), true, unique(), coordinator.leases.issue(run, None))
        }
        Wish::Same { assignment: Assignment { id, worker }, needs_slot } => {
            // Issued under the lock, so that a presence check either ends the lease or leaves the worker for the next.
            let mut workers = coordinator.workers.lock();
            let known =
                workers.entry(worker.id.clone()).or_insert(KnownWorker { card: worker.clone(), has_called: false });
            if !known.has_called {
                coordinator.check_presence.notify_one();
            }
            (Partition::Worker(worker.id.clone()), needs_slot, id, coordinator.leases.issue(run, Some(worker.id)))
        }
    };
    let reserved = ReservedWorker { coordinator: coordinator.clone(), lease, assignment, sequence: Mutex::default() };
    let claimed = reserved.lease.until(|state| match &state.outcome {
        Some(outcome) => Some(Err(outcome.result.clone().err().unwrap_or_else(TaskError::cancelled))),
        None => state.holder.clone().map(Ok),
    });
    let worker = tokio::select! {
        worker = claimed => worker?,
        never = reserved.offer(&partition, needs_slot) => match never {},
    };
    Ok(Reservation { assignment: Assignment { id: reserved.assignment.clone(), worker }, executor: Arc::new(reserved) })
}

impl ReservedWorker {
    /// Keeps the lease's offer in the queue, also when the server has lost it, or a worker took it and never called.
    async fn offer(&self, partition: &Partition, needs_slot: bool) -> Infallible {
        let (link, mut ready) = (&self.coordinator.link, self.coordinator.ready.subscribe());
        let offer = serde_json::json!(Offer { lease: self.lease.id.clone(), needs_slot }).to_string();
        loop {
            let _ = ready.wait_for(|is_ready| *is_ready).await.map(drop);
            link.until_up().await;
            let sequence = *self.sequence.lock();
            if queue_with(link, sequence, &self.lease.id).await.is_none() {
                let stored = async {
                    link.jetstream.publish(link.names.partition(partition), offer.clone().into()).await?.await
                };
                let stored = stored.await.map_err(|error| {
                    format!("a task cannot be queued: {}; check JetStream's limits", link.with_complaint(error))
                });
                *self.sequence.lock() = stored.as_ref().ok().map(|stored| stored.sequence);
                self.lease.state.send_modify(|state| state.unqueued = stored.err());
            }
            let _ = tokio::time::timeout(BETWEEN_LOOKS, ready.changed()).await;
        }
    }
}

/// The queue, if it has the lease's offer at that place. A server that has lost its streams numbers another the same.
async fn queue_with(link: &Link, sequence: Option<u64>, lease: &str) -> Option<Stream<()>> {
    let queue = link.jetstream.get_stream_no_info(link.names.task_stream()).await.ok()?;
    let queued: Offer = serde_json::from_slice(&queue.get_raw_message(sequence?).await.ok()?.payload).ok()?;
    (queued.lease == lease).then_some(queue)
}

#[async_trait]
impl Executor for ReservedWorker {
    async fn execute(&self, task: Task, broker: Arc<dyn Broker>, cancel: CancellationToken) -> TaskOutcome {
        let transfers = match pack_transfer::transfers(&self.coordinator.mirrors, &task).await {
            Ok(_) if cancel.is_cancelled() => return Err(TaskError::cancelled()).into(),
            Ok(transfers) => transfers,
            Err(error) => return Err(error).into(),
        };
        let (lease, claim) = (&self.lease, ClaimedTask { task, assignment: self.assignment.clone(), transfers });
        lease.state.send_modify(|state| state.work = Some((Arc::new(claim), broker)));
        let ended = || lease.until(|state| state.outcome.clone());
        if let Some(outcome) = cancel.run_until_cancelled(ended()).await {
            return outcome;
        }
        lease.state.send_modify(|state| state.is_stopped = true);
        let stopping = async {
            let holder = lease.until(|state| state.holder.clone()).await;
            self.coordinator.nudge(&holder.id).await;
            ended().await
        };
        tokio::time::timeout(TIME_TO_STOP, stopping).await.unwrap_or_else(|_| Err(TaskError::cancelled()).into())
    }

    /// A worker removes a worktree when it hears that the assignment is over.
    async fn release(&self, _: &RunId) -> Result<(), TaskError> {
        Ok(())
    }
}

impl Drop for ReservedWorker {
    fn drop(&mut self) {
        let (holder, was_over, packs) = {
            let state = self.lease.state.borrow();
            (state.holder.clone(), state.outcome.is_some(), state.packs.clone())
        };
        self.coordinator.leases.withdraw(&self.lease);
        packs::discard(&self.coordinator.link, packs);
        let (coordinator, offer) = (self.coordinator.clone(), self.sequence.lock().filter(|_| holder.is_none()));
        let id = self.lease.id.clone();
        // Only tidiness: a worker that claims the lease, or speaks of it, is told that it is over.
        tokio::spawn(async move {
            if let Some(holder) = holder.filter(|_| !was_over) {
                coordinator.nudge(&holder.id).await;
            }
            if let Some((queue, offer)) = queue_with(&coordinator.link, offer, &id).await.zip(offer) {
                let _ = queue.delete_message(offer).await;
            }
        });
    }
}
