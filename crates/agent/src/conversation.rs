//! The turns between a model and its tools, whatever they are for.

use std::time::Duration;

use async_trait::async_trait;
use pinard_api::{
    Clock, Model, TaskError, TranscriptEntry, Usage,
    action::Tool,
    model::{Message, ModelError, Reply, Request, ToolCall, ToolResult},
};
use tokio_util::sync::CancellationToken;

use crate::{retry, text::bounded};

/// How much of one tool's answer the model sees, in bytes.
pub(crate) const ANSWER_LIMIT: usize = 50_000;

/// Where a conversation is written down.
#[async_trait]
pub trait Transcript: Send + Sync {
    /// Adds one entry.
    async fn record(&self, entry: TranscriptEntry);
}

/// What the model did with its turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Turn {
    /// It wants these tools, and each must be [answered](Conversation::answer).
    Calls(Vec<ToolCall>),
    /// It only spoke.
    Ended,
    /// Its reply made no sense, for this reason, and was left out of the conversation.
    Garbled(String),
}

/// A conversation with a model, all of which goes to a transcript.
pub struct Conversation<'a> {
    model: &'a dyn Model,
    clock: &'a dyn Clock,
    transcript: &'a dyn Transcript,
    request: Request,
    usage: Usage,
}

impl<'a> Conversation<'a> {
    /// Goes on from the messages that `request` holds, if any.
    pub fn new(model: &'a dyn Model, clock: &'a dyn Clock, transcript: &'a dyn Transcript, request: Request) -> Self {
        Self { model, clock, transcript, request, usage: Usage::default() }
    }

    /// The tokens spent so far.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[Tool] {
        &self.request.tools
    }

    /// Says something as the user.
    pub async fn say(&mut self, text: String) {
        self.transcript.record(TranscriptEntry::Prompt { text: text.clone() }).await;
        self.request.messages.push(Message::User { text });
    }

    /// Gives the model its turn.
    pub async fn ask(&mut self, cancel: &CancellationToken) -> Result<Turn, TaskError> {
        let reply = cancel.run_until_cancelled(self.complete()).await.ok_or_else(TaskError::cancelled)?;
        let Reply { text, calls, usage } = match reply {
            Ok(reply) => reply,
            Err(ModelError::Garbled { message }) => return Ok(Turn::Garbled(message)),
            Err(error @ ModelError::Rejected { .. }) => return Err(TaskError::failed(error)),
            Err(ModelError::Unavailable { message, retry_after, unreachable: false }) => {
                return Err(TaskError::postponed(message, retry_after));
            }
            Err(error) => return Err(TaskError::blocked(error)),
        };
        self.usage += usage;
        self.transcript.record(TranscriptEntry::Spent { usage }).await;
        if !text.trim().is_empty() {
            self.transcript.record(TranscriptEntry::Said { text: text.clone() }).await;
        }
        self.request.messages.push(Message::Assistant { text, calls: calls.clone() });
        Ok(if calls.is_empty() { Turn::Ended } else { Turn::Calls(calls) })
    }

    /// Notes that work on a call begins.
    pub async fn begin(&self, call: &ToolCall) {
        self.transcript.record(TranscriptEntry::ToolCall { name: call.name.clone(), args: call.args.clone() }).await;
    }

    /// Answers one call of the last turn, with what the tool gave or with what went wrong.
    pub async fn answer(&mut self, call: &ToolCall, answer: Result<String, String>) {
        let is_error = answer.is_err();
        let text = bounded(&answer.unwrap_or_else(|error| format!("Error: {error}")), ANSWER_LIMIT);
        self.transcript
            .record(TranscriptEntry::ToolResult { name: call.name.clone(), text: text.clone(), is_error })
            .await;
        let result = ToolResult { call_id: call.id.clone(), text };
        match self.request.messages.last_mut() {
            Some(Message::Tool { results }) => results.push(result),
            _ => self.request.messages.push(Message::Tool { results: vec![result] }),
        }
    }

    async fn complete(&self) -> Result<Reply, ModelError> {
        let (mut retries, mut first_failure) = (0, None);
        loop {
            let reply = self.model.complete(&self.request).await;
            let Err(ModelError::Unavailable { message, retry_after, unreachable }) = &reply else { return reply };
            let now = self.clock.now();
            let waited = Duration::try_from(now.duration_since(*first_failure.get_or_insert(now))).unwrap_or_default();
            let Some(pause) = retry::pause(retries, waited, *retry_after, *unreachable) else { return reply };
            // Fixed before the notice, so that whoever reads it may move the clock.
            let deadline = self.clock.after(pause);
            let text = format!("Asking again in {} s: {message}", pause.as_secs_f32());
            self.transcript.record(TranscriptEntry::Notice { text }).await;
            self.clock.sleep_until(deadline).await;
            retries += 1;
        }
    }
}
