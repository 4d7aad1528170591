//! A task's one way to the daemon.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Attempt, BrokerRequest, ModelCall, TaskError,
    model::{ModelError, Reply, Request},
};

/// Carries out actions for a running task, and keeps its transcript.
#[async_trait]
pub trait Broker: Send + Sync {
    /// Carries out the action of that name in the catalogue. An attempt that is no longer current is refused.
    async fn call(&self, at: &Attempt, action: &str, args: Value) -> Result<Value, ActionError>;

    /// Serves `git`, `glab` or `gh` in the sandbox. An attempt that is no longer current is refused.
    async fn request(&self, _at: &Attempt, _errand: BrokerRequest) -> Result<Value, ActionError> {
        Err(ActionError::Refused("this run has no forge behind it; start the process with `aoc spawn`".into()))
    }

    /// Asked before each request to a model. The error is the one to end the task with.
    async fn may_spend(&self, _at: &Attempt) -> Result<(), TaskError> {
        Ok(())
    }

    /// The model's next turn in a [funded](crate::AgentWork::funded) task.
    async fn complete(&self, _at: &Attempt, _request: &Request) -> Result<Reply, ModelError> {
        Err(ModelError::Misconfigured { message: "nobody funds this run".into() })
    }

    /// What operators have told the run's agent since this was last asked.
    async fn take_messages(&self, _at: &Attempt) -> Vec<String> {
        vec![]
    }

    /// Adds to the attempt's transcript.
    async fn record(&self, at: &Attempt, entry: TranscriptEntry);
}

/// Why an action was not carried out. The text gives the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", content = "message", rename_all = "snake_case")]
pub enum ActionError {
    /// The name or the arguments are wrong.
    #[error("{0}")]
    Invalid(String),
    /// The caller may not do that.
    #[error("{0}")]
    Refused(String),
    /// It was tried and did not work.
    #[error("{0}")]
    Failed(String),
}

/// One line of an agent's transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TranscriptEntry {
    /// What the agent was told.
    Prompt {
        text: String,
    },
    /// What the model said.
    Said {
        text: String,
    },
    ToolCall {
        name: String,
        args: Value,
    },
    ToolResult {
        name: String,
        text: String,
        is_error: bool,
    },
    /// What one model call cost.
    Spent(ModelCall),
    /// Something that Pinard did or waits for, such as a retry.
    Notice {
        text: String,
    },
}
