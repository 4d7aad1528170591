//! What Gitea sends. An empty list may come as null.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    /// Negative for Gitea's own accounts: Actions, and the ghost of a deleted user.
    pub id: i64,
    pub login: String,
    pub full_name: String,
    pub email: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub owner: User,
    pub private: bool,
    pub empty: bool,
    pub default_branch: String,
    pub clone_url: String,
    pub ssh_url: String,
    pub created_at: Timestamp,
    #[serde(default)]
    pub permissions: Permissions,
    #[serde(default)]
    pub archived: bool,
    #[serde(default)]
    pub has_issues: bool,
    #[serde(default)]
    pub has_pull_requests: bool,
    #[serde(default)]
    pub has_actions: bool,
    #[serde(default)]
    pub default_merge_style: String,
}

/// The token's own, in a repository.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Permissions {
    pub admin: bool,
    pub push: bool,
}

#[derive(Debug, Deserialize)]
pub struct Team {
    pub id: u64,
    pub name: String,
    /// Such as `repo.code: read`.
    #[serde(default, deserialize_with = "or_default")]
    pub units_map: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub repository: RepositoryName,
    pub title: String,
    pub body: String,
    pub state: String,
    pub user: User,
    /// The name that its author had where it was migrated from.
    #[serde(default)]
    pub original_author: String,
    #[serde(default, deserialize_with = "or_default")]
    pub assets: Vec<Attachment>,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    #[serde(default, deserialize_with = "or_default")]
    pub assignees: Vec<User>,
    pub comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub html_url: String,
    /// Issues and pull requests share their numbers, and the routes of issues give both.
    pub pull_request: Option<Value>,
}

#[derive(Debug, Deserialize)]
pub struct RepositoryName {
    pub id: u64,
    pub full_name: String,
}

/// One entry of a timeline. Comments on lines of a diff are not among them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TimelineEntry {
    pub id: u64,
    /// Absent from the list of plain comments.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub user: Option<User>,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub label: Option<Label>,
    pub assignee: Option<User>,
    pub removed_assignee: bool,
    pub review_id: u64,
    /// Only in the list of plain comments.
    #[serde(deserialize_with = "or_default")]
    pub assets: Vec<Attachment>,
}

/// The body of a timeline's record of a push.
#[derive(Debug, Deserialize)]
pub struct Push {
    /// Oldest first.
    pub commit_ids: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Attachment {
    pub id: u64,
    pub name: String,
    pub uuid: String,
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub user: User,
    pub state: String,
    pub draft: bool,
    /// False for a conflict, and also for a draft and while Gitea checks.
    pub mergeable: bool,
    pub merged: bool,
    pub merged_at: Option<Timestamp>,
    pub merged_by: Option<User>,
    pub merge_commit_sha: Option<String>,
    /// It follows a push only after a moment.
    pub merge_base: String,
    pub base: PullRequestEnd,
    pub head: PullRequestEnd,
    #[serde(default)]
    pub comments: u64,
    #[serde(default)]
    pub review_comments: u64,
    pub updated_at: Timestamp,
    pub html_url: String,
}

#[derive(Debug, Deserialize)]
pub struct PullRequestEnd {
    /// The branch's name, also once it is deleted.
    pub label: String,
    pub sha: String,
    /// -1 if a fork is deleted.
    pub repo_id: i64,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Review {
    pub id: u64,
    /// None for a team that is asked to review.
    pub user: Option<User>,
    pub state: String,
    pub commit_id: String,
    /// It counts toward the branch's rules. Anyone who can read a pull request can approve it.
    pub official: bool,
    pub dismissed: bool,
    pub comments_count: u64,
    pub submitted_at: Option<Timestamp>,
}

/// A comment on a line of a diff.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ReviewComment {
    pub id: u64,
    pub user: Option<User>,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub path: String,
    /// Its line on the new side, or 0.
    pub position: u64,
    /// Its line on the old side, or 0.
    pub original_position: u64,
    /// Only the first comment of a conversation has one.
    pub resolver: Option<User>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Branch {
    pub commit: Commit,
    pub protected: bool,
    pub required_approvals: u64,
    pub enable_status_check: bool,
    #[serde(deserialize_with = "or_default")]
    pub status_check_contexts: Vec<String>,
    pub user_can_push: bool,
    pub user_can_merge: bool,
}

#[derive(Debug, Default, Deserialize)]
pub struct Commit {
    #[serde(alias = "sha")]
    pub id: String,
}

/// What a job of Actions, or another system, has last said of a commit under one name.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    /// It counts within its commit.
    pub id: u64,
    pub status: String,
    pub context: String,
    pub description: String,
    pub target_url: String,
    pub created_at: Timestamp,
}

/// A workflow's run, or one of its jobs.
#[derive(Debug, Deserialize)]
pub struct ActionsItem {
    pub id: u64,
    #[serde(default)]
    pub html_url: String,
    #[serde(default)]
    pub head_sha: String,
}
