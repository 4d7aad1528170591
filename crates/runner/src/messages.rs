//! Telling a run something.
//!
//! A message is an `issues_comment` event in the run's inbox, so it outlasts a crash. It goes to
//! every agent at work as soon as one of them asks, or else to a process that waits for comments.

use pinard_policy::{Effect, Origin, Run};
use pinard_types::{
    Attempt, Event, EventKind,
    action::{Done, SendMessage},
};

use crate::{Context, Error, Result, live};

/// What sets a message's id apart from a comment's.
const SCOPE: &str = "message";

/// Leaves an operator's message for a live run.
pub fn send_message(context: &Context, SendMessage { run, message }: SendMessage, by: String) -> Result<Done> {
    if message.trim().is_empty() {
        return Err(Error::invalid("the message is empty"));
    }
    context.commit([message_for(context, &live(context.run(&run)?)?, by, message)?]).map(|()| Done {})
}

/// The effect that leaves a message in the run's inbox.
pub(crate) fn message_for(context: &Context, run: &Run, by: String, message: String) -> Result<Effect> {
    // It was not written on the issue, so an answer does not belong there.
    let origin = Origin { scope: SCOPE.into(), iid: None, ..context.origin(run)? };
    let said = format!("{by} told {}: {message}", run.id());
    let kind = EventKind::IssuesComment { author: by, trusted: true, body: message, note_id: None, edited: false };
    Ok(Effect::Deliver(origin.event(unique(context), kind, said)))
}

/// All messages for the step, those that an earlier attempt heard included.
/// The run's other tasks that are at work get a new one too.
pub(crate) fn messages(context: &Context, at: &Attempt, others: &[Attempt]) -> Result<Vec<String>> {
    let is_a_message = |event: &Event| event.id.strip_prefix(SCOPE).is_some_and(|rest| rest.starts_with('/'));
    let taken = context.store.write(|state| {
        for event in state.inbox(&at.run)?.into_iter().filter(is_a_message) {
            if let EventKind::IssuesComment { body, .. } = &event.kind {
                [at].into_iter().chain(others).try_for_each(|at| state.hand_message(at, &event.id, body))?;
            }
        }
        state.messages(at)
    });
    Ok(taken?.0)
}

/// A name that no other call has had, even if the clock stands still.
pub fn unique(context: &Context) -> String {
    static CALLS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    format!("{}.{}", context.clock.now().as_nanosecond(), CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}
