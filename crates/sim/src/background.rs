//! The task that does the forge's deferred work and starts its jobs.

use tokio_util::sync::CancellationToken;

use crate::{ci::runner, observed::Observed, world::World};

pub(crate) fn start(world: Observed<World>, stop: CancellationToken) {
    tokio::spawn(stop.clone().run_until_cancelled_owned(crate::webhooks::deliver(world.clone())));
    tokio::spawn(stop.clone().run_until_cancelled_owned(work(world, stop)));
}

async fn work(world: Observed<World>, stop: CancellationToken) {
    loop {
        world.until(|| world.read(World::has_work).then_some(())).await;
        if let Err(failure) = world.work(World::run_deferred).await {
            tracing::error!("the simulated forge failed at background work: {}", failure.text());
        }
        let cancel = stop.child_token();
        if let Some((job, assignment)) = world.work(|world| world.start_job(cancel)).await {
            let world = world.clone();
            tokio::spawn(async move {
                let report = runner::run(assignment).await;
                world.work(move |world| world.finish_job(job, report)).await;
            });
        }
    }
}
