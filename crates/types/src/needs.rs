//! What will not go on, or stays wrong, until a person acts.

use serde::{Deserialize, Serialize};

use crate::RunId;

/// The most pressing comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NeedKind {
    /// Something keeps the daemon from working.
    Problem,
    /// The model's provider takes no requests, as when a quota is spent.
    Provider,
    /// A merge has left its target red.
    RedTarget,
    Budget,
    Failure,
    Gate,
    Breaker,
    Question,
    /// Only a person can bring a merge request further.
    Review,
    /// An assigned issue cannot start.
    Issue,
}

/// One thing that needs a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NeedStatus {
    pub kind: NeedKind,
    /// What is needed, or the question.
    pub message: String,
    /// Of the run or the issue. Null for a need of the whole vignoble.
    pub title: Option<String>,
    pub project: Option<String>,
    pub run: Option<RunId>,
    pub issue: Option<u64>,
    pub mr: Option<u64>,
    /// Where on the forge to deal with it.
    pub url: Option<String>,
}

impl NeedKind {
    pub const ALL: [Self; 10] = [
        Self::Problem,
        Self::Provider,
        Self::RedTarget,
        Self::Budget,
        Self::Failure,
        Self::Gate,
        Self::Breaker,
        Self::Question,
        Self::Review,
        Self::Issue,
    ];

    /// As JSON spells it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

impl NeedStatus {
    pub fn of_the_vignoble(kind: NeedKind, message: String) -> Self {
        Self { kind, message, title: None, project: None, run: None, issue: None, mr: None, url: None }
    }
}
