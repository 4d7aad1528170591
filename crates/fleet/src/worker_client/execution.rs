//! One lease on a worker: claim it, fetch its commits, carry it out, and report.

use std::{collections::hash_map::Entry, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use async_nats::jetstream::Message;
use futures::FutureExt;
use pinard_types::{TaskError, TaskErrorKind, TaskOutcome};
use tokio::{sync::OwnedSemaphorePermit, time::Instant};

use super::{WorkerClient, assignments, job::Job, pack_transfer, task_client::TaskClient};
use crate::protocol::{Call, ClaimedTask, Offer};

/// A worker that cannot even begin a run fails fast, and would else take the whole queue from the others.
const REST: Duration = Duration::from_secs(60);

/// `message` is acknowledged once the daemon has answered the claim. Until then JetStream would give it to another.
pub(super) fn start(
    worker: &Arc<WorkerClient>,
    offer: Offer,
    slot: Option<OwnedSemaphorePermit>,
    message: Option<Message>,
) {
    let (run, over, done) = Default::default();
    let job = Arc::new(Job { lease: offer.lease.clone(), run, cancel: worker.stop.child_token(), over, done });
    match worker.jobs.lock().entry(offer.lease) {
        Entry::Occupied(_) => return,
        Entry::Vacant(vacant) => vacant.insert(job.clone()),
    };
    let client = TaskClient { worker: worker.clone(), job };
    worker.tasks.spawn(async move {
        let TaskClient { worker, job } = &client;
        let claiming = async {
            let slot = match slot {
                None if offer.needs_slot => worker.slots.clone().acquire_owned().await.ok(),
                slot => slot,
            };
            let call = Call::Claim { worker: worker.card.clone(), lease: job.lease.clone() };
            let claim = worker.call::<Option<ClaimedTask>>(&call).await.ok()?;
            if let Some(message) = message {
                let _ = message.ack().await;
            }
            Some((claim?, slot))
        };
        if let Some((claim, _slot)) = job.cancel.run_until_cancelled(claiming).await.flatten() {
            job.run.get_or_init(|| claim.task.at.run.clone());
            run_and_report(&client, &claim).await;
        }
        worker.jobs.lock().remove(&job.lease);
    });
}

async fn run_and_report(client: &TaskClient, claim: &ClaimedTask) {
    let (TaskClient { worker, job }, task) = (client, &claim.task);
    tracing::info!("{}: step {}: {}", task.at.run, task.at.step, task.id);
    let crashed = |_| Err(TaskError::blocked("the task crashed, which is a bug in Pinard"));
    let outcome = AssertUnwindSafe(carry_out(client, claim)).catch_unwind().await.unwrap_or_else(crashed);
    job.done.cancel();
    // Overlapping tasks report in turn, so that the daemon's last snapshot of a run is the newest.
    let _turn = worker.assignments.lock(&task.at.run).await;
    let outcome = in_the_fleets_terms(client, outcome.unwrap_or_else(|error| Err(error).into()));
    if let Err(error) = pack_transfer::report(client, claim, &outcome).await {
        let outcome = TaskOutcome { result: Err(error), snapshot: None, usage: outcome.usage };
        let _ = pack_transfer::report(client, claim, &in_the_fleets_terms(client, outcome)).await;
    }
    if job.over.is_cancelled() && !worker.stop.is_cancelled() {
        tracing::warn!("{}: step {}: the daemon refuses this attempt, since it is over", task.at.run, task.at.step);
    }
}

async fn carry_out(client: &TaskClient, claim: &ClaimedTask) -> Result<TaskOutcome, TaskError> {
    let TaskClient { worker, job } = client;
    let readying = async {
        assignments::enter(worker, job, claim).await?;
        pack_transfer::fetch(client, claim).await
    };
    job.cancel.run_until_cancelled(readying).await.ok_or_else(TaskError::cancelled)??;
    Ok(worker.executor.execute(claim.task.clone(), Arc::new(client.clone()), job.cancel.clone()).await)
}

/// What blocks a task has to be fixed on this machine, and a task that the worker's own end has stopped has to move.
fn in_the_fleets_terms(TaskClient { worker, job }: &TaskClient, mut outcome: TaskOutcome) -> TaskOutcome {
    let (name, Err(error)) = (&worker.card.name, &mut outcome.result) else { return outcome };
    match error.kind {
        // Each worker has a key of its own, so the refusal of one must not hold the other machines.
        TaskErrorKind::Blocked | TaskErrorKind::KeyRefused => {
            tracing::warn!("a task cannot run: {error}");
            error.kind = TaskErrorKind::Blocked;
            error.message = format!("on the worker {name}: {error}");
            if job.run.get().is_some_and(|run| !worker.worktrees.join(run.as_str()).exists()) {
                error.kind = TaskErrorKind::Unfit;
                *worker.rests_until.lock() = Instant::now() + REST;
            }
        }
        TaskErrorKind::Cancelled if worker.stop.is_cancelled() => *error = TaskError::lost(name),
        _ => {}
    }
    outcome
}
