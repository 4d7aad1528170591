//! The arguments and the result of `collect_garbage`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RunId;

/// Arguments of `collect_garbage`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collect {
    /// Only say what would go.
    #[serde(default)]
    pub dry_run: bool,
}

/// The result of `collect_garbage`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    pub runs: Vec<RunId>,
}
