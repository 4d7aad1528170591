//! What a decision asks for. The store commits a decision's effects together, or not at all.

use jiff::Timestamp;
use pinard_types::{Event, EventKind, ItemRef, RunId, Sha, VigneName};

use crate::{Conversation, Ending, GivenAnswer, Intent, IssueWatch, MrWatch, Run, Write};

/// One change to the daemon's state.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Add to the event log, unless an event with that id is there.
    Log(Event),
    /// The same, and also to the inbox of the event's run.
    Deliver(Event),
    /// Queue a write to the forge, unless one with that key was ever queued.
    Write(Intent),
    /// Queue a write, in place of the one with that key if they differ.
    Rewrite(Intent),
    /// Remember an issue.
    WatchIssue(IssueWatch),
    /// Remember a merge request.
    WatchMr(Box<MrWatch>),
    /// Remember an item where the bot has been mentioned.
    WatchConversation(Box<Conversation>),
    /// Add a run.
    Start(Box<Run>),
    /// Drop the run's queued events about commits other than `head`.
    DropStale { run: RunId, head: Sha },
    /// Hand a run the answer to its gate.
    Answer { run: RunId, answer: GivenAnswer },
    /// Record that a run has had the reply to its comment with that key, unless it has written another since.
    Replied { run: RunId, question: Option<String> },
    /// Record that a run is to be reaped, unless it already is.
    Reap { run: RunId, ending: Ending },
}

impl Effect {
    pub(crate) fn ends_a_run(effects: &[Self]) -> bool {
        effects.iter().any(|effect| matches!(effect, Self::Reap { .. }))
    }
}

/// What events and writes are about. It gives them their common fields, and ids that cannot collide.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// The start of every id and key.
    pub scope: String,
    pub vigne: VigneName,
    pub repo: String,
    pub run: Option<RunId>,
    pub mr: Option<u64>,
    pub iid: Option<u64>,
    pub url: Option<String>,
    pub sha: Option<Sha>,
    pub now: Timestamp,
}

impl Origin {
    /// An event that happens once for each value of `which`.
    pub fn event(&self, which: impl ToString, kind: EventKind, message: impl Into<String>) -> Event {
        Event {
            id: format!("{}/{}/{}", self.scope, kind.name(), which.to_string()).trim_end_matches('/').to_owned(),
            need: kind.need(),
            kind,
            timestamp: self.now,
            message: message.into(),
            project: self.vigne.to_string(),
            repo: self.repo.clone(),
            run: self.run.clone(),
            mr: self.mr,
            iid: self.iid,
            url: self.url.clone(),
            sha: self.sha.clone().map(Into::into),
        }
    }

    /// A write that happens once for each value of `which`.
    pub fn write(&self, which: impl ToString, write: Write) -> Effect {
        Effect::Write(Intent { key: format!("{}/{}", self.scope, which.to_string()), vigne: self.vigne.clone(), write })
    }

    /// A new comment where people will see it: on the issue, or else on the merge request.
    pub fn note(&self, which: impl ToString, body: String) -> Option<Effect> {
        let on = self.iid.map(ItemRef::Issue).or(self.mr.map(ItemRef::Mr))?;
        Some(self.write(which, Write::Note { on, body }))
    }
}
