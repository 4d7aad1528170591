//! What every process is given.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// The default inputs: all text, and empty when unknown.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub project: String,
    pub host: String,
    pub repo: String,
    pub encoded_repo: String,
    pub target_branch: String,
    pub session: String,
    pub assignee: String,
    pub reviewer: String,
    pub requester: String,
    /// `true` or `false`.
    pub auto_review: String,
    pub test_strategy: String,
    pub test_command: String,
    pub issue_id: String,
    pub parcelle: String,
    pub run_id: String,
    pub prompt: String,
}

impl Inputs {
    /// These inputs with `args` merged over them.
    pub fn under(&self, args: &Map<String, Value>) -> Value {
        let mut inputs = json!(self);
        for (name, value) in args {
            inputs[name] = value.clone();
        }
        inputs
    }
}
