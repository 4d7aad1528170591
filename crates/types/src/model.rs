//! The interface to a language model: one request, one reply.

use std::{ops::AddAssign, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Answers one turn of a conversation. It does not retry: its caller decides how long to wait.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's next turn.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// The tokens that a request may have, if the settings say.
    fn room(&self) -> Option<u64> {
        None
    }
}

/// A conversation so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub model: String,
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
}

/// Something that a model can call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub parameters: Value,
}

/// What a token is taken to be, where no provider has counted.
pub const BYTES_PER_TOKEN: usize = 4;
/// Providers scale a picture down, so it costs about this much whatever its file's size.
const TOKENS_PER_IMAGE: usize = 1600;

impl Request {
    /// Whether a result in it has a picture.
    pub fn has_pictures(&self) -> bool {
        let has_one = |results: &[ToolResult]| results.iter().any(|result| !result.images.is_empty());
        self.messages.iter().any(|message| matches!(message, Message::Tool { results } if has_one(results)))
    }

    /// About how many tokens it has.
    pub fn estimated_tokens(&self) -> u64 {
        let tools = self.tools.iter().map(|it| it.name.len() + it.description.len() + it.parameters.to_string().len());
        let messages = self.messages.iter().map(Message::size);
        (self.system.len() + tools.chain(messages).sum::<usize>()).div_ceil(BYTES_PER_TOKEN) as u64
    }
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
        /// See [`Reply::reasoning`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<Value>,
    },
    /// The answers to all calls of the turn before.
    Tool {
        results: Vec<ToolResult>,
    },
}

impl Message {
    /// About how many bytes of text would take as much of the model's context.
    pub fn size(&self) -> usize {
        const FRAME: usize = 30;
        let json = |text: &str| json!(text).to_string().len();
        let call = |it: &ToolCall| FRAME + it.id.len() + it.name.len() + it.args.to_string().len();
        let result = |it: &ToolResult| {
            FRAME + it.call_id.len() + json(&it.text) + it.images.len() * TOKENS_PER_IMAGE * BYTES_PER_TOKEN
        };
        FRAME
            + match self {
                Self::User { text } => json(text),
                Self::Assistant { text, calls, reasoning } => {
                    let reasoning = reasoning.as_ref().map_or(0, |it| it.to_string().len());
                    json(text) + reasoning + calls.iter().map(call).sum::<usize>()
                }
                Self::Tool { results } => results.iter().map(result).sum(),
            }
    }
}

/// The model's wish to use a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub args: Value,
    /// Opaque data that a provider needs to see again, in a saved conversation whose turns have no `reasoning`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<String>,
}

/// What a tool gave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// A picture for the model to look at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in base64.
    pub data: String,
}

/// The model's turn. Whatever was paid for is a reply, also one that is of no use: see `stop`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    /// The provider did not count all of `usage`, as when its stream broke off.
    #[serde(default)]
    pub is_estimated: bool,
    /// The id of the model that was asked. A funder asks their own, whatever the request names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Opaque data that the provider needs to see again with this turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Value>,
    #[serde(default)]
    pub stop: Stop,
}

/// Why a reply ends where it does. Each message gives the cause and the remedy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Stop {
    /// The model had finished.
    #[default]
    Finished,
    /// It ran out of output tokens. A call that was cut has text for its arguments, which is not whole JSON.
    OutputLimit { message: String },
    /// The model or its provider's filter declined. The reply has no text and no calls.
    Refused { message: String },
    /// It broke off or made no sense. The reply has no text and no calls.
    Failed { error: ModelError },
}

/// Tokens spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes those that were read from a cache or written to one.
    pub input_tokens: u64,
    /// Includes the model's reasoning.
    pub output_tokens: u64,
    /// The part of the input that was read from a cache.
    #[serde(default)]
    pub cache_read_tokens: u64,
    /// The part of the input that was written to a cache.
    #[serde(default)]
    pub cache_write_tokens: u64,
}

impl Usage {
    /// With no cache involved.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// The input that was neither read from a cache nor written to one.
    pub fn uncached_input_tokens(&self) -> u64 {
        self.input_tokens.saturating_sub(self.cache_read_tokens).saturating_sub(self.cache_write_tokens)
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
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
        /// The provider took the request, and then sent nothing for too long.
        #[serde(default)]
        timed_out: bool,
    },
    /// No request will work until a person gives it another key.
    #[error("{message}")]
    KeyRefused { message: String },
    /// No request will work until a person fixes the key, the address or the model's name.
    #[error("{message}")]
    Misconfigured { message: String },
    /// The provider turned this very request down.
    #[error("{message}")]
    Rejected { message: String },
    /// The reply could not be understood, as when a tool call's arguments are not JSON.
    #[error("{message}")]
    Garbled { message: String },
}
