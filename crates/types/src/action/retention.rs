//! The arguments and the result of `collect_garbage`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RunId;

/// Arguments of `collect_garbage`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collect {
    /// Only say what would go.
    #[serde(default)]
    pub dry_run: bool,
    /// Takes the place of the `retention` setting.
    #[serde(default)]
    pub older_than_seconds: Option<u64>,
}

/// The result of `collect_garbage`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    pub dry_run: bool,
    /// The runs whose files went, or would go, oldest first.
    pub runs: Vec<CollectedRun>,
    /// The size of them all.
    pub bytes: u64,
    /// None in a dry run.
    #[serde(default)]
    pub mirrors: Vec<CollectedMirror>,
    /// Why a run that is old enough stays, or a mirror is not packed, a sentence each.
    pub problems: Vec<String>,
}

/// One mirror of [`Collected`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CollectedMirror {
    pub vigne: String,
    /// Its size in bytes.
    pub before: u64,
    pub after: u64,
    /// False if it was only packed, since a run may need any of its objects.
    pub is_pruned: bool,
}

/// One run of [`Collected`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CollectedRun {
    pub id: RunId,
    #[schemars(with = "String")]
    pub ended_at: Timestamp,
    /// The size of its files, events and sent writes.
    pub bytes: u64,
}
