//! What passes between a task and its agent, in no protocol's terms.

use serde_json::Value;
use tokio::sync::oneshot;

use super::usage::Report;

/// What the agent is to do.
pub(super) enum AgentCommand {
    Prompt(String),
    EndTurn,
}

/// What the agent did.
pub(super) enum Event {
    /// It has a session, and can be prompted.
    Ready,
    /// A piece of what it says.
    Said(String),
    /// It tells of one of its tool calls.
    Tool(ToolUpdate),
    /// It calls one of our tools.
    Call {
        name: String,
        args: Value,
        reply: oneshot::Sender<Result<crate::Answer, String>>,
    },
    TurnEnded {
        stop: Stop,
        usage: Report,
    },
    /// The relay may pass on no more of its requests.
    Halted(pinard_types::TaskError),
    /// The last event but for calls.
    Broke(Fault),
}

/// Why a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// The model had finished, or was asked to.
    Finished,
    Refusal,
    TokenLimit,
    RequestLimit,
}

/// What is new about a tool call.
#[derive(Debug, Clone, Default)]
pub(super) struct ToolUpdate {
    pub id: String,
    pub name: Option<String>,
    pub title: Option<String>,
    pub args: Option<Value>,
    /// All of the output so far.
    pub output: Option<String>,
    /// Output to add to that.
    pub more_output: Option<String>,
    pub progress: Progress,
    pub kind: Option<Kind>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Progress {
    /// The arguments may still be on their way.
    #[default]
    Announced,
    Running,
    Done,
    Failed,
}

/// What a tool can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Reads,
    /// It changes nothing if it fails.
    Edits,
    Other,
}

/// Why the agent cannot go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Fault {
    /// Its output ended.
    Gone,
    /// It answered with an error.
    Error { wants_login: bool, message: String },
}
