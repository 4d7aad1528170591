//! The seam to a language model: one request, one reply.

use std::{ops::AddAssign, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::Tool;

/// Answers one turn of a conversation. It does not retry: its caller decides how long to wait.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's next turn.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;
}

/// A conversation so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub model: String,
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
}

/// One turn of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
    },
    /// The answers to all calls of the turn before.
    Tool {
        results: Vec<ToolResult>,
    },
}

/// The model's wish to use a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub args: Value,
    /// Opaque data that some providers need to see again with the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<String>,
}

/// What a tool gave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
}

/// The model's turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
}

/// Tokens spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes those that were read from a cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// The `retry_after` of a spent quota whose end the provider does not name. Only asking now and then can tell.
pub const UNTIL_FURTHER_NOTICE: Duration = Duration::MAX;

/// The longest that a task waits for its provider. One that asks for more has closed its doors, and is not just busy.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Why there is no reply. The message gives the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ModelError {
    /// Asking again later may work: a rate limit, a spent quota, an overload, a lost connection.
    #[error("{message}")]
    Unavailable {
        message: String,
        retry_after: Option<Duration>,
        /// No connection was made at all, which more often means a wrong address than an outage.
        #[serde(default)]
        unreachable: bool,
    },
    /// No request will work until a person mends the key, the address or the model's name.
    #[error("{message}")]
    Misconfigured { message: String },
    /// The provider turned this very request down.
    #[error("{message}")]
    Rejected { message: String },
    /// The reply could not be understood, as when a tool call's arguments are not JSON.
    #[error("{message}")]
    Garbled { message: String },
}
