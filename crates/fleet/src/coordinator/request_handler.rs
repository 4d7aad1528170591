//! Answers the calls of workers and funders.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_git::Mirror;
use pinard_types::{Registry, RunId, TaskOutcome, TranscriptEntry};
use serde_json::{Value, json};

use super::{Shared, leases::TaskLease, pack_transfer, streams};
use crate::{
    names::Names,
    packs,
    protocol::{Call, CheckInReply, ClaimedTask, Report, TaskReply, TaskRequest, TransferError},
    rpc::Handler,
};

pub(super) struct WorkerHandler {
    pub coordinator: Arc<Shared>,
    pub daemon: Arc<dyn Registry>,
}

#[async_trait]
impl Handler for WorkerHandler {
    type Call = Call;
    const LARGEST_CALL: usize = 128 << 20;

    async fn answer(&self, _: &str, call: Call) -> Result<Value, String> {
        let coordinator = &self.coordinator;
        Ok(match call {
            Call::CheckIn { worker, leases, assignments } => {
                let reply = self.check_in(&worker.id, leases, assignments);
                coordinator.heard(worker);
                json!(reply)
            }
            Call::CreateConsumers { worker } => {
                json!(streams::create_consumers(&coordinator.link, &worker, coordinator.timeout).await?)
            }
            Call::Leave => {
                coordinator.check_presence.notify_one();
                Value::Null
            }
            Call::Claim { worker, lease } => {
                let Some(lease) = coordinator.leases.claim(&lease, &worker) else { return Ok(Value::Null) };
                // After the claim, so that no presence check forgets the worker and leaves it the lease.
                coordinator.heard(worker);
                let claim = lease.until(|state| match &state.outcome {
                    Some(_) => Some(None),
                    None => state.work.as_ref().map(|(claim, _)| Some(claim.clone())),
                });
                json!(claim.await.as_deref())
            }
            Call::About { worker, lease, request } => {
                let answer = match coordinator.leases.held_by(&lease, &worker) {
                    Some(lease) => self.handle(&lease, *request).await,
                    None => {
                        if let TaskRequest::Record { at, entry: TranscriptEntry::Spent(call) } = *request {
                            self.daemon.record_late_call(&at, call);
                        }
                        None
                    }
                };
                json!(answer.map_or(TaskReply::TooLate, TaskReply::Answer))
            }
        })
    }
}

impl WorkerHandler {
    fn check_in(&self, worker: &str, leases: Vec<String>, mut assignments: Vec<(RunId, String)>) -> CheckInReply {
        assignments.retain(|(run, assignment)| !self.daemon.is_current(run, assignment));
        let mut reply = CheckInReply {
            timeout: self.coordinator.timeout,
            stopped: vec![],
            over: vec![],
            ended_assignments: assignments,
        };
        for id in leases {
            match self.coordinator.leases.held_by(&id, worker) {
                Some(lease) if lease.state.borrow().is_stopped => reply.stopped.push(id),
                Some(_) => {}
                None => reply.over.push(id),
            }
        }
        reply
    }

    async fn handle(&self, lease: &TaskLease, request: TaskRequest) -> Option<Value> {
        let (claim, broker) = lease.state.borrow().work.clone()?;
        // A worker that asks for something else is done with what it has fetched.
        if !matches!(request, TaskRequest::Finish { .. }) {
            let mut fetched = vec![];
            lease.state.send_if_modified(|state| {
                fetched.append(&mut state.packs);
                false
            });
            packs::discard(&self.coordinator.link, fetched);
        }
        Some(match request {
            TaskRequest::Fetch { transfer, known } => {
                let transfer = claim.transfers.get(transfer)?;
                let mirror = Mirror::at(self.coordinator.mirrors.join(&transfer.mirror));
                let pack = packs::send(&self.coordinator.link, &mirror, &transfer.commits, &known).await;
                lease.state.send_modify(|state| state.packs.extend(pack.as_ref().ok().cloned()));
                json!(pack)
            }
            TaskRequest::FetchLatest { known } => {
                let mirror = Mirror::at(self.coordinator.mirrors.join(&claim.transfers.first()?.mirror));
                let pack = pack_transfer::latest(&self.coordinator.link, &mirror, &known).await;
                lease.state.send_modify(|state| state.packs.extend(pack.as_ref().ok().cloned()));
                json!(pack)
            }
            TaskRequest::FetchLfs { id } => {
                let id = claim.task.checkout.as_ref()?.lfs_objects.as_ref()?.get(&id)?;
                let mirror = Mirror::at(self.coordinator.mirrors.join(&claim.transfers.first()?.mirror));
                let sent = packs::send_lfs_object(&self.coordinator.link, &mirror, id).await;
                lease.state.send_modify(|state| state.packs.extend(sent.as_ref().ok().cloned().flatten()));
                json!(sent)
            }
            TaskRequest::StoreLfs { id, name } => {
                let mirror = Mirror::at(self.coordinator.mirrors.join(&claim.transfers.first()?.mirror));
                let stored = packs::receive_lfs_object(&self.coordinator.link, &mirror, &id, &name).await;
                packs::discard(&self.coordinator.link, vec![name]);
                json!(stored)
            }
            TaskRequest::Finish { outcome, pack } => json!(self.finish(lease, &claim, outcome, pack).await),
            TaskRequest::Action { at, name, args } => json!(broker.call(&at, &name, args).await),
            TaskRequest::BrokerRequest { at, request } => json!(broker.request(&at, request).await),
            TaskRequest::MaySpend { at } => json!(broker.may_spend(&at).await),
            TaskRequest::Complete { at, request } => json!(broker.complete(&at, &request).await),
            TaskRequest::TakeMessages { at } => json!(broker.take_messages(&at).await),
            TaskRequest::Record { at, entry } => json!(broker.record(&at, entry).await),
        })
    }

    /// A result counts only once its snapshot is in the daemon's mirror.
    async fn finish(
        &self,
        lease: &TaskLease,
        claim: &ClaimedTask,
        outcome: TaskOutcome,
        pack: Option<String>,
    ) -> Result<(), TransferError> {
        lease.state.send_modify(|state| state.packs.extend(pack.clone()));
        if let Some(snapshot) = &outcome.snapshot {
            pack_transfer::import_snapshot(
                &self.coordinator.link,
                &self.coordinator.mirrors,
                claim,
                snapshot,
                pack.as_deref(),
            )
            .await?;
        }
        lease.end(outcome);
        Ok(())
    }
}

pub(super) struct FunderHandler {
    pub names: Names,
    pub daemon: Arc<dyn Registry>,
}

#[async_trait]
impl Handler for FunderHandler {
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
