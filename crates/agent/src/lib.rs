//! Agents: the built-in tool loop around a model, and an [`AcpAgent`] in its place.
//!
//! [`HttpModel`] speaks to a provider, a [`Conversation`] keeps the turns and waits out a provider's bad minutes, and
//! an [`Agent`] carries one task to a checked result. The loop holds the key and runs outside the sandbox; all that
//! touches files goes through a [`Workspace`].

mod acp;
mod answer;
mod arguments;
mod conversation;
mod mcp;
mod provider;
mod repeats;
mod retry;
mod task;
mod tools;

pub use acp::{AcpAgent, AgentHost, Exit, Launch, McpCommand};
pub use answer::Answer;
pub use arguments::read_arguments;
pub use conversation::{Conversation, Transcript, Turn};
pub use mcp::serve_mcp;
pub use provider::{
    HttpModel, Provider, ProviderError, TokenCommand, UnknownProvider, default_key_variable, guess_provider,
};
pub use repeats::{EndedCall, Repeated, Repeats};
pub use task::{
    Agent, AgentTask,
    prompt::{first_message, first_message_limit, shortened},
};
pub use tools::{CommandOutput, ToolError, Workspace, Written};
