//! A funder's end: asks their own model for the daemon, and meters that.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_types::{
    Funded, Model,
    action::{Pledge, PledgeStanding, PledgeState},
    model::{ModelError, Reply, Request, Usage},
};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    Link,
    protocol::Report,
    rpc::{self, CallError, Handler, Server},
    unique,
};

const BETWEEN_REPORTS: Duration = Duration::from_secs(2);
const DAEMONS_SILENCE: Duration = Duration::from_secs(5);

/// One pledge, on the machine that has the key.
pub struct Funder {
    model: Arc<dyn Model>,
    /// The funder's choice, whatever a request asks for.
    model_id: String,
    /// Requests take turns, so that each is weighed against what is really left.
    turn: tokio::sync::Mutex<()>,
    pledge: Mutex<Pledge>,
    /// Why the funder's key or connection does not work.
    fault: Mutex<Option<String>>,
    changed: Notify,
}

impl Funder {
    /// What the daemon says of a capsule, before anything is pledged.
    pub async fn inquire(link: &Link, capsule: &str, funder: &str) -> Result<PledgeStanding, String> {
        report(link, capsule, funder, None).await.map_err(|error| match error {
            CallError::Refused(why) => why,
            CallError::Silence => link.with_complaint(
                "the daemon does not answer; check the capsule's id, that its daemon runs, and that NATS lets you \
                 fund under that name",
            ),
        })
    }

    pub fn new(funder: String, tokens: u64, model: Arc<dyn Model>, model_id: String) -> Arc<Self> {
        let pledge = Mutex::new(Pledge { id: unique(), funder, tokens, spent: 0, state: PledgeState::Open });
        let (turn, fault, changed) = Default::default();
        Arc::new(Self { model, model_id, turn, pledge, fault, changed })
    }

    /// The pledge as it stands.
    pub fn pledge(&self) -> Pledge {
        self.pledge.lock().clone()
    }

    /// Pays until the pledge is spent or released, or `stop` withdraws it. `show` hears how it stands now and then.
    pub async fn serve(
        self: &Arc<Self>,
        link: &Link,
        capsule: &str,
        stop: &CancellationToken,
        mut show: impl FnMut(&Pledge, Option<&PledgeStanding>),
    ) -> Result<(), String> {
        let Pledge { id, funder, .. } = self.pledge();
        let server = Server::listen(link, link.names.funder(&funder, &id)).await?;
        let serving = async {
            let ended = stop.run_until_cancelled(self.keep_reporting(link, capsule, &mut show)).await;
            self.end(PledgeState::Withdrawn);
            let standing = report(link, capsule, &funder, Some(self.pledge())).await;
            show(&self.pledge(), standing.as_ref().ok());
            ended.unwrap_or(Ok(()))
        };
        tokio::select! {
            ended = serving => ended.and(self.fault.lock().take().map_or(Ok(()), Err)),
            never = server.serve(self.clone(), DAEMONS_SILENCE) => match never {},
        }
    }

    /// The daemon knows of a pledge only by these reports, and answers each with how it stands.
    async fn keep_reporting(
        &self,
        link: &Link,
        capsule: &str,
        show: &mut impl FnMut(&Pledge, Option<&PledgeStanding>),
    ) -> Result<(), String> {
        while !self.pledge().state.is_final() {
            let standing = match report(link, capsule, &self.pledge().funder, Some(self.pledge())).await {
                Err(CallError::Refused(why)) => return Err(why),
                standing => standing.ok(),
            };
            show(&self.pledge(), standing.as_ref());
            // Each time that the daemon hears from us it asks again, and would so empty the pledge for nothing.
            if standing.as_ref().is_some_and(|it| it.misses >= 2) {
                let remedy = "check this machine's connection, and that its NATS user has allow_responses";
                return Err(
                    link.with_complaint(format!("the daemon has had no reply to two requests in a row; {remedy}"))
                );
            }
            match standing.filter(|standing| standing.state.is_final()) {
                Some(standing) => self.end(standing.state),
                None => _ = tokio::time::timeout(BETWEEN_REPORTS, self.changed.notified()).await,
            }
        }
        Ok(())
    }

    fn end(&self, state: PledgeState) {
        let mut pledge = self.pledge.lock();
        if !pledge.state.is_final() {
            pledge.state = state;
        }
    }

    /// None if the pledge does not cover the request, which ends it.
    async fn pay_for(&self, request: Request) -> Option<Result<Reply, ModelError>> {
        let _turn = self.turn.lock().await;
        let guess = Usage::new(request.estimated_tokens(), 0);
        let Pledge { tokens, spent, state, .. } = self.pledge();
        if state.is_final() || spent.saturating_add(guess.total()) > tokens {
            self.end(PledgeState::Spent);
            return None;
        }
        let mut reply = self.model.complete(&Request { model: self.model_id.clone(), ..request }).await;
        let cost = match &mut reply {
            Ok(Reply { usage, .. }) if usage.total() > 0 => *usage,
            Ok(Reply { usage, is_estimated, .. }) => {
                (*usage, *is_estimated) = (guess, true);
                guess
            }
            // The provider has billed it all the same.
            Err(ModelError::Garbled { .. }) => guess,
            Err(ModelError::Rejected { .. } | ModelError::Unavailable { unreachable: false, .. }) => Usage::default(),
            // Only the funder can fix their key or their address, and the message is for them alone.
            Err(error) => {
                *self.fault.lock() = Some(error.to_string());
                self.end(PledgeState::Withdrawn);
                return None;
            }
        };
        self.pledge.lock().spent = spent.saturating_add(cost.total());
        Some(reply)
    }
}

#[async_trait]
impl Handler for Funder {
    type Call = Request;
    const LARGEST_CALL: usize = 64 << 20;

    async fn answer(&self, _: &str, request: Request) -> Result<Value, String> {
        let reply = self.pay_for(request).await;
        self.changed.notify_one();
        Ok(json!(Funded { reply, pledge: self.pledge() }))
    }
}

async fn report(link: &Link, capsule: &str, funder: &str, pledge: Option<Pledge>) -> Result<PledgeStanding, CallError> {
    rpc::call(link, &link.names.pledges(funder), &Report { capsule: capsule.into(), pledge }, Some(DAEMONS_SILENCE))
        .await
}
