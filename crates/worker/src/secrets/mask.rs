//! Keeps secrets out of what a task leaves behind, and out of what its model is sent.

use std::sync::Arc;

use async_trait::async_trait;
use pinard_types::{
    ActionError, Attempt, Broker, BrokerRequest, Model, TaskError, TaskOutcome, TranscriptEntry,
    model::{ModelError, Reply, Request},
};
use serde_json::Value;

use super::Secret;

/// Secret values, longest first, each with what is shown in its place.
#[derive(Debug, Clone, Default)]
pub(crate) struct Mask(Vec<(String, String)>);

impl Mask {
    pub fn of(secrets: &[Secret]) -> Self {
        let pair = |Secret { text, source, .. }: &Secret| match text.strip_prefix(':').filter(|_| text.ends_with('@')) {
            Some(_) => (text.clone(), format!(":[{source}]@")),
            None => (text.clone(), format!("[{source}]")),
        };
        let mut pairs: Vec<_> = secrets.iter().filter(|secret| secret.is_certain).map(pair).collect();
        pairs.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        Self(pairs)
    }

    pub fn outcome(&self, mut outcome: TaskOutcome) -> TaskOutcome {
        match &mut outcome.result {
            Ok(value) => self.value(value),
            Err(TaskError { message, .. }) => self.text(message),
        }
        outcome
    }

    pub fn text(&self, text: &mut String) {
        for (secret, shown) in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, shown);
            }
        }
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }
}

/// A model that is told no secret.
pub(crate) struct MaskedModel<'a> {
    pub mask: &'a Mask,
    pub model: &'a dyn Model,
}

#[async_trait]
impl Model for MaskedModel<'_> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut masked = serde_json::json!(request);
        self.mask.value(&mut masked);
        let masked = serde_json::from_value(masked).map_err(|it| ModelError::Rejected { message: it.to_string() })?;
        self.model.complete(&masked).await
    }

    fn room(&self) -> Option<u64> {
        self.model.room()
    }
}

/// A broker that is told no secret.
pub(crate) struct Masked {
    pub mask: Mask,
    pub broker: Arc<dyn Broker>,
}

#[async_trait]
impl Broker for Masked {
    async fn call(&self, at: &Attempt, action: &str, mut args: Value) -> Result<Value, ActionError> {
        self.mask.value(&mut args);
        self.broker.call(at, action, args).await
    }

    async fn request(&self, at: &Attempt, mut request: BrokerRequest) -> Result<Value, ActionError> {
        match &mut request {
            BrokerRequest::Api(request) => request.params.values_mut().for_each(|param| self.mask.value(param)),
            BrokerRequest::RefusedHosts { hosts } => {
                hosts
                    .retain(|host| !self.mask.0.iter().any(|(secret, _)| host.name().contains(&secret.to_lowercase())));
            }
            _ => {}
        }
        self.broker.request(at, request).await
    }

    async fn may_spend(&self, at: &Attempt) -> Result<(), TaskError> {
        self.broker.may_spend(at).await
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> Result<Reply, ModelError> {
        self.broker.complete(at, request).await
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        self.broker.take_messages(at).await
    }

    async fn record(&self, at: &Attempt, mut entry: TranscriptEntry) {
        match &mut entry {
            TranscriptEntry::Prompt { text }
            | TranscriptEntry::Said { text }
            | TranscriptEntry::ToolResult { text, .. }
            | TranscriptEntry::Notice { text } => self.mask.text(text),
            TranscriptEntry::ToolCall { args, .. } => self.mask.value(args),
            TranscriptEntry::Spent { .. } => {}
        }
        self.broker.record(at, entry).await;
    }
}
