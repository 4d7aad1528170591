//! What programs in the sandbox ask of the broker, besides actions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::HostPattern;

/// A request from `git`, `glab`, `gh` or `aoc api` in the sandbox. Nothing in it is trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum BrokerRequest {
    /// Say where the run's project is. It gives [`Whereabouts`].
    Locate,
    /// Bring the mirror up to date. It gives [`Branches`].
    Fetch,
    /// Move a branch to the commit that the worktree has checked out. It gives null.
    Push { branch: String, sha: String },
    /// From Pinard's own git work: sign this commit, as git stores it. It gives the signature.
    Sign { commit: Vec<u8> },
    /// Call the forge's API. It gives an [`ApiReply`].
    Api(ApiRequest),
    /// From the worker itself: tell people that these instruction files were left out, and why. It gives null.
    UnreadInstructions { message: String },
    /// From the built-in agent: tell people that its model did not take a picture. It gives null.
    UnseenPicture,
    /// From the worker itself: the task was refused these hosts. It gives null.
    RefusedHosts { hosts: Vec<HostPattern> },
}

/// Where a run's project is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// The forge's address without its scheme.
    pub host: String,
    pub repo: String,
}

/// The repository's branches and tags.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branches {
    /// Commits by branch name.
    pub tips: BTreeMap<String, String>,
    pub default: String,
    /// Ids by tag name.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
}

/// A call of the forge's API.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiRequest {
    pub method: String,
    /// What follows the API's root, still percent-encoded, and without the query.
    pub path: String,
    /// The query's and the body's parameters together, as the forge takes them.
    pub params: Map<String, Value>,
}

/// What a call of the API gave.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApiReply {
    pub status: u16,
    /// A string stands for plain text.
    pub body: Value,
}
