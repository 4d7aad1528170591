//! The arguments and results of the actions on memory. The comments on fields are shown to models.

use jiff::Timestamp;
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
    /// One line that says what was learned. It replaces an entry with the same title in the same scope.
    pub title: String,
    /// The details, in at most 4,000 bytes.
    #[serde(default)]
    pub content: String,
    /// Who is shown it: this repository's runs (vigne, the default), this workstream's (parcelle), or all (vignoble, which
    /// only a person may choose).
    #[serde(default)]
    pub scope: Scope,
    /// The vigne. Only an operator names it.
    pub project: Option<String>,
    /// The parcelle. Only an operator names it.
    pub parcelle: Option<String>,
}

/// Arguments of `recall`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// Words to look for. With no words and no id, the newest entries are given.
    pub query: Option<String>,
    /// The number of the one entry to read.
    pub id: Option<u64>,
    /// The most entries to give.
    pub limit: Option<u32>,
    /// The vigne. Only an operator names it.
    pub project: Option<String>,
    /// The parcelle. Only an operator names it.
    pub parcelle: Option<String>,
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
    /// The name of the vigne or the parcelle; empty for the vignoble.
    pub name: String,
    /// The run that wrote it; null if a person did.
    pub run: Option<RunId>,
    #[schemars(with = "String")]
    pub saved_at: Timestamp,
}

/// The result of `recall`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recalled {
    /// The best match first, or else the newest.
    pub entries: Vec<Memory>,
}
