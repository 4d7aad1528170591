//! A task's line to the daemon, and the broker at the end of it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use pinard_types::{
    ActionError, Attempt, Broker, BrokerRequest, TaskError, TranscriptEntry,
    model::{ModelError, Reply, Request},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Outpost, cargo, job::Job};
use crate::protocol::{Call, Heard, Matter};

/// How long the report of what a model call cost goes on once its ticket is over, since the daemon still wants it.
const TIME_TO_REPORT_USAGE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Line {
    pub outpost: Arc<Outpost>,
    pub job: Arc<Job>,
}

impl Line {
    /// It waits out any outage. Once the ticket is over it fails as cancelled, and the task is ended.
    pub async fn ask<T: DeserializeOwned>(&self, matter: Matter) -> Result<T, TaskError> {
        let Self { outpost, job } = self;
        let is_usage = matches!(matter, Matter::Record { entry: TranscriptEntry::Spent(_), .. });
        let too_late = async {
            job.over.cancelled().await;
            if is_usage {
                tokio::time::sleep(TIME_TO_REPORT_USAGE).await;
            }
        };
        let call = Call::About { worker: outpost.card.id.clone(), ticket: job.ticket.clone(), matter: matter.into() };
        let heard = tokio::select! {
            biased;
            heard = outpost.call(&call) => heard,
            () = too_late => Ok(Heard::TooLate),
        };
        match heard
            .map_err(|why| TaskError::failed(format!("the daemon does not take a message of this task's: {why}")))?
        {
            Heard::Answer(answer) => Ok(answer),
            Heard::TooLate => {
                job.abandon();
                Err(TaskError::cancelled())
            }
        }
    }

    async fn act(&self, matter: Matter) -> Result<Value, ActionError> {
        self.ask(matter).await.map_err(|error| ActionError::Refused(error.message))?
    }
}

#[async_trait]
impl Broker for Line {
    async fn call(&self, at: &Attempt, action: &str, args: Value) -> Result<Value, ActionError> {
        self.act(Matter::Action { at: at.clone(), name: action.into(), args }).await
    }

    async fn request(&self, at: &Attempt, errand: BrokerRequest) -> Result<Value, ActionError> {
        let is_a_fetch = errand == BrokerRequest::Fetch;
        let reply = self.act(Matter::BrokerRequest { at: at.clone(), errand }).await?;
        if is_a_fetch {
            let listed = serde_json::from_value(reply.clone()).map_err(|it| ActionError::Failed(it.to_string()))?;
            cargo::fetch_latest(self, &at.run, listed).await.map_err(|it| ActionError::Failed(it.message))?;
        }
        Ok(reply)
    }

    async fn may_spend(&self, at: &Attempt) -> Result<(), TaskError> {
        self.ask(Matter::MaySpend { at: at.clone() }).await?
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> Result<Reply, ModelError> {
        let asked = self.ask(Matter::Complete { at: at.clone(), request: request.clone() }).await;
        asked.map_err(|error| ModelError::Misconfigured { message: error.message })?
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        self.ask(Matter::TakeMessages { at: at.clone() }).await.unwrap_or_default()
    }

    async fn record(&self, at: &Attempt, entry: TranscriptEntry) {
        let _ = self.ask::<()>(Matter::Record { at: at.clone(), entry }).await;
    }
}
