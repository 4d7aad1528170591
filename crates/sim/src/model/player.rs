//! Telling conversations apart, and finding each one's next turn.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::script::{self, StreamFault, TurnKind};
use crate::observed::Observed;
use crate::{Conversation, ModelRequest, Script, Turn};

/// What a model that reasons has thought.
pub(super) const THOUGHT: &str = "Let me think.";

#[derive(Default)]
pub(super) struct Answer {
    pub text: String,
    pub calls: Vec<Call>,
    pub end: End,
    pub fault: Option<StreamFault>,
    /// Of its reasoning, if it is a model that reasons.
    pub signature: Option<String>,
}

pub(super) struct Call {
    pub id: String,
    pub name: String,
    /// JSON, unless the output limit has cut it.
    pub arguments: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum End {
    #[default]
    Finished,
    OutputLimit,
    Refused,
}

#[derive(Clone, Copy)]
pub(super) struct Tokens {
    /// Includes those that were `read` from the cache and `written` to it.
    pub input: usize,
    pub output: usize,
    pub read: usize,
    pub written: usize,
}

impl Answer {
    pub fn bytes(&self) -> usize {
        self.text.len() + self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
    }

    /// Its text, unless it only calls.
    pub fn said(&self) -> Option<&str> {
        (!self.text.is_empty() || self.calls.is_empty()).then_some(&self.text)
    }
}

impl Call {
    pub fn is_whole(&self) -> bool {
        serde_json::from_str::<Value>(&self.arguments).is_ok()
    }

    /// The arguments as JSON. Of cut ones a stream has the start, and a whole reply nothing.
    pub fn input(&self, is_streamed: bool) -> Value {
        let cut = || if is_streamed { json!(self.arguments) } else { json!({}) };
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| cut())
    }
}

impl Tokens {
    pub fn uncached(&self) -> usize {
        self.input - self.read - self.written
    }
}

pub(super) struct Refusal {
    pub status: u16,
    pub message: String,
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: None }
    }
}

/// A 400 unless the condition holds.
pub(super) fn demand(condition: bool, message: impl Into<String>) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal::new(400, message)) }
}

struct Session {
    latest: Conversation,
    /// Which of its task's conversations it is.
    ordinal: usize,
    /// Its latest request got an error, so the same request again is a retry and not a new start.
    failed: bool,
}

pub(super) struct Player {
    pub script: Script,
    sessions: Vec<Session>,
    started: HashMap<Option<String>, usize>,
    pub requests: Vec<ModelRequest>,
    pub key: String,
    /// The digests of the prefixes that are cached.
    pub cache: HashSet<String>,
}

impl Player {
    pub fn new(script: Script, key: &str) -> Self {
        let (sessions, started, requests, cache) = Default::default();
        Self { script, sessions, started, requests, key: key.into(), cache }
    }

    pub fn set_script(&mut self, script: Script) {
        self.script = script;
        self.started.clear();
    }

    pub fn conversations(&self) -> Vec<Conversation> {
        self.sessions.iter().map(|session| session.latest.clone()).collect()
    }

    /// The ids of tool calls carry their session's number, which tells apart conversations with the same prompt.
    fn session_of(&mut self, conversation: &Conversation) -> usize {
        let number = |id: &String| id.split('_').nth(1)?.parse().ok().filter(|number| *number < self.sessions.len());
        let continues = |session: &Session| {
            session.latest.prompt == conversation.prompt
                && (conversation.turn > 0 || (session.failed && session.latest.turn == 0))
        };
        let known =
            conversation.call_ids.first().and_then(number).or_else(|| self.sessions.iter().rposition(continues));
        let index = known.unwrap_or_else(|| {
            let started = self.started.entry(conversation.task.clone()).or_default();
            self.sessions.push(Session { latest: Conversation::default(), ordinal: *started, failed: false });
            *started += 1;
            self.sessions.len() - 1
        });
        (self.sessions[index].latest, self.sessions[index].failed) = (conversation.clone(), false);
        index
    }

    fn turn(&self, session: usize) -> Result<Turn, Refusal> {
        let Session { latest, ordinal, .. } = &self.sessions[session];
        let task = latest.task.as_ref().ok_or_else(|| {
            Refusal::new(400, "The scripted model needs a line `Task: <id>` in the first user message.")
        })?;
        let turns = self.script.turns(task, *ordinal);
        let turns = turns
            .ok_or_else(|| Refusal::new(400, format!("The scripted model has no script for the task `{task}`.")))?;
        Ok(script::next(turns, latest.turn).cloned().unwrap_or_else(|| Turn::say("My script has no more turns.")))
    }
}

pub(super) async fn play(player: &Observed<Player>, conversation: Conversation) -> Result<Answer, Refusal> {
    // Agents ask for titles and summaries on the side, with no tools. That is no step of a task.
    if conversation.tools.is_empty() {
        return Ok(Answer { text: "OK".into(), ..Answer::default() });
    }
    let session = player.change(|player| player.session_of(&conversation));
    let (mut answer, mut turns) = (Answer::default(), vec![player.read(|player| player.turn(session))?]);
    while let Some(turn) = turns.pop() {
        match turn.0 {
            TurnKind::Computed(compute) => turns.push(compute(&conversation)),
            TurnKind::Held(latch, turn) => {
                latch.pass().await;
                turns.push(*turn);
            }
            TurnKind::Together(all) => turns.extend(all.into_iter().rev()),
            TurnKind::Refused(turn) => {
                answer.end = End::Refused;
                turns.push(*turn);
            }
            TurnKind::Broken(fault, turn, _) => {
                player.change(|player| player.sessions[session].failed = true);
                answer.fault = Some(fault);
                turns.push(*turn);
            }
            TurnKind::Say(text) => answer.text.push_str(&text),
            TurnKind::Call { name, arguments } => {
                let is_it =
                    |tool: &&String| tool.strip_suffix(&name).is_some_and(|prefix| prefix.ends_with(['_', '/']));
                let prefixed = || conversation.tools.iter().find(is_it).cloned();
                let name = if conversation.tools.contains(&name) { name } else { prefixed().unwrap_or(name) };
                let id = format!("{session}_{}{}", conversation.turn, "b".repeat(answer.calls.len()));
                answer.calls.push(Call { id, name, arguments: arguments.to_string() });
            }
            TurnKind::Error { status, retry_after, .. } => {
                player.change(|player| player.sessions[session].failed = true);
                let message = match status {
                    401 => "Invalid API key.",
                    429 => "Rate limit reached. Please try again later.",
                    503 | 529 => "Overloaded",
                    _ => "The server could not process the request.",
                };
                return Err(Refusal { retry_after, ..Refusal::new(status, message) });
            }
        }
    }
    Ok(answer)
}
