//! Telling a run something, and interrupting it.
//!
//! A message is an `issues_comment` event in the run's inbox, so it outlasts a crash. The first to ask gets it: an
//! agent between two turns, or a process that waits for comments.

use std::sync::Arc;

use pinard_policy::{Effect, Origin, Run};
use pinard_types::{
    Attempt, Event, EventKind,
    action::{Done, Interrupt, SendMessage},
};

use crate::{
    error::{Error, Result},
    estate::{Estate, live, lock},
    runs::{self, Step},
};

/// What sets a message's id apart from a comment's.
const SCOPE: &str = "message";

/// Lets a task be interrupted for as long as it lives.
pub(crate) struct AtWork<'a>(&'a Estate, &'a Attempt);

impl<'a> AtWork<'a> {
    pub fn new(step: &'a Step) -> Self {
        lock(&step.estate.room.at_work).push((step.at.clone(), step.cancel.clone()));
        Self(&step.estate, &step.at)
    }
}

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        lock(&self.0.room.at_work).retain(|(at, _)| at != self.1);
    }
}

pub(crate) fn send_message(
    estate: &Arc<Estate>,
    SendMessage { run, message }: SendMessage,
    by: String,
) -> Result<Done> {
    if message.trim().is_empty() {
        return Err(Error::invalid("the message is empty"));
    }
    estate.commit([message_for(estate, &live(estate.run(&run)?)?, by, message)?]).map(|()| Done {})
}

/// The effect that leaves a message in the run's inbox.
pub(crate) fn message_for(estate: &Estate, run: &Run, by: String, message: String) -> Result<Effect> {
    // It was not written on the issue, so an answer does not belong there.
    let origin = Origin { scope: SCOPE.into(), iid: None, ..estate.origin(run)? };
    let said = format!("{by} told {}: {message}", run.id);
    let kind = EventKind::IssuesComment { author: by, trusted: true, body: message, note_id: None, edited: false };
    Ok(Effect::Deliver(origin.event(super::unique(estate), kind, said)))
}

/// All messages for the step, those that an earlier attempt heard included.
pub(crate) fn messages(estate: &Estate, at: &Attempt) -> Result<Vec<String>> {
    let is_a_message = |event: &Event| event.id.strip_prefix(SCOPE).is_some_and(|rest| rest.starts_with('/'));
    let taken = estate.store.write(|state| {
        for event in state.inbox(&at.run)?.into_iter().filter(is_a_message) {
            if let EventKind::IssuesComment { body, .. } = &event.kind {
                state.hand_message(at, &event.id, body)?;
            }
        }
        state.messages(at)
    });
    Ok(taken?.0)
}

pub(crate) fn interrupt(estate: &Arc<Estate>, Interrupt { run, message }: Interrupt, by: String) -> Result<Done> {
    let id = live(estate.run(&run)?)?.id;
    let stops: Vec<_> =
        lock(&estate.room.at_work).iter().filter(|(at, _)| at.run == id).map(|it| it.1.clone()).collect();
    if stops.is_empty() {
        return Err(Error::refused(format!(
            "{id} is in no agent or shell task; send_message leaves word for the next"
        )));
    }
    // Woken first, it gets another round when this one ends.
    runs::wake(estate, &id);
    stops.iter().for_each(|stop| stop.cancel());
    message.map_or(Ok(Done {}), |message| send_message(estate, SendMessage { run, message }, by))
}
