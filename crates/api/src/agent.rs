//! Which agent carries out a task.

use serde::{Deserialize, Serialize};

/// The `agent` setting.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentChoice {
    #[default]
    Builtin,
}

impl AgentChoice {
    /// The agent for a task, where this is the vigne's.
    pub fn for_task(&self, _spec: &crate::AgentSpec) -> Self {
        self.clone()
    }
}
