//! What runs have saved for later ones.

use pinard_api::{AgentSpec, action::Action};
use pinard_policy::Run;
use serde_json::Value;

use crate::{
    error::{Error, Result},
    estate::Estate,
};

/// Carries out an action on the memory, for a run or else for an operator.
pub(crate) fn act(_estate: &Estate, _run: Option<&Run>, action: Action) -> Result<Value> {
    Err(Error::refused(action.name()))
}

/// The entries that bear on a task, a line each.
pub(crate) fn index(_estate: &Estate, _run: &Run, _spec: &AgentSpec) -> Result<Vec<String>> {
    Ok(vec![])
}
