//! Taking offers from the work queue.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, Message, consumer::PullConsumer};
use futures::StreamExt;
use tokio::time::Instant;

use super::{WorkerClient, execution};
use crate::{
    names::Partition,
    protocol::{Call, Offer},
};

const LONGEST_PULL: Duration = Duration::from_secs(20);

/// Takes from one partition for as long as it is polled.
pub(super) async fn take_from(worker: &Arc<WorkerClient>, partition: Partition) -> Infallible {
    let mut last_problem = None;
    loop {
        worker.link.until_up().await;
        if let Some(Err(problem)) = worker.link.on_this_connection(take_until_quiet(worker, &partition)).await {
            let problem = worker.link.with_complaint(problem);
            if worker.link.is_up() && last_problem.replace(problem.clone()) != Some(problem.clone()) {
                tracing::warn!("cannot take tasks, and will try again: {problem}");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// A consumer that is gone is as quiet as an empty one, so it is looked up again after each quiet spell.
async fn take_until_quiet(worker: &Arc<WorkerClient>, partition: &Partition) -> Result<(), async_nats::Error> {
    let link = &worker.link;
    let find = async || link.jetstream.get_consumer_from_stream(partition.consumer(), link.names.task_stream()).await;
    let consumer: PullConsumer = match find().await {
        Ok(consumer) => consumer,
        Err(_) => {
            worker.call::<()>(&Call::CreateConsumers { worker: worker.card.clone() }).await?;
            find().await?
        }
    };
    loop {
        let is_shared = !matches!(partition, Partition::Worker(_));
        if is_shared {
            let rested = *worker.rests_until.lock();
            tokio::time::sleep_until(rested).await;
            // Not kept while waiting: the runs that are here already come first.
            drop(worker.slots.acquire().await?);
        }
        let mut batch = consumer.batch().max_messages(1).expires(LONGEST_PULL).messages().await?;
        let Some(message) = batch.next().await.transpose()? else { return Ok(()) };
        accept(worker, message, is_shared).await?;
    }
}

async fn accept(worker: &Arc<WorkerClient>, message: Message, is_shared: bool) -> Result<(), async_nats::Error> {
    let Ok(offer) = serde_json::from_slice::<Offer>(&message.payload) else { return message.ack().await };
    if !is_shared {
        // No other worker could take it. If this one dies, the daemon learns that from its presence key.
        execution::start(worker, offer, None, None);
        return message.ack().await;
    }
    let is_rested = *worker.rests_until.lock() <= Instant::now();
    match worker.slots.clone().try_acquire_owned() {
        Ok(slot) if is_rested => execution::start(worker, offer, Some(slot), Some(message)),
        _ => message.ack_with(AckKind::Nak(None)).await?,
    }
    Ok(())
}
