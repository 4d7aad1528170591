//! What GitLab sends.
//!
//! Editions and versions differ, so states are open text and whatever may be absent or null has a default.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// An account.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct User {
    pub id: u64,
    pub username: String,
    #[serde(default, deserialize_with = "or_default")]
    pub name: String,
    /// Shown only to the account itself.
    #[serde(default, deserialize_with = "or_default")]
    pub commit_email: String,
    /// Shown only when the account itself is asked for, and not beside a note or an approval.
    #[serde(default, deserialize_with = "or_default")]
    pub bot: bool,
}

/// A project.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Project {
    pub id: u64,
    pub path_with_namespace: String,
    pub default_branch: Option<String>,
    pub ci_config_path: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub http_url_to_repo: String,
    #[serde(default, deserialize_with = "or_default")]
    pub ssh_url_to_repo: String,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_method: String,
    #[serde(default, deserialize_with = "or_default")]
    pub builds_access_level: String,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_trains_enabled: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub archived: bool,
}

/// An issue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Issue {
    pub id: u64,
    pub iid: u64,
    pub project_id: u64,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<String>,
    pub author: User,
    #[serde(default, deserialize_with = "or_default")]
    pub assignees: Vec<User>,
    #[serde(default, deserialize_with = "or_default")]
    pub confidential: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub imported: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub user_notes_count: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, deserialize_with = "or_default")]
    pub web_url: String,
}

/// A label put on an issue or taken off it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct LabelEvent {
    pub id: u64,
    pub action: String,
    /// None once the label is deleted.
    pub label: Option<Label>,
}

/// A label.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Label {
    pub name: String,
}

/// A comment, or with `system` GitLab's record of a change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Note {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub author: User,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, deserialize_with = "or_default")]
    pub system: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub imported: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub internal: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub resolvable: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub resolved: bool,
    pub position: Option<Position>,
}

/// The place in a diff that a note is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Position {
    pub new_path: Option<String>,
    pub old_path: Option<String>,
    /// None on a removed line.
    pub new_line: Option<u64>,
    pub old_line: Option<u64>,
    /// The two ends of the diff that was commented on.
    pub base_sha: Option<String>,
    pub head_sha: Option<String>,
    /// Its `start` and `end`, for a comment on several lines. GitLab keeps them in whichever shape a client sent.
    #[serde(default)]
    pub line_range: serde_json::Value,
}

/// A thread, or with `individual_note` a plain comment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Discussion {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub individual_note: bool,
    pub notes: Vec<Note>,
}

/// A merge request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct MergeRequest {
    pub id: u64,
    pub iid: u64,
    pub project_id: u64,
    /// None once a fork is deleted.
    pub source_project_id: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    /// `opened`, `closed`, `merged`, or `locked` during a merge.
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub draft: bool,
    /// Follows a push only after a moment.
    #[serde(default, deserialize_with = "or_default")]
    pub sha: String,
    pub source_branch: String,
    pub target_branch: String,
    pub author: User,
    #[serde(default, deserialize_with = "or_default")]
    pub detailed_merge_status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub has_conflicts: bool,
    pub merge_commit_sha: Option<String>,
    pub squash_commit_sha: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub squash_on_merge: bool,
    /// Any kind of auto-merge is set.
    #[serde(default, deserialize_with = "or_default")]
    pub merge_when_pipeline_succeeds: bool,
    pub merge_user: Option<User>,
    pub merged_at: Option<Timestamp>,
    pub merge_error: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub user_notes_count: u64,
    pub updated_at: Timestamp,
    #[serde(default, deserialize_with = "or_default")]
    pub web_url: String,
    /// Absent from lists. It stays on an older commit until the head has a pipeline.
    pub head_pipeline: Option<Pipeline>,
}

/// What a merge request says about itself. A poll has no use for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct MrText {
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    pub author: User,
}

/// One push to a merge request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Version {
    pub head_commit_sha: String,
    pub base_commit_sha: Option<String>,
    pub start_commit_sha: Option<String>,
    pub created_at: Timestamp,
}

/// Who approved a merge request. GitLab does not say which commit they saw.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Approvals {
    #[serde(default, deserialize_with = "or_default")]
    pub approved_by: Vec<Approval>,
    /// Enterprise Edition only.
    pub approvals_left: Option<u64>,
}

/// One approval.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Approval {
    pub user: User,
    /// Absent on older versions.
    pub approved_at: Option<Timestamp>,
}

/// A reviewer, and how far they are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Reviewer {
    pub user: User,
    #[serde(default, deserialize_with = "or_default")]
    pub state: String,
}

/// A pipeline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub iid: Option<u64>,
    pub project_id: Option<u64>,
    pub sha: String,
    /// What started it, such as `push` or `schedule`. Absent on older versions.
    #[serde(default, deserialize_with = "or_default")]
    pub source: String,
    #[serde(rename = "ref", default, deserialize_with = "or_default")]
    pub git_ref: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub web_url: String,
    pub created_at: Option<Timestamp>,
    /// Where its ref was before the push. Absent from lists.
    pub before_sha: Option<String>,
    /// Absent from lists, and null since about 17.9.
    pub yaml_errors: Option<String>,
}

/// What another system, such as Jenkins, has reported of a commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct CommitStatus {
    pub id: u64,
    pub name: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub allow_failure: bool,
    pub pipeline_id: Option<u64>,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

/// What a commit keeps when it is rebased.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Authorship {
    pub title: Option<String>,
    pub author_email: Option<String>,
    pub authored_date: Option<Timestamp>,
}

/// A merge request's place on a merge train.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Car {
    pub id: u64,
    /// Who put it there.
    pub user: User,
}

/// A job, or with `downstream_pipeline` the trigger of another pipeline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub allow_failure: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub failure_reason: String,
    pub downstream_pipeline: Option<Pipeline>,
}

/// A commit.
#[derive(Deserialize)]
pub struct Commit {
    pub id: String,
    #[serde(default)]
    pub parent_ids: Vec<String>,
}
