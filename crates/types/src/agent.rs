//! Which agent carries out a task.

use std::{fmt, str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An agent, and the model service that it may use.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentChoice {
    pub harness: Harness,
    pub service: ModelService,
    /// The model that the user has named. With none, an ACP agent chooses its own: it knows better than our default.
    pub named_model: Option<String>,
}

/// The `agent` setting. All but the built-in agent speak the Agent Client Protocol.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harness {
    #[default]
    Builtin,
    Claude,
    Codex,
    Gemini,
    Opencode,
    Custom {
        command: Vec<String>,
        /// Names of the worker's variables to pass in.
        env: Vec<String>,
    },
}

/// The `models` setting, less the models. It holds no key: each worker reads its own variable.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelService {
    pub provider: String,
    /// With none, the provider's usual variable.
    pub key_variable: Option<String>,
    pub base_url: Option<String>,
    #[serde(default)]
    pub settings: ModelSettings,
}

/// How the built-in agent and the conductor use a model. What is not set is left to the provider's defaults, or ours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    /// The tokens of a request and its reply together.
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning_effort: Option<ReasoningEffort>,
    /// How long the provider may send nothing.
    pub idle_timeout: Option<Duration>,
}

impl ModelSettings {
    /// Fails if no task could work with them.
    pub fn check(self) -> Result<Self, String> {
        match (self.context_window, self.max_output_tokens) {
            (Some(..1024), _) => Err("the context window must be 1024 tokens or more".into()),
            (_, Some(..16)) => Err("the output limit must be 16 tokens or more".into()),
            (Some(window), Some(output)) if output >= window => {
                Err("the output limit must be less than the context window, which holds the request too".into())
            }
            _ => Ok(self),
        }
    }
}

/// How much a model thinks before it answers. Each model takes only some of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningEffort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl FromStr for Harness {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "builtin" => Ok(Self::Builtin),
            "claude" | "claude-code" => Ok(Self::Claude),
            "codex" => Ok(Self::Codex),
            "gemini" | "gemini-cli" => Ok(Self::Gemini),
            "opencode" => Ok(Self::Opencode),
            _ => Err(format!("there is no agent {name:?}; use builtin, claude, codex, gemini or opencode")),
        }
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Builtin => "builtin",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Custom { command, .. } => command.first().map_or("", String::as_str),
        })
    }
}
