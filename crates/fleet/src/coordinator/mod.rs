//! The daemon's end.

mod leases;
mod pack_transfer;
mod request_handler;
mod reservation;
mod streams;
mod sweeper;

use std::{collections::HashMap, convert::Infallible, path::PathBuf, sync::Arc, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_types::{
    Assignment, Event, Fleet, Funded, Registry, Reservation, RunId, TaskError, Wish, WorkerCard, WorkerStatus,
    action::Pledge, model::Request,
};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use self::{
    leases::TaskLeases,
    request_handler::{FunderHandler, WorkerHandler},
};
use crate::{
    Link,
    rpc::{self, Server},
};

/// How long a funder's machine may be silent before the run waits for it, or goes on with another's pledge.
const FUNDERS_SILENCE: Duration = Duration::from_secs(10);

/// The fleet, for a daemon.
pub struct Coordinator(Arc<Shared>);

struct Shared {
    link: Link,
    /// The daemon's folder of mirrors.
    mirrors: PathBuf,
    /// How long a worker's presence key lasts.
    timeout: Duration,
    leases: TaskLeases,
    /// By id, the workers that were heard of and are not known to be gone.
    workers: Mutex<HashMap<String, KnownWorker>>,
    /// Asks for a presence check out of turn.
    check_presence: Notify,
    /// True once the streams exist. It changes whenever they may have been made anew.
    ready: watch::Sender<bool>,
    problem: Mutex<Option<String>>,
}

struct KnownWorker {
    card: WorkerCard,
    /// False if only a run's record names it.
    has_called: bool,
}

impl Coordinator {
    /// A worker that is silent for `timeout` is taken for gone.
    pub fn new(link: Link, mirrors: PathBuf, timeout: Duration) -> Self {
        let (leases, workers, check_presence, ready, problem) = Default::default();
        Self(Arc::new(Shared { link, mirrors, timeout, leases, workers, check_presence, ready, problem }))
    }
}

impl Shared {
    fn heard(&self, card: WorkerCard) {
        let name = card.name.clone();
        let before = self.workers.lock().insert(card.id.clone(), KnownWorker { card, has_called: true });
        if !before.is_some_and(|known| known.has_called) {
            tracing::info!("the worker {name} has joined");
        }
    }

    /// Keeps the streams in being, and checks which workers are present.
    async fn maintain(&self) -> Infallible {
        loop {
            self.link.until_up().await;
            // The server that comes back may have lost all it had.
            if let Some(Err(problem)) = self.link.on_this_connection(Box::pin(self.maintain_until_it_fails())).await {
                *self.problem.lock() = Some(self.link.with_complaint(problem));
                self.link.on_this_connection(tokio::time::sleep(Duration::from_secs(2))).await;
            }
        }
    }

    async fn maintain_until_it_fails(&self) -> Result<Infallible, String> {
        let is_first = !*self.ready.borrow();
        let presence = streams::set_up(&self.link, self.timeout, is_first).await?;
        *self.problem.lock() = None;
        self.ready.send_replace(true);
        // While NATS was away, no worker could renew its key.
        tokio::time::sleep_until(Instant::now() + self.timeout).await;
        loop {
            let ids: Vec<_> = self.workers.lock().keys().cloned().collect();
            for id in ids {
                let key =
                    presence.get(&id).await.map_err(|error| format!("cannot read which workers live: {error}"))?;
                if key.is_none() {
                    self.lose(&id);
                }
            }
            let _ = tokio::time::timeout(self.timeout / 5, self.check_presence.notified()).await;
        }
    }

    fn lose(&self, id: &str) {
        let mut workers = self.workers.lock();
        let Some(KnownWorker { card, has_called }) = workers.remove(id) else { return };
        if has_called {
            tracing::warn!("the worker {} is gone; its runs go on elsewhere, from their last snapshots", card.name);
        }
        self.leases.lose(&card);
    }

    async fn nudge(&self, worker: &str) {
        if self.link.is_up() {
            let _ = self.link.client.publish(self.link.names.worker(worker), "".into()).await;
        }
    }
}

#[async_trait]
impl Fleet for Coordinator {
    async fn serve(&self, daemon: Arc<dyn Registry>) -> Infallible {
        let (coordinator, link) = (&self.0, &self.0.link);
        let listening = async {
            let workers = Server::listen(link, link.names.daemon()).await?;
            Ok((workers, Server::listen(link, link.names.subject("pledges.*")).await?))
        };
        let (workers, funders) = match listening.await {
            Ok(servers) => servers,
            Err(problem) => {
                *coordinator.problem.lock() = Some(problem);
                return std::future::pending().await;
            }
        };
        let funder_handler = FunderHandler { names: link.names.clone(), daemon: daemon.clone() };
        tokio::select! {
            never = workers.serve(Arc::new(WorkerHandler { coordinator: coordinator.clone(), daemon }), coordinator.timeout * 2) => never,
            never = funders.serve(Arc::new(funder_handler), Duration::ZERO) => never,
            never = coordinator.maintain() => never,
            never = sweeper::forever(coordinator) => never,
        }
    }

    async fn reserve(&self, run: &RunId, wish: Wish) -> Result<Reservation, TaskError> {
        reservation::reserve(&self.0, run, wish).await
    }

    async fn nudge(&self, assignment: &Assignment) {
        self.0.nudge(&assignment.worker.id).await;
    }

    fn workers(&self) -> Vec<WorkerStatus> {
        let status = |known: &KnownWorker| WorkerStatus {
            card: known.card.clone(),
            runs: self.0.leases.runs_on(&known.card.id),
        };
        let mut workers: Vec<_> = self.0.workers.lock().values().filter(|known| known.has_called).map(status).collect();
        workers.sort_by(|a, b| (&a.card.name, &a.card.id).cmp(&(&b.card.name, &b.card.id)));
        workers
    }

    fn problem(&self) -> Option<String> {
        self.0.link.outage().or_else(|| self.0.problem.lock().clone()).or_else(|| self.0.leases.problem())
    }

    async fn publish(&self, parcelle: Option<&str>, event: &Event) -> Result<(), String> {
        let link = &self.0.link;
        let _ = self.0.ready.subscribe().wait_for(|is_ready| *is_ready).await.map(drop);
        link.until_up().await;
        let payload = streams::event_payload(event, link.client.max_payload() * 3 / 4);
        let message = PublishMessage::build().payload(payload).message_id(event.id.replace(char::is_control, " "));
        let published = async { link.jetstream.send_publish(link.names.event(parcelle, event), message).await?.await };
        published.await.map(drop).map_err(|error| link.with_complaint(error))
    }

    async fn ask_funder(&self, pledge: &Pledge, request: &Request) -> Option<Funded> {
        let link = &self.0.link;
        rpc::call(link, &link.names.funder(&pledge.funder, &pledge.id), request, Some(FUNDERS_SILENCE)).await.ok()
    }
}
