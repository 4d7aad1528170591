//! A worker's end: takes tasks from the queue, and has an ordinary executor carry them out.

mod assignments;
mod broker;
mod cargo;
mod execution;
mod job;
mod line;
mod queue;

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

use self::{assignments::Stays, cargo::Mirrors, job::Job};
use crate::{
    Link,
    protocol::{Call, News, lanes},
    rpc::{self, CallError},
    unique,
};

/// How long a worker that is stopped has to hand its work over.
const TIME_TO_LEAVE: Duration = Duration::from_secs(20);
/// The daemon nudges when a stay ends. A worker asks unprompted only at every so many check-ins.
const CHECK_INS_PER_STOCKTAKING: u32 = 10;

/// A worker on another machine than the daemon's.
pub struct Outpost {
    link: Link,
    card: WorkerCard,
    executor: Arc<dyn Executor>,
    mirrors: Mirrors,
    worktrees: PathBuf,
    /// It takes no new run before then.
    rests_until: Mutex<Instant>,
    assignments: Stays,
    slots: Arc<Semaphore>,
    /// By ticket, from when it is taken from the queue.
    jobs: Mutex<HashMap<String, Arc<Job>>>,
    tasks: TaskTracker,
    /// The time between two signs of life.
    beat: watch::Sender<Duration>,
    stop: CancellationToken,
}

impl Outpost {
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
            assignments: Stays::default(),
            slots: Arc::new(Semaphore::new(slots)),
            jobs: Mutex::default(),
            tasks: TaskTracker::new(),
            beat: watch::Sender::new(Duration::from_secs(1)),
            stop,
        })
    }

    /// Works until it is stopped, and then hands its tasks back with their snapshots. It waits out any outage.
    pub async fn serve(self: &Arc<Self>) -> Result<(), String> {
        let Some(joined) = self.stop.run_until_cancelled(self.join()).await else { return Ok(()) };
        joined?;
        let working = async {
            let queues = join_all(lanes(&self.card).into_iter().map(|lane| queue::take_from(self, lane)));
            self.stop.run_until_cancelled(queues).await;
            self.hand_back().await;
        };
        let ended = tokio::select! {
            () = working => Ok(()),
            refused = self.keep_in_touch() => Err(refused),
            never = self.keep_alive() => match never {},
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
            while !self.sign_the_roll(HeaderMap::new()).await {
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
        self.sign_the_roll(removal).await;
        let _ = self.call::<()>(&Call::Leave).await;
    }

    async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, CallError> {
        rpc::call(&self.link, &self.link.names.daemon(), call, None).await
    }

    /// Renews the key that says that this worker lives. It needs no daemon, so runs stay through a restart of that.
    async fn keep_alive(&self) -> Infallible {
        let mut beats = self.beat.subscribe();
        loop {
            let beat = *beats.borrow_and_update();
            let renewal = async {
                let next = tokio::time::sleep(beat);
                if self.link.is_up() {
                    let _ = tokio::time::timeout(beat, self.sign_the_roll(HeaderMap::new())).await;
                }
                next.await;
            };
            tokio::select! {
                _ = self.link.on_this_connection(renewal) => {}
                _ = beats.changed() => {}
            }
        }
    }

    async fn sign_the_roll(&self, headers: HeaderMap) -> bool {
        let (key, card) = (self.link.names.roll_key(&self.card.id), serde_json::json!(self.card).to_string());
        async { self.link.jetstream.publish_with_headers(key, headers, card.into()).await?.await }.await.is_ok()
    }

    /// Checks in at each beat and each nudge, until the daemon will not have this worker.
    async fn keep_in_touch(self: &Arc<Self>) -> String {
        let mut nudges = match self.link.client.subscribe(self.link.names.worker(&self.card.id)).await {
            Ok(nudges) => nudges,
            Err(error) => return error.to_string(),
        };
        let mut count = 0;
        loop {
            let beat = *self.beat.borrow();
            let is_nudged = matches!(tokio::time::timeout(beat, nudges.next()).await, Ok(Some(_)));
            count = if is_nudged { 0 } else { (count + 1) % CHECK_INS_PER_STOCKTAKING };
            match self.check_in(if count == 0 { self.assignments.all() } else { vec![] }).await {
                Ok(ended) => ended
                    .into_iter()
                    .for_each(|assignment| _ = self.tasks.spawn(assignments::end(self.clone(), assignment))),
                Err(refused) => return refused,
            }
        }
    }

    /// Stops the tasks that the daemon no longer wants, and gives those of the stays that are over.
    async fn check_in(&self, assignments: Vec<(RunId, String)>) -> Result<Vec<(RunId, String)>, String> {
        let claimed = |(ticket, job): (&String, &Arc<Job>)| job.run.get().map(|_| ticket.clone());
        let tickets = self.jobs.lock().iter().filter_map(claimed).collect();
        let news = self.call::<News>(&Call::CheckIn { worker: self.card.clone(), tickets, assignments }).await;
        let News { timeout, stopped, over, ended_stays } =
            news.map_err(|why| format!("the daemon refuses this worker: {why}"))?;
        self.beat.send_if_modified(|beat| std::mem::replace(beat, timeout / 5) != *beat);
        let jobs = self.jobs.lock();
        stopped.iter().filter_map(|ticket| jobs.get(ticket)).for_each(|job| job.cancel.cancel());
        over.iter().filter_map(|ticket| jobs.get(ticket)).for_each(|job| job.abandon());
        Ok(ended_stays)
    }
}
