//! Issues.

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_types::action::IssueState;

use crate::{Note, Result, Role, SafeText, User};

/// An issue.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Issue {
    pub id: u64,
    /// Its number in its project.
    pub iid: u64,
    pub project_id: u64,
    pub title: String,
    pub description: String,
    pub edit_history: EditHistory,
    pub is_open: bool,
    pub labels: Vec<String>,
    pub author: User,
    pub assignees: Vec<User>,
    pub confidential: bool,
    /// It was written elsewhere, perhaps not by the account that now stands as its author.
    pub imported: bool,
    pub comment_count: u64,
    pub created_at: Timestamp,
    /// No edit of its text is later.
    pub updated_at: Timestamp,
    pub web_url: String,
}

/// Whether a timeline tells of each edit of a title and a description.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditHistory {
    /// Each has a note with [`Change::Edited`](crate::Change::Edited).
    Known,
    /// The author, and anyone from this role up, can edit it and leave no trace.
    Unknown(Role),
}

impl Default for EditHistory {
    /// What nobody has vouched for is not known.
    fn default() -> Self {
        Self::Unknown(Role::Guest)
    }
}

/// All that has happened under an issue.
#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// By id.
    pub notes: Vec<Note>,
    pub label_events: Vec<LabelEvent>,
    pub last_edit: LastEdit,
}

/// When a description was last edited, as far as a forge with no [edit history](EditHistory::Known) tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LastEdit {
    #[default]
    Unknown,
    Never,
    At(Timestamp),
}

/// A label put on an issue or taken off it. Its id need not be in step with those of notes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LabelEvent {
    pub id: u64,
    pub is_added: bool,
    /// None once the label is deleted.
    pub label: Option<String>,
}

/// A change to an issue. Labels are added and removed one by one, so that other people's stay.
#[derive(Debug, Clone, Default)]
pub struct IssueUpdate<'a> {
    /// Those that the project lacks are made.
    pub add_labels: &'a [String],
    pub remove_labels: &'a [String],
    pub state: Option<IssueState>,
    /// Replaces all assignees.
    pub assignees: Option<Vec<User>>,
}

/// A project's issues.
#[async_trait]
pub trait Issues: Send + Sync {
    /// One issue; none if it is deleted or hidden.
    async fn issue(&self, iid: u64) -> Result<Option<Issue>>;

    async fn timeline(&self, iid: u64) -> Result<Timeline>;

    /// It can be repeated without harm.
    async fn update_issue(&self, iid: u64, update: IssueUpdate<'_>) -> Result<Issue>;

    async fn create_issue(&self, title: &SafeText, description: &SafeText, labels: &[String]) -> Result<Issue>;

    /// The issues that this account has opened, in any state.
    async fn own_issues(&self) -> Result<Vec<Issue>>;
}
