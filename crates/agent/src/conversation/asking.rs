//! Getting one reply: waiting out the provider, making room, and leaving out what the model cannot take.

use std::time::Duration;

use pinard_types::{
    TaskError, TranscriptEntry,
    model::{Message, ModelError, Reply, Request, Stop},
};

use super::{Conversation, compaction};
use crate::{provider::refusal_text, retry};

/// A request that times out may be paid for, so it is not repeated as often as one that is turned down.
const MOST_TIME_OUTS: u32 = 3;
const UNSEEN: &str = "this model cannot take it. Go on without it, and say so if it mattered";

impl Conversation<'_> {
    /// Makes room when the context is nearly full. Each refusal that is got round takes something out, so this ends.
    pub(super) async fn complete_in_context(&mut self) -> Result<Reply, ModelError> {
        if self.estimate.is_full(&self.request) {
            self.compact().await?;
        }
        loop {
            let message = match self.complete(None).await {
                Err(ModelError::Rejected { message }) => message,
                reply => return reply,
            };
            if refusal_text::is_too_long(&message) {
                self.estimate.refused(&self.request);
                if !self.compact().await? {
                    return Err(ModelError::Rejected { message: format!("{message}. {}", self.why_nothing_fits()) });
                }
            } else if refusal_text::is_about_old_reasoning(&message) && self.drop_reasoning() {
                self.notice(format!("Asking again without the model's earlier reasoning: {message}")).await;
            } else if self.drop_newest_pictures() {
                self.notice(format!("Asking again without a picture: {message}")).await;
                self.transcript.report_unseen_picture().await;
            } else {
                return Err(ModelError::Rejected { message });
            }
        }
    }

    fn why_nothing_fits(&self) -> String {
        let tokens = compaction::fixed_tokens(&self.request);
        format!(
            "Nothing more can be dropped: the first message and the tools alone are about {tokens} tokens. Shorten \
             the prompt, raise models.context_window if it is set too low, or use a model with a larger context"
        )
    }

    /// Says whether there was any.
    fn drop_reasoning(&mut self) -> bool {
        let mut had_any = false;
        for message in &mut self.request.messages {
            if let Message::Assistant { calls, reasoning, .. } = message {
                had_any |= reasoning.take().is_some();
                calls.iter_mut().for_each(|call| had_any |= !std::mem::take(&mut call.signatures).is_empty());
            }
        }
        had_any
    }

    /// Says whether there were any. Older ones have been accepted, so one damaged file does not cost them.
    fn drop_newest_pictures(&mut self) -> bool {
        let results = self.request.messages.iter_mut().flat_map(|message| match message {
            Message::Tool { results } => results.as_mut_slice(),
            _ => &mut [],
        });
        let newest = results.rev().find(|result| !result.images.is_empty());
        newest.map(|result| compaction::drop_pictures(result, UNSEEN)).is_some()
    }

    /// Shortens the conversation, and says whether that was possible.
    async fn compact(&mut self) -> Result<bool, ModelError> {
        let Some(plan) = self.estimate.plan(&self.request) else { return Ok(false) };
        let text = match plan.dropped() {
            0 => "The context is full: the last message is shortened".into(),
            count => format!("The context is full: notes take the place of {count} earlier messages"),
        };
        self.notice(text).await;
        let mut written = None;
        if let Some(request) = plan.request_for_notes(&self.request) {
            match self.complete(Some(&request)).await {
                Ok(reply) => written = Some(reply.text),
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

    /// Asks for the conversation's next turn, or for something `aside`, and records each reply that was paid for.
    async fn complete(&mut self, aside: Option<&Request>) -> Result<Reply, ModelError> {
        let (mut retries, mut time_outs, mut first_failure) = (0, 0, None);
        loop {
            let error = match self.model.complete(aside.unwrap_or(&self.request)).await {
                Ok(reply) => {
                    self.spend(aside.unwrap_or(&self.request).estimated_tokens(), &reply).await;
                    let Stop::Failed { error } = reply.stop else {
                        self.outage = None;
                        return Ok(reply);
                    };
                    error
                }
                Err(error) => error,
            };
            let ModelError::Unavailable { message, retry_after, unreachable, timed_out } = &error else {
                return Err(error);
            };
            time_outs += u32::from(*timed_out);
            if time_outs >= MOST_TIME_OUTS {
                return Err(error);
            }
            let now = self.clock.now();
            let waited = Duration::try_from(now.duration_since(*first_failure.get_or_insert(now))).unwrap_or_default();
            let Some(pause) = retry::pause(retries, waited, *retry_after, *unreachable) else { return Err(error) };
            self.outage =
                Some(if *timed_out { TaskError::timed_out(message) } else { TaskError::postponed(message, None) });
            // Fixed before the notice, so that whoever reads it may move the clock.
            let deadline = self.clock.after(pause);
            self.notice(format!("Asking again in {} s: {message}", pause.as_secs_f32())).await;
            self.clock.sleep_until(deadline).await;
            retries += 1;
        }
    }
}
