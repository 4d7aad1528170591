//! The daemon's end.

mod cargo;
mod desk;
mod reservation;
mod streams;
mod sweeper;
mod tickets;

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
    desk::{FundersDesk, WorkersDesk},
    tickets::Tickets,
};
use crate::{
    Link,
    rpc::{self, Server},
};

/// How long a funder's machine may be silent before the run waits for it, or goes on with another's pledge.
const FUNDERS_SILENCE: Duration = Duration::from_secs(10);

/// The fleet, for a daemon.
pub struct Hub(Arc<Shared>);

struct Shared {
    link: Link,
    /// The daemon's folder of mirrors.
    mirrors: PathBuf,
    /// How long a worker's key in the roll lasts.
    timeout: Duration,
    tickets: Tickets,
    /// By id, the workers that were heard of and are not known to be gone.
    workers: Mutex<HashMap<String, Known>>,
    /// Asks for a roll call out of turn.
    doubt: Notify,
    /// True once the streams exist. It changes whenever they may have been made anew.
    ready: watch::Sender<bool>,
    problem: Mutex<Option<String>>,
}

struct Known {
    card: WorkerCard,
    /// False if only a run's record names it.
    has_called: bool,
}

impl Hub {
    /// A worker that is silent for `timeout` is taken for gone.
    pub fn new(link: Link, mirrors: PathBuf, timeout: Duration) -> Self {
        let (tickets, workers, doubt, ready, problem) = Default::default();
        Self(Arc::new(Shared { link, mirrors, timeout, tickets, workers, doubt, ready, problem }))
    }
}

impl Shared {
    fn heard(&self, card: WorkerCard) {
        let name = card.name.clone();
        let before = self.workers.lock().insert(card.id.clone(), Known { card, has_called: true });
        if !before.is_some_and(|known| known.has_called) {
            tracing::info!("the worker {name} has joined");
        }
    }

    /// Keeps the streams in being, and calls the roll.
    async fn keep_house(&self) -> Infallible {
        loop {
            self.link.until_up().await;
            // The server that comes back may have lost all it had.
            if let Some(Err(problem)) = self.link.on_this_connection(Box::pin(self.keep_house_until_it_fails())).await {
                *self.problem.lock() = Some(self.link.with_complaint(problem));
                self.link.on_this_connection(tokio::time::sleep(Duration::from_secs(2))).await;
            }
        }
    }

    async fn keep_house_until_it_fails(&self) -> Result<Infallible, String> {
        let is_first = !*self.ready.borrow();
        let roll = streams::set_up(&self.link, self.timeout, is_first).await?;
        *self.problem.lock() = None;
        self.ready.send_replace(true);
        // While NATS was away, no worker could renew its key.
        tokio::time::sleep_until(Instant::now() + self.timeout).await;
        loop {
            let ids: Vec<_> = self.workers.lock().keys().cloned().collect();
            for id in ids {
                let key = roll.get(&id).await.map_err(|error| format!("cannot read which workers live: {error}"))?;
                if key.is_none() {
                    self.lose(&id);
                }
            }
            let _ = tokio::time::timeout(self.timeout / 5, self.doubt.notified()).await;
        }
    }

    fn lose(&self, id: &str) {
        let mut workers = self.workers.lock();
        let Some(Known { card, has_called }) = workers.remove(id) else { return };
        if has_called {
            tracing::warn!("the worker {} is gone; its runs go on elsewhere, from their last snapshots", card.name);
        }
        self.tickets.lose(&card);
    }

    async fn nudge(&self, worker: &str) {
        if self.link.is_up() {
            let _ = self.link.client.publish(self.link.names.worker(worker), "".into()).await;
        }
    }
}

#[async_trait]
impl Fleet for Hub {
    async fn serve(&self, daemon: Arc<dyn Registry>) -> Infallible {
        let (hub, link) = (&self.0, &self.0.link);
        let listening = async {
            let workers = Server::listen(link, link.names.daemon()).await?;
            Ok((workers, Server::listen(link, link.names.subject("pledges.*")).await?))
        };
        let (workers, funders) = match listening.await {
            Ok(servers) => servers,
            Err(problem) => {
                *hub.problem.lock() = Some(problem);
                return std::future::pending().await;
            }
        };
        let funders_desk = FundersDesk { names: link.names.clone(), daemon: daemon.clone() };
        tokio::select! {
            never = workers.serve(Arc::new(WorkersDesk { hub: hub.clone(), daemon }), hub.timeout * 2) => never,
            never = funders.serve(Arc::new(funders_desk), Duration::ZERO) => never,
            never = hub.keep_house() => never,
            never = sweeper::forever(hub) => never,
        }
    }

    async fn reserve(&self, run: &RunId, wish: Wish) -> Result<Reservation, TaskError> {
        reservation::reserve(&self.0, run, wish).await
    }

    async fn nudge(&self, assignment: &Assignment) {
        self.0.nudge(&assignment.worker.id).await;
    }

    fn workers(&self) -> Vec<WorkerStatus> {
        let status =
            |known: &Known| WorkerStatus { card: known.card.clone(), runs: self.0.tickets.runs_on(&known.card.id) };
        let mut workers: Vec<_> = self.0.workers.lock().values().filter(|known| known.has_called).map(status).collect();
        workers.sort_by(|a, b| (&a.card.name, &a.card.id).cmp(&(&b.card.name, &b.card.id)));
        workers
    }

    fn problem(&self) -> Option<String> {
        self.0.link.outage().or_else(|| self.0.problem.lock().clone()).or_else(|| self.0.tickets.problem())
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
