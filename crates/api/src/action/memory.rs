//! The arguments and results of the actions on memory. The comments on fields are shown to models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RunId;

/// Which runs are shown an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Vigne,
    Parcelle,
    Vignoble,
}

/// Arguments of `mem_save`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemSave {
    /// One line that says what was learned.
    pub title: String,
    /// The details.
    #[serde(default)]
    pub content: String,
    /// Who is shown it: this repository's runs (the default), this workstream's, or all.
    #[serde(default)]
    pub scope: Scope,
}

/// Arguments of `recall`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// Words to look for.
    pub query: Option<String>,
}

/// Arguments of `forget_memory`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forget {
    pub id: u64,
}

/// One entry of the memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    pub id: u64,
    pub title: String,
    pub content: String,
    pub scope: Scope,
    /// The run that wrote it; null if a person did.
    pub run: Option<RunId>,
}

/// The result of `recall`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recalled {
    pub entries: Vec<Memory>,
}
