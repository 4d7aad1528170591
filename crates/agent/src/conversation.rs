//! The turns between a model and its tools, whatever they are for.

mod compaction;
#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;
use pinard_api::{
    Clock, Model, ModelCall, TaskError, TranscriptEntry, Usage,
    action::Tool,
    model::{Image, Message, ModelError, Reply, Request, ToolCall, ToolResult},
};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use self::compaction::Gauge;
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
    /// Its reply was empty or made no sense, for this reason.
    Garbled(String),
}

/// A conversation with a model, all of which goes to a transcript.
///
/// When it outgrows the model's context, notes take the place of its older turns. Its first message stays whole.
pub struct Conversation<'a> {
    model: &'a dyn Model,
    clock: &'a dyn Clock,
    transcript: &'a dyn Transcript,
    request: Request,
    usage: Usage,
    gauge: Gauge,
    /// Why the provider is being waited for, while it is.
    outage: Mutex<Option<String>>,
}

impl<'a> Conversation<'a> {
    /// Goes on from the messages that `request` holds, if any.
    pub fn new(model: &'a dyn Model, clock: &'a dyn Clock, transcript: &'a dyn Transcript, request: Request) -> Self {
        Self {
            model,
            clock,
            transcript,
            request,
            usage: Usage::default(),
            gauge: Gauge::default(),
            outage: Mutex::default(),
        }
    }

    /// The tokens spent so far.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The turns so far, for a later conversation to go on from.
    pub fn messages(&self) -> &[Message] {
        &self.request.messages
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
        let reply = cancel.run_until_cancelled(self.complete_in_context()).await;
        // A time limit that ends a wait for the provider is no fault of the task's.
        let outage = self.outage.get_mut().take();
        let reply =
            reply.ok_or_else(|| outage.map_or_else(TaskError::cancelled, |why| TaskError::postponed(why, None)))?;
        let Reply { text, calls, usage, reasoning, .. } = match reply {
            Ok(reply) => reply,
            Err(ModelError::Garbled { message }) => return Ok(Turn::Garbled(message)),
            Err(error @ ModelError::Rejected { .. }) => return Err(TaskError::failed(error)),
            Err(ModelError::Unavailable { message, retry_after, unreachable: false }) => {
                return Err(TaskError::postponed(message, retry_after));
            }
            Err(error) => return Err(TaskError::blocked(error)),
        };
        self.gauge.count(&self.request, usage.input_tokens);
        self.spend(usage).await;
        let has_spoken = !text.trim().is_empty();
        if has_spoken {
            self.transcript.record(TranscriptEntry::Said { text: text.clone() }).await;
        }
        self.request.messages.push(Message::Assistant { text, calls: calls.clone(), reasoning });
        Ok(match (calls.is_empty(), has_spoken) {
            (false, _) => Turn::Calls(calls),
            (true, true) => Turn::Ended,
            (true, false) => Turn::Garbled("the reply was empty, or held only a malformed tool call".into()),
        })
    }

    /// Notes that work on a call begins.
    pub async fn begin(&self, call: &ToolCall) {
        self.transcript.record(TranscriptEntry::ToolCall { name: call.name.clone(), args: call.args.clone() }).await;
    }

    /// Answers one call of the last turn, with what the tool gave or with what went wrong.
    pub async fn answer(&mut self, call: &ToolCall, answer: Result<String, String>) {
        self.answer_with_images(call, answer, vec![]).await;
    }

    /// Like [`answer`](Self::answer), with pictures for the model to look at. The transcript only mentions them.
    pub async fn answer_with_images(&mut self, call: &ToolCall, answer: Result<String, String>, images: Vec<Image>) {
        let is_error = answer.is_err();
        let text = bounded(&answer.unwrap_or_else(|error| format!("Error: {error}")), ANSWER_LIMIT);
        let mentions: String = images.iter().map(|image| format!("\n[a picture, {}]", image.media_type)).collect();
        let entry =
            TranscriptEntry::ToolResult { name: call.name.clone(), text: format!("{text}{mentions}"), is_error };
        self.transcript.record(entry).await;
        let result = ToolResult { call_id: call.id.clone(), text, images };
        match self.request.messages.last_mut() {
            Some(Message::Tool { results }) => results.push(result),
            _ => self.request.messages.push(Message::Tool { results: vec![result] }),
        }
    }

    /// For a server that reports no usage, so that budgets still hold.
    fn estimate(&self) -> Usage {
        let bytes = self.request.system.len() + compaction::size(&self.request.messages);
        Usage::new(bytes.div_ceil(4) as u64, 0)
    }

    async fn spend(&mut self, usage: Usage) {
        let model = Some(self.request.model.as_str());
        let call = match usage.total() {
            0 => ModelCall::estimated(model, self.estimate()),
            _ => ModelCall::reported(model, usage),
        };
        self.usage += call.usage;
        self.transcript.record(TranscriptEntry::Spent(call)).await;
    }

    /// Makes room when the context is nearly full, and again for as long as the provider finds it too long.
    async fn complete_in_context(&mut self) -> Result<Reply, ModelError> {
        if self.gauge.is_full(&self.request) {
            self.compact().await?;
        }
        loop {
            let message = match self.complete(&self.request).await {
                Err(ModelError::Rejected { message }) if compaction::is_too_long(&message) => message,
                reply => return reply,
            };
            self.gauge.refused(&self.request);
            if !self.compact().await? {
                let remedy = "Nothing more can be dropped: shorten the prompt, or use a model with a larger context";
                return Err(ModelError::Rejected { message: format!("{message}. {remedy}") });
            }
        }
    }

    /// Shortens the conversation, and says whether that was possible.
    async fn compact(&mut self) -> Result<bool, ModelError> {
        let Some(plan) = self.gauge.plan(&self.request) else { return Ok(false) };
        let text = match plan.dropped() {
            0 => "The context is full: the last message is shortened".into(),
            count => format!("The context is full: notes take the place of {count} earlier messages"),
        };
        self.transcript.record(TranscriptEntry::Notice { text }).await;
        let mut written = None;
        if let Some(request) = plan.request_for_notes(&self.request) {
            match self.complete(&request).await {
                Ok(Reply { text, usage, .. }) => {
                    self.spend(usage).await;
                    written = Some(text);
                }
                Err(ModelError::Rejected { .. } | ModelError::Garbled { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let notes = plan.notes(written);
        if let Some(text) = notes.clone() {
            self.transcript.record(TranscriptEntry::Prompt { text }).await;
        }
        let before = compaction::size(&self.request.messages);
        self.request
            .messages
            .splice(1.., notes.map(|text| Message::User { text }).into_iter().chain(plan.into_recent()));
        Ok(compaction::size(&self.request.messages) < before)
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let (mut retries, mut first_failure) = (0, None);
        loop {
            let reply = self.model.complete(request).await;
            let Err(ModelError::Unavailable { message, retry_after, unreachable }) = &reply else { return reply };
            let now = self.clock.now();
            let waited = Duration::try_from(now.duration_since(*first_failure.get_or_insert(now))).unwrap_or_default();
            let Some(pause) = retry::pause(retries, waited, *retry_after, *unreachable) else { return reply };
            *self.outage.lock().await = Some(message.clone());
            // Fixed before the notice, so that whoever reads it may move the clock.
            let deadline = self.clock.after(pause);
            let text = format!("Asking again in {} s: {message}", pause.as_secs_f32());
            self.transcript.record(TranscriptEntry::Notice { text }).await;
            self.clock.sleep_until(deadline).await;
            retries += 1;
        }
    }
}
