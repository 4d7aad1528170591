//! The `agent` setting.

use pinard_types::Harness;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Environment,
    forms::{Forms, HasShortForm},
};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub(crate) struct Agent {
    #[serde(skip)]
    named: Option<Harness>,
    command: Vec<String>,
    #[serde(default)]
    env: Vec<String>,
}

impl HasShortForm for Agent {
    fn from_word(name: &str) -> Result<Self, String> {
        let named = name.parse().map_err(|problem| format!("{problem}, or give {{command: [PROGRAM, ...]}}"))?;
        Ok(Self { named: Some(named), command: vec![], env: vec![] })
    }
}

/// The agent that a setting chooses.
pub(crate) fn harness(setting: Option<&Forms<Agent>>) -> Result<Harness, String> {
    match setting.map(|forms| &forms.0[..]) {
        None => Ok(Harness::Builtin),
        Some([Agent { named: Some(harness), .. }]) => Ok(harness.clone()),
        Some([Agent { command, .. }]) if command.first().is_none_or(|program| program.trim().is_empty()) => {
            Err("agent.command names no program; write it as [PROGRAM, ARGUMENT, ...]".into())
        }
        Some([Agent { env, .. }]) if !env.iter().all(|name| Environment::is_name(name)) => {
            Err("agent.env must list the names of variables, not their values".into())
        }
        Some([Agent { command, env, .. }]) => Ok(Harness::Custom { command: command.clone(), env: env.clone() }),
        Some(_) => Err("`agent` takes one name, or {command: [PROGRAM, ...]}".into()),
    }
}
