//! The daemon's broker, as a task on a worker reaches it.

use async_trait::async_trait;
use pinard_types::{
    ActionError, Attempt, Broker, BrokerRequest, TaskError, TranscriptEntry,
    model::{ModelError, Reply, Request},
};
use serde_json::Value;

use super::{pack_transfer, task_client::TaskClient};
use crate::protocol::TaskRequest;

impl TaskClient {
    async fn act(&self, request: TaskRequest) -> Result<Value, ActionError> {
        self.ask(request).await.map_err(|error| ActionError::Refused(error.message))?
    }
}

#[async_trait]
impl Broker for TaskClient {
    async fn call(&self, at: &Attempt, action: &str, args: Value) -> Result<Value, ActionError> {
        self.act(TaskRequest::Action { at: at.clone(), name: action.into(), args }).await
    }

    async fn request(&self, at: &Attempt, request: BrokerRequest) -> Result<Value, ActionError> {
        let is_a_fetch = request == BrokerRequest::Fetch;
        let reply = self.act(TaskRequest::BrokerRequest { at: at.clone(), request }).await?;
        if is_a_fetch {
            let listed = serde_json::from_value(reply.clone()).map_err(|it| ActionError::Failed(it.to_string()))?;
            pack_transfer::fetch_latest(self, &at.run, listed).await.map_err(|it| ActionError::Failed(it.message))?;
        }
        Ok(reply)
    }

    async fn may_spend(&self, at: &Attempt) -> Result<(), TaskError> {
        self.ask(TaskRequest::MaySpend { at: at.clone() }).await?
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> Result<Reply, ModelError> {
        let asked = self.ask(TaskRequest::Complete { at: at.clone(), request: request.clone() }).await;
        asked.map_err(|error| ModelError::Misconfigured { message: error.message })?
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        self.ask(TaskRequest::TakeMessages { at: at.clone() }).await.unwrap_or_default()
    }

    async fn record(&self, at: &Attempt, entry: TranscriptEntry) {
        let _ = self.ask::<()>(TaskRequest::Record { at: at.clone(), entry }).await;
    }
}
