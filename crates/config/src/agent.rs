//! The `agent` setting.

use pinard_api::AgentChoice;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agent {
    Builtin,
}

impl From<Agent> for AgentChoice {
    fn from(Agent::Builtin: Agent) -> Self {
        Self::Builtin
    }
}
