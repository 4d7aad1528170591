//! Answers the calls of workers and funders.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_git::Mirror;
use pinard_types::{Registry, RunId, TaskOutcome, TranscriptEntry};
use serde_json::{Value, json};

use super::{Shared, cargo, streams, tickets::Ticket};
use crate::{
    names::Names,
    packs,
    protocol::{Call, Heard, Matter, News, Order, Report, Snag},
    rpc::Handler,
};

pub(super) struct WorkersDesk {
    pub hub: Arc<Shared>,
    pub daemon: Arc<dyn Registry>,
}

#[async_trait]
impl Handler for WorkersDesk {
    type Call = Call;
    const LARGEST_CALL: usize = 128 << 20;

    async fn answer(&self, _: &str, call: Call) -> Result<Value, String> {
        let hub = &self.hub;
        Ok(match call {
            Call::CheckIn { worker, tickets, assignments } => {
                let news = self.news(&worker.id, tickets, assignments);
                hub.heard(worker);
                json!(news)
            }
            Call::Equip { worker } => json!(streams::equip(&hub.link, &worker, hub.timeout).await?),
            Call::Leave => {
                hub.doubt.notify_one();
                Value::Null
            }
            Call::Claim { worker, ticket } => {
                let Some(ticket) = hub.tickets.claim(&ticket, &worker) else { return Ok(Value::Null) };
                // After the claim, so that no roll call forgets the worker and leaves it the ticket.
                hub.heard(worker);
                let order = ticket.until(|state| match &state.outcome {
                    Some(_) => Some(None),
                    None => state.work.as_ref().map(|(order, _)| Some(order.clone())),
                });
                json!(order.await.as_deref())
            }
            Call::About { worker, ticket, matter } => {
                let answer = match hub.tickets.held_by(&ticket, &worker) {
                    Some(ticket) => self.deal_with(&ticket, *matter).await,
                    None => {
                        if let Matter::Record { at, entry: TranscriptEntry::Spent(call) } = *matter {
                            self.daemon.record_late_call(&at, call);
                        }
                        None
                    }
                };
                json!(answer.map_or(Heard::TooLate, Heard::Answer))
            }
        })
    }
}

impl WorkersDesk {
    fn news(&self, worker: &str, tickets: Vec<String>, mut assignments: Vec<(RunId, String)>) -> News {
        assignments.retain(|(run, assignment)| !self.daemon.is_current(run, assignment));
        let mut news = News { timeout: self.hub.timeout, stopped: vec![], over: vec![], ended_stays: assignments };
        for id in tickets {
            match self.hub.tickets.held_by(&id, worker) {
                Some(ticket) if ticket.state.borrow().is_stopped => news.stopped.push(id),
                Some(_) => {}
                None => news.over.push(id),
            }
        }
        news
    }

    async fn deal_with(&self, ticket: &Ticket, matter: Matter) -> Option<Value> {
        let (order, broker) = ticket.state.borrow().work.clone()?;
        // A worker that asks for something else is done with what it has fetched.
        if !matches!(matter, Matter::Finish { .. }) {
            let mut fetched = vec![];
            ticket.state.send_if_modified(|state| {
                fetched.append(&mut state.packs);
                false
            });
            packs::discard(&self.hub.link, fetched);
        }
        Some(match matter {
            Matter::Fetch { load, known } => {
                let load = order.loads.get(load)?;
                let mirror = Mirror::at(self.hub.mirrors.join(&load.mirror));
                let pack = packs::send(&self.hub.link, &mirror, &load.commits, &known).await;
                ticket.state.send_modify(|state| state.packs.extend(pack.as_ref().ok().cloned()));
                json!(pack)
            }
            Matter::FetchLatest { known } => {
                let mirror = Mirror::at(self.hub.mirrors.join(&order.loads.first()?.mirror));
                let pack = cargo::latest(&self.hub.link, &mirror, &known).await;
                ticket.state.send_modify(|state| state.packs.extend(pack.as_ref().ok().cloned()));
                json!(pack)
            }
            Matter::Finish { outcome, pack } => json!(self.finish(ticket, &order, outcome, pack).await),
            Matter::Action { at, name, args } => json!(broker.call(&at, &name, args).await),
            Matter::BrokerRequest { at, errand } => json!(broker.request(&at, errand).await),
            Matter::MaySpend { at } => json!(broker.may_spend(&at).await),
            Matter::Complete { at, request } => json!(broker.complete(&at, &request).await),
            Matter::TakeMessages { at } => json!(broker.take_messages(&at).await),
            Matter::Record { at, entry } => json!(broker.record(&at, entry).await),
        })
    }

    /// A result counts only once its snapshot is in the daemon's mirror.
    async fn finish(
        &self,
        ticket: &Ticket,
        order: &Order,
        outcome: TaskOutcome,
        pack: Option<String>,
    ) -> Result<(), Snag> {
        ticket.state.send_modify(|state| state.packs.extend(pack.clone()));
        if let Some(snapshot) = &outcome.snapshot {
            cargo::unload(&self.hub.link, &self.hub.mirrors, order, snapshot, pack.as_deref()).await?;
        }
        ticket.end(outcome);
        Ok(())
    }
}

pub(super) struct FundersDesk {
    pub names: Names,
    pub daemon: Arc<dyn Registry>,
}

#[async_trait]
impl Handler for FundersDesk {
    type Call = Report;
    const LARGEST_CALL: usize = 4 << 10;

    /// NATS's permissions vouch for the subject, and for nothing in the message.
    async fn answer(&self, subject: &str, Report { capsule, pledge }: Report) -> Result<Value, String> {
        if pledge.as_ref().is_some_and(|pledge| self.names.subject(&format!("pledges.{}", pledge.funder)) != subject) {
            return Err("a pledge has to come under its funder's name".into());
        }
        self.daemon.pledge(&capsule, pledge).map(|standing| json!(standing)).map_err(|error| error.to_string())
    }
}
