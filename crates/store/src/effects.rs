//! Committing what the policy decided.

use std::collections::BTreeSet;

use pinard_policy::{Effect, run::Input};
use pinard_types::{Event, EventKind, RunId};

use crate::{Result, Transaction};

/// Whom a commit concerns.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// Runs that have something new to act on.
    pub woken: BTreeSet<RunId>,
    /// Runs whose record or merge request changed.
    pub changed: BTreeSet<RunId>,
    /// What was added to the log.
    pub events: Vec<Event>,
    /// The outbox has a new write. A rewrite does not count: it can wait, and may be rewritten again meanwhile.
    pub has_new_writes: bool,
}

impl Transaction<'_> {
    /// What this transaction has changed so far.
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// Applies effects in order. Applying them again changes nothing, except that a run cannot start twice.
    pub fn apply(&mut self, effects: impl IntoIterator<Item = Effect>) -> Result<()> {
        effects.into_iter().try_for_each(|effect| self.apply_one(effect))
    }

    fn apply_one(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Log(event) => self.log(&event).map(drop),
            Effect::Deliver(event) => self.deliver(&event),
            Effect::Write(intent) => self.post(&intent, false),
            Effect::Rewrite(intent) => self.post(&intent, true),
            Effect::WatchIssue(watch) => self.put_issue(&watch),
            Effect::WatchMr(watch) => self.put_mr(&watch),
            Effect::WatchConversation(conversation) => self.put_conversation(&conversation),
            Effect::DropStale { run, head } => self.drop_stale(&run, &head),
            Effect::Start(run) => {
                self.changes.woken.insert(run.id().clone());
                self.insert_run(&run)
            }
            Effect::Answer { run, answer } => {
                self.changes.woken.insert(run.clone());
                self.transition(&run, Input::Answered(answer)).map(drop)
            }
            Effect::Replied { run, question } => self.transition(&run, Input::Replied(question)).map(drop),
            Effect::Reap { run, ending } => {
                self.changes.woken.insert(run.clone());
                self.transition(&run, Input::Reap(ending)).map(drop)
            }
        }
    }

    fn deliver(&mut self, event: &Event) -> Result<()> {
        if !self.log(event)? {
            return Ok(());
        }

        if let (Some(run), EventKind::IssuesComment { note_id: None, .. }) = (&event.run, &event.kind) {
            self.transition(run, Input::Messaged)?;
        }
        self.queue_event(event)
    }
}
