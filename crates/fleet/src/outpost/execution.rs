//! One ticket on a worker: claim it, fetch its commits, carry it out, and report.

use std::{collections::hash_map::Entry, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use async_nats::jetstream::Message;
use futures::FutureExt;
use pinard_types::{TaskError, TaskErrorKind, TaskOutcome};
use tokio::{sync::OwnedSemaphorePermit, time::Instant};

use super::{Outpost, assignments, cargo, job::Job, line::Line};
use crate::protocol::{Call, Offer, Order};

/// A worker that cannot even begin a run fails fast, and would else take the whole queue from the others.
const REST: Duration = Duration::from_secs(60);

/// `message` is acknowledged once the daemon has answered the claim. Until then JetStream would give it to another.
pub(super) fn start(
    outpost: &Arc<Outpost>,
    offer: Offer,
    slot: Option<OwnedSemaphorePermit>,
    message: Option<Message>,
) {
    let (run, over, done) = Default::default();
    let job = Arc::new(Job { ticket: offer.ticket.clone(), run, cancel: outpost.stop.child_token(), over, done });
    match outpost.jobs.lock().entry(offer.ticket) {
        Entry::Occupied(_) => return,
        Entry::Vacant(vacant) => vacant.insert(job.clone()),
    };
    let line = Line { outpost: outpost.clone(), job };
    outpost.tasks.spawn(async move {
        let Line { outpost, job } = &line;
        let claiming = async {
            let slot = match slot {
                None if offer.needs_slot => outpost.slots.clone().acquire_owned().await.ok(),
                slot => slot,
            };
            let claim = Call::Claim { worker: outpost.card.clone(), ticket: job.ticket.clone() };
            let order = outpost.call::<Option<Order>>(&claim).await.ok()?;
            if let Some(message) = message {
                let _ = message.ack().await;
            }
            Some((order?, slot))
        };
        if let Some((order, _slot)) = job.cancel.run_until_cancelled(claiming).await.flatten() {
            job.run.get_or_init(|| order.task.at.run.clone());
            see_through(&line, &order).await;
        }
        outpost.jobs.lock().remove(&job.ticket);
    });
}

async fn see_through(line: &Line, order: &Order) {
    let (Line { outpost, job }, task) = (line, &order.task);
    tracing::info!("{}: step {}: {}", task.at.run, task.at.step, task.id);
    let crashed = |_| Err(TaskError::blocked("the task crashed, which is a bug in Pinard"));
    let outcome = AssertUnwindSafe(carry_out(line, order)).catch_unwind().await.unwrap_or_else(crashed);
    job.done.cancel();
    // Overlapping tasks report in turn, so that the daemon's last snapshot of a run is the newest.
    let _turn = outpost.assignments.door(&task.at.run).await;
    let outcome = in_the_fleets_terms(line, outcome.unwrap_or_else(|error| Err(error).into()));
    if let Err(error) = cargo::report(line, order, &outcome).await {
        let outcome = TaskOutcome { result: Err(error), snapshot: None, usage: outcome.usage };
        let _ = cargo::report(line, order, &in_the_fleets_terms(line, outcome)).await;
    }
    if job.over.is_cancelled() && !outpost.stop.is_cancelled() {
        tracing::warn!("{}: step {}: the daemon refuses this attempt, since it is over", task.at.run, task.at.step);
    }
}

async fn carry_out(line: &Line, order: &Order) -> Result<TaskOutcome, TaskError> {
    let Line { outpost, job } = line;
    let readying = async {
        assignments::enter(outpost, job, order).await?;
        cargo::fetch(line, order).await
    };
    job.cancel.run_until_cancelled(readying).await.ok_or_else(TaskError::cancelled)??;
    Ok(outpost.executor.execute(order.task.clone(), Arc::new(line.clone()), job.cancel.clone()).await)
}

/// What blocks a task has to be fixed on this machine, and a task that the worker's own end has stopped has to move.
fn in_the_fleets_terms(Line { outpost, job }: &Line, mut outcome: TaskOutcome) -> TaskOutcome {
    let (name, Err(error)) = (&outpost.card.name, &mut outcome.result) else { return outcome };
    match error.kind {
        TaskErrorKind::Blocked => {
            tracing::warn!("a task cannot run: {error}");
            error.message = format!("on the worker {name}: {error}");
            if job.run.get().is_some_and(|run| !outpost.worktrees.join(run.as_str()).exists()) {
                error.kind = TaskErrorKind::Unfit;
                *outpost.rests_until.lock() = Instant::now() + REST;
            }
        }
        TaskErrorKind::Cancelled if outpost.stop.is_cancelled() => *error = TaskError::lost(name),
        _ => {}
    }
    outcome
}
