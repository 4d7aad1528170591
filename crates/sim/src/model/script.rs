//! What the model says, turn by turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::{Conversation, Latch};

/// The turns for each task id.
#[derive(Clone, Default)]
pub struct Script {
    tasks: HashMap<String, Vec<Vec<Turn>>>,
    pub(super) window: Option<usize>,
    pub(super) tokens_per_minute: Option<usize>,
    pub(super) most_output: Option<usize>,
    pub(super) is_blind: bool,
}

impl Script {
    /// A script with no tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the turns of a task's conversations, in place of any that it had.
    pub fn task(mut self, id: &str, turns: impl IntoIterator<Item = Turn>) -> Self {
        self.tasks.remove(id);
        self.then(id, turns)
    }

    /// Adds the turns of that task's next conversation. The last ones given serve all that follow.
    pub fn then(mut self, id: &str, turns: impl IntoIterator<Item = Turn>) -> Self {
        self.tasks.entry(id.into()).or_default().push(turns.into_iter().collect());
        self
    }

    /// Refuses a request of more tokens than this, in the provider's words. A token is four bytes of its body.
    pub fn window(self, tokens: usize) -> Self {
        Self { window: Some(tokens), ..self }
    }

    /// Answers a request of more tokens than this, its output limit included, with the 429 that no waiting ends.
    pub fn tokens_per_minute(self, tokens: usize) -> Self {
        Self { tokens_per_minute: Some(tokens), ..self }
    }

    /// Refuses a request whose output limit is above this.
    pub fn most_output(self, tokens: usize) -> Self {
        Self { most_output: Some(tokens), ..self }
    }

    /// Refuses a request that has a picture.
    pub fn blind(self) -> Self {
        Self { is_blind: true, ..self }
    }

    pub(super) fn turns(&self, id: &str, conversation: usize) -> Option<&[Turn]> {
        let all = self.tasks.get(id)?;
        all.get(conversation).or(all.last()).map(Vec::as_slice)
    }
}

/// One answer of the model.
#[derive(Clone)]
pub struct Turn(pub(super) TurnKind);

#[derive(Clone)]
pub(super) enum TurnKind {
    Say(String),
    Call { name: String, arguments: Value },
    Computed(Arc<dyn Fn(&Conversation) -> Turn + Send + Sync>),
    Held(Latch, Box<Turn>),
    Error { status: u16, retry_after: Option<u64>, left: Arc<AtomicUsize> },
    Together(Vec<Turn>),
    Refused(Box<Turn>),
    Broken(StreamFault, Box<Turn>, Arc<AtomicUsize>),
}

/// What takes the place of a reply's end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamFault {
    /// The body ends, as if all were well.
    End,
    /// An event that says that the provider is overloaded.
    Error,
    /// Nothing, with the connection left open.
    Silence,
}

impl Turn {
    /// Ends the turn with text and no tool call.
    pub fn say(text: &str) -> Self {
        Self(TurnKind::Say(text.into()))
    }

    /// Calls a tool. If it is on offer only under a prefixed name, such as `mcp__pinard__open_mr`, that one is used.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self(TurnKind::Call { name: name.into(), arguments })
    }

    /// Calls `bash`.
    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({ "command": command }))
    }

    /// Calls `read`.
    pub fn read(path: &str) -> Self {
        Self::call("read", json!({ "path": path }))
    }

    /// Calls `write`.
    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write", json!({ "path": path, "content": content }))
    }

    /// Calls `edit`.
    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self::call("edit", json!({ "path": path, "old": old, "new": new }))
    }

    /// Calls `submit_result`.
    pub fn submit(result: Value) -> Self {
        Self::call("submit_result", result)
    }

    /// Works the turn out from the conversation, for each request anew.
    pub fn with(turn: impl Fn(&Conversation) -> Turn + Send + Sync + 'static) -> Self {
        Self(TurnKind::Computed(Arc::new(turn)))
    }

    /// Answers with an HTTP error, once. It is not a turn of the conversation: the retry gets the turn after it.
    pub fn error(status: u16, retry_after: Option<u64>) -> Self {
        Self::errors(1, status, retry_after)
    }

    /// Like [`Self::error`], for the next `count` requests that get here, over all conversations.
    pub fn errors(count: usize, status: u16, retry_after: Option<u64>) -> Self {
        Self(TurnKind::Error { status, retry_after, left: Arc::new(count.into()) })
    }

    /// Holds every request for this turn until the latch is released.
    pub fn held_by(self, latch: &Latch) -> Self {
        Self(TurnKind::Held(latch.clone(), Box::new(self)))
    }

    /// Says and calls all of these in one reply.
    pub fn together(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self(TurnKind::Together(turns.into_iter().collect()))
    }

    /// Sends this turn, and then the provider's word that it is refused. Gemini blocks the prompt if it has no call.
    pub fn refused(self) -> Self {
        Self(TurnKind::Refused(Box::new(self)))
    }

    /// Sends this turn without its end, once. As after an error, the retry gets the turn after it.
    pub fn broken_by(self, fault: StreamFault) -> Self {
        Self(TurnKind::Broken(fault, Box::new(self), Arc::new(1.into())))
    }

    fn errors_left(&self) -> Option<&AtomicUsize> {
        match &self.0 {
            TurnKind::Error { left, .. } | TurnKind::Broken(_, _, left) => Some(left),
            TurnKind::Held(_, turn) => turn.errors_left(),
            _ => None,
        }
    }
}

/// The turn for a conversation that has had `answers` answers, or an unspent error that stands before it.
pub(super) fn next(turns: &[Turn], mut answers: usize) -> Option<&Turn> {
    let spend =
        |left: &AtomicUsize| left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1)).is_ok();
    for turn in turns {
        match turn.errors_left() {
            Some(left) if answers == 0 && spend(left) => return Some(turn),
            Some(_) => {}
            None if answers == 0 => return Some(turn),
            None => answers -= 1,
        }
    }
    None
}
