//! The turns between a model and its tools, whatever they are for.

mod asking;
mod compaction;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt, Shared};
use pinard_types::{
    Clock, Model, ModelCall, TaskError, TranscriptEntry, Usage,
    action::Tool,
    model::{BYTES_PER_TOKEN, Image, Message, ModelError, Reply, Request, Stop, ToolCall, ToolResult},
    text::bounded,
};
use tokio_util::sync::CancellationToken;

use self::compaction::ContextEstimate;

/// How much of one tool's answer the model sees, in bytes.
pub(crate) const ANSWER_LIMIT: usize = 50_000;
/// How many replies in a row may end at the output limit.
const MOST_CUT_OFF: u32 = 3;

const WITHHELD: &str = "[Taken out, because the model declined to answer it.]";

/// Where a conversation is written down.
#[async_trait]
pub trait Transcript: Send + Sync {
    /// Adds one entry.
    async fn record(&self, entry: TranscriptEntry);

    /// Lets people know that the model goes on without a picture.
    async fn report_unseen_picture(&self) {}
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
    estimate: ContextEstimate,
    /// Why the provider is being waited for, while it is.
    outage: Option<TaskError>,
    /// How many replies in a row ended at the output limit.
    cut_off: u32,
    /// The recording of the last call's cost. A cancellation must neither drop it nor have it sent again.
    report: Option<Shared<BoxFuture<'a, ()>>>,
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
            estimate: ContextEstimate::new(model.room()),
            outage: None,
            cut_off: 0,
            report: None,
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
        if let Some(report) = self.report.take() {
            report.await;
        }
        // A time limit that ends a wait for the provider is no fault of the task's.
        let outage = self.outage.take();
        let reply = reply.ok_or_else(|| outage.unwrap_or_else(TaskError::cancelled))?;
        let Reply { text, calls, usage, reasoning, stop, .. } = match reply {
            Ok(reply) => reply,
            Err(ModelError::Garbled { message }) => return Ok(Turn::Garbled(message)),
            Err(error @ ModelError::Rejected { .. }) => return Err(TaskError::failed(error)),
            Err(ModelError::Unavailable { message, timed_out: true, .. }) => return Err(TaskError::timed_out(message)),
            Err(ModelError::Unavailable { message, retry_after, unreachable: false, .. }) => {
                return Err(TaskError::postponed(message, retry_after));
            }
            Err(ModelError::KeyRefused { message }) => return Err(TaskError::key_refused(message)),
            Err(error) => return Err(TaskError::blocked(error)),
        };
        self.estimate.count(&self.request, usage.input_tokens);
        if let Stop::Refused { message } = stop {
            self.withhold_the_newest();
            return Err(TaskError::failed(message));
        }
        let has_spoken = !text.trim().is_empty();
        if has_spoken {
            self.transcript.record(TranscriptEntry::Said { text: text.clone() }).await;
        }
        self.cut_off = if matches!(stop, Stop::OutputLimit { .. }) { self.cut_off + 1 } else { 0 };
        if let Stop::OutputLimit { message } = stop {
            if self.cut_off >= MOST_CUT_OFF {
                let count = std::mem::take(&mut self.cut_off);
                return Err(TaskError::failed(format!("{count} times in a row, {message}")));
            }
            self.notice(format!("No whole reply: {message}")).await;
            if calls.is_empty() {
                self.request.messages.push(Message::Assistant { text, calls, reasoning });
                return Ok(Turn::Garbled(message));
            }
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

    /// For a server that reports no usage it is estimated, so that budgets still hold.
    async fn spend(&mut self, estimated_input: u64, reply: &Reply) {
        let written = reply.text.len() + reply.calls.iter().map(|call| call.args.to_string().len()).sum::<usize>();
        let estimate = Usage::new(estimated_input, written.div_ceil(BYTES_PER_TOKEN) as u64);
        let model = Some(reply.model.as_deref().unwrap_or(&self.request.model));
        let call = match reply.usage.total() {
            0 => ModelCall::estimated(model, estimate),
            _ if reply.is_estimated => ModelCall::estimated(model, reply.usage),
            _ => ModelCall::reported(model, reply.usage),
        }
        .asked_of(&self.request.model);
        self.usage += call.usage;
        let report = self.transcript.record(TranscriptEntry::Spent(call)).shared();
        self.report = Some(report.clone());
        report.await;
    }

    async fn notice(&self, text: String) {
        self.transcript.record(TranscriptEntry::Notice { text }).await;
    }

    /// Takes out what the model was last told. Left in, it would get each later request refused too.
    fn withhold_the_newest(&mut self) {
        for message in self.request.messages.iter_mut().skip(1).rev() {
            match message {
                Message::User { text } => *text = WITHHELD.into(),
                Message::Tool { results } => {
                    results.iter_mut().for_each(|it| (it.text, it.images) = (WITHHELD.into(), vec![]));
                }
                Message::Assistant { .. } => break,
            }
        }
    }
}
