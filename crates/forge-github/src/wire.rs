//! What GitHub's REST API sends, as far as Pinard reads it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct User {
    pub id: u64,
    pub login: String,
    /// `User`, `Bot`, `Organization` or `Mannequin`.
    #[serde(rename = "type")]
    pub kind: String,
    pub name: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Repository {
    pub id: u64,
    pub node_id: String,
    pub full_name: String,
    pub owner: User,
    pub private: bool,
    pub default_branch: Option<String>,
    pub clone_url: String,
    pub ssh_url: String,
    pub created_at: Option<Timestamp>,
    pub archived: bool,
    pub has_issues: bool,
    /// Those of a person's token. An App's are all false.
    #[serde(default)]
    pub permissions: BTreeMap<String, bool>,
    /// These three are only shown to those who may write.
    pub allow_merge_commit: Option<bool>,
    pub allow_squash_merge: Option<bool>,
    pub allow_rebase_merge: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Id {
    pub id: u64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Label {
    pub name: String,
}

/// Or a pull request, in a list of issues.
#[derive(Debug, Deserialize)]
pub(crate) struct Issue {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    pub labels: Vec<Label>,
    pub user: Option<User>,
    pub assignees: Option<Vec<User>>,
    pub comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub html_url: String,
    pub pull_request: Option<IgnoredAny>,
    /// Only in a list over all repositories.
    pub repository: Option<Id>,
}

/// One under an issue or a pull request, or one on a line.
#[derive(Debug, Deserialize)]
pub(crate) struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// It ends in the item's number.
    #[serde(alias = "pull_request_url")]
    pub issue_url: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Review {
    pub body: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

/// A list leaves out whether it can be merged, who has merged it, and the counts.
#[derive(Debug, Deserialize)]
pub(crate) struct PullRequest {
    pub id: u64,
    pub node_id: String,
    pub number: u64,
    pub state: String,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    #[serde(default)]
    pub draft: bool,
    pub head: Side,
    pub base: Side,
    pub requested_reviewers: Option<Vec<Option<Id>>>,
    pub auto_merge: Option<AutoMerge>,
    /// None while GitHub works it out.
    pub mergeable: Option<bool>,
    pub mergeable_state: Option<String>,
    /// Until the merge, that of a trial merge.
    pub merge_commit_sha: Option<String>,
    pub merged_at: Option<Timestamp>,
    pub merged_by: Option<User>,
    #[serde(default)]
    pub comments: u64,
    #[serde(default)]
    pub review_comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub html_url: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// None once a fork is deleted.
    pub repo: Option<Id>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct AutoMerge {
    pub enabled_by: Option<User>,
}

/// A change of a branch.
#[derive(Debug, Deserialize)]
pub(crate) struct Activity {
    pub before: String,
    pub after: String,
    pub timestamp: Timestamp,
    pub actor: Option<User>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Branch {
    pub commit: Commit,
    pub protected: bool,
    /// The little of the older kind of protection that is not only for administrators to read.
    #[serde(default)]
    pub protection: serde_json::Value,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Commit {
    pub sha: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Permission {
    /// `admin`, `write`, `read` or `none`.
    pub permission: String,
    /// Also `maintain`, `triage` or a role of the organisation's own making.
    pub role_name: Option<String>,
    pub user: Option<Id>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct WorkflowRun {
    pub id: u64,
    pub workflow_id: u64,
    pub event: String,
    pub head_branch: Option<String>,
    pub head_sha: String,
    pub head_repository: Option<Id>,
    #[serde(default)]
    pub path: String,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub html_url: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Job {
    pub id: u64,
    pub run_id: u64,
    pub name: String,
    pub conclusion: Option<String>,
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Step {
    pub name: String,
    pub conclusion: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub details_url: Option<String>,
    pub html_url: Option<String>,
    pub started_at: Option<Timestamp>,
    pub output: CheckOutput,
    pub app: Option<App>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct App {
    #[serde(default)]
    pub slug: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Status {
    pub id: u64,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub created_at: Timestamp,
}
