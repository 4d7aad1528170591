//! A worker's end: takes tasks from the queue, and has an ordinary executor carry them out.

mod assignments;
mod broker;
mod execution;
mod job;
mod lfs_transfer;
mod pack_transfer;
mod queue;
mod task_client;

use std::{
    collections::HashMap,
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_nats::HeaderMap;
use futures::{StreamExt, future::join_all};
use parking_lot::Mutex;
use pinard_types::{Executor, RunId, WorkerCard};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Semaphore, watch},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{assignments::Assignments, job::Job, pack_transfer::Mirrors};
use crate::{
    Link,
    protocol::{Call, CheckInReply, partitions},
    rpc::{self, CallError},
    unique,
};

/// How long a worker that is stopped has to hand its work over.
const TIME_TO_LEAVE: Duration = Duration::from_secs(20);
/// The daemon nudges when an assignment ends. A worker asks unprompted only at every so many check-ins.
const CHECK_INS_PER_FULL_CHECK: u32 = 10;

/// A worker on another machine than the daemon's.
pub struct WorkerClient {
    link: Link,
    card: WorkerCard,
    executor: Arc<dyn Executor>,
    mirrors: Mirrors,
    worktrees: PathBuf,
    /// It takes no new run before then.
    rests_until: Mutex<Instant>,
    assignments: Assignments,
    slots: Arc<Semaphore>,
    /// By lease, from when it is taken from the queue.
    jobs: Mutex<HashMap<String, Arc<Job>>>,
    tasks: TaskTracker,
    /// The time between two signs of life.
    heartbeat: watch::Sender<Duration>,
    stop: CancellationToken,
}

impl WorkerClient {
    /// `executor` has to keep `mirrors/` and `worktrees/` in `folder`, and to have no worktrees yet.
    pub fn new(
        link: Link,
        name: String,
        labels: Vec<String>,
        slots: usize,
        folder: &Path,
        executor: Arc<dyn Executor>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            link,
            card: WorkerCard { id: unique(), name, labels, slots },
            executor,
            mirrors: Mirrors::new(folder.join("mirrors")),
            worktrees: folder.join("worktrees"),
            rests_until: Mutex::new(Instant::now()),
            assignments: Assignments::default(),
            slots: Arc::new(Semaphore::new(slots)),
            jobs: Mutex::default(),
            tasks: TaskTracker::new(),
            heartbeat: watch::Sender::new(Duration::from_secs(1)),
            stop,
        })
    }

    /// Works until it is stopped, and then hands its tasks back with their snapshots. It waits out any outage.
    pub async fn serve(self: &Arc<Self>) -> Result<(), String> {
        let Some(joined) = self.stop.run_until_cancelled(self.join()).await else { return Ok(()) };
        joined?;
        let working = async {
            let queues =
                join_all(partitions(&self.card).into_iter().map(|partition| queue::take_from(self, partition)));
            self.stop.run_until_cancelled(queues).await;
            self.hand_back().await;
        };
        let ended = tokio::select! {
                    () = working => Ok(()),
                    refused = self.keep_in_touch() => Err(refused),
                    never = self.keep_alive() => match never {},
        never = self.mirrors.collect_forever() => match never {},
                };
        self.stop.cancel();
        self.jobs.lock().values().for_each(|job| job.abandon());
        self.hand_back().await;
        let _ = tokio::time::timeout(Duration::from_secs(3), self.leave()).await;
        ended
    }

    async fn join(&self) -> Result<(), String> {
        let joining = async {
            self.check_in(vec![]).await?;
            while !self.write_presence(HeaderMap::new()).await {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Ok(())
        };
        tokio::pin!(joining);
        match tokio::time::timeout(Duration::from_secs(3), &mut joining).await {
            Ok(joined) => joined,
            Err(_) => {
                let remedy = "check that it runs with nats.url, and that --vignoble-name is its vignoble's";
                tracing::warn!("{}", self.link.with_complaint(format!("waiting for the daemon; {remedy}")));
                joining.await
            }
        }
        .inspect(|()| tracing::info!("{} takes tasks, {} at a time", self.card.name, self.card.slots))
    }

    async fn hand_back(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(TIME_TO_LEAVE, self.tasks.wait()).await;
    }

    async fn leave(&self) {
        let mut removal = HeaderMap::new();
        removal.insert("KV-Operation", "DEL");
        self.write_presence(removal).await;
        let _ = self.call::<()>(&Call::Leave).await;
    }

    async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, CallError> {
        rpc::call(&self.link, &self.link.names.daemon(), call, None).await
    }

    /// Renews the key that says that this worker lives. It needs no daemon, so runs stay through a restart of that.
    async fn keep_alive(&self) -> Infallible {
        let mut heartbeats = self.heartbeat.subscribe();
        loop {
            let heartbeat = *heartbeats.borrow_and_update();
            let renewal = async {
                let next = tokio::time::sleep(heartbeat);
                if self.link.is_up() {
                    let _ = tokio::time::timeout(heartbeat, self.write_presence(HeaderMap::new())).await;
                }
                next.await;
            };
            tokio::select! {
                _ = self.link.on_this_connection(renewal) => {}
                _ = heartbeats.changed() => {}
            }
        }
    }

    async fn write_presence(&self, headers: HeaderMap) -> bool {
        let (key, card) = (self.link.names.presence_key(&self.card.id), serde_json::json!(self.card).to_string());
        async { self.link.jetstream.publish_with_headers(key, headers, card.into()).await?.await }.await.is_ok()
    }

    /// Checks in at each heartbeat and each nudge, until the daemon will not have this worker.
    async fn keep_in_touch(self: &Arc<Self>) -> String {
        let mut nudges = match self.link.client.subscribe(self.link.names.worker(&self.card.id)).await {
            Ok(nudges) => nudges,
            Err(error) => return error.to_string(),
        };
        let mut count = 0;
        loop {
            let heartbeat = *self.heartbeat.borrow();
            let is_nudged = matches!(tokio::time::timeout(heartbeat, nudges.next()).await, Ok(Some(_)));
            count = if is_nudged { 0 } else { (count + 1) % CHECK_INS_PER_FULL_CHECK };
            match self.check_in(if count == 0 { self.assignments.all() } else { vec![] }).await {
                Ok(ended) => ended
                    .into_iter()
                    .for_each(|assignment| _ = self.tasks.spawn(assignments::end(self.clone(), assignment))),
                Err(refused) => return refused,
            }
        }
    }

    /// Stops the tasks that the daemon no longer wants, and gives those of the assignments that are over.
    async fn check_in(&self, assignments: Vec<(RunId, String)>) -> Result<Vec<(RunId, String)>, String> {
        let claimed = |(lease, job): (&String, &Arc<Job>)| job.run.get().map(|_| lease.clone());
        let leases = self.jobs.lock().iter().filter_map(claimed).collect();
        let reply = self.call::<CheckInReply>(&Call::CheckIn { worker: self.card.clone(), leases, assignments }).await;
        let CheckInReply { timeout, stopped, over, ended_assignments } =
            reply.map_err(|why| format!("the daemon refuses this worker: {why}"))?;
        self.heartbeat.send_if_modified(|heartbeat| std::mem::replace(heartbeat, timeout / 5) != *heartbeat);
        let jobs = self.jobs.lock();
        stopped.iter().filter_map(|lease| jobs.get(lease)).for_each(|job| job.cancel.cancel());
        over.iter().filter_map(|lease| jobs.get(lease)).for_each(|job| job.abandon());
        Ok(ended_assignments)
    }
}
