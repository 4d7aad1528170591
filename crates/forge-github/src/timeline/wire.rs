//! What the queries beside this file are answered with.

use jiff::Timestamp;
use serde::Deserialize;

/// A team that was asked for a review has none of these.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Actor {
    #[serde(rename = "__typename")]
    pub kind: String,
    pub login: String,
    pub database_id: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct List<T> {
    nodes: Option<Vec<Option<T>>>,
    pub page_info: PageInfo,
}

impl<T> List<T> {
    pub fn rows(&mut self) -> impl Iterator<Item = &mut T> {
        self.nodes.iter_mut().flatten().flatten()
    }

    pub fn into_rows(self) -> impl Iterator<Item = T> {
        self.nodes.into_iter().flatten().flatten()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PageInfo {
    pub has_next_page: bool,
}

/// An issue or a pull request.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Item {
    pub author: Option<Actor>,
    pub created_at: Timestamp,
    pub last_edited_at: Option<Timestamp>,
    pub editor: Option<Actor>,
    pub user_content_edits: Option<List<ContentEdit>>,
    pub timeline_items: List<Entry>,
    pub review_threads: Option<List<Thread>>,
    pub review_decision: Option<String>,
    #[serde(default)]
    pub is_merge_queue_enabled: bool,
    pub merge_queue_entry: Option<QueueEntry>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ContentEdit {
    pub edited_at: Timestamp,
    pub editor: Option<Actor>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct QueueEntry {
    pub enqueued_at: Timestamp,
    pub enqueuer: Option<Actor>,
}

/// A comment of any kind, or an event.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    #[serde(rename = "__typename")]
    pub kind: String,
    /// A number, as text.
    pub full_database_id: Option<String>,
    #[serde(alias = "actor")]
    pub author: Option<Actor>,
    pub body: String,
    pub created_at: Timestamp,
    pub published_at: Option<Timestamp>,
    pub submitted_at: Option<Timestamp>,
    pub last_edited_at: Option<Timestamp>,
    pub editor: Option<Actor>,
    pub state: String,
    pub author_can_push_to_repository: bool,
    #[serde(alias = "originalCommit", alias = "beforeCommit")]
    pub commit: Option<Commit>,
    #[serde(alias = "requestedReviewer")]
    pub assignee: Option<Actor>,
    pub label: Option<Label>,
    pub reason: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Commit {
    pub oid: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Thread {
    pub id: String,
    pub is_resolved: bool,
    pub path: String,
    pub diff_side: String,
    pub start_diff_side: Option<String>,
    pub original_line: Option<u64>,
    pub original_start_line: Option<u64>,
    pub comments: List<Entry>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ThreadComments {
    pub comments: List<Entry>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Label {
    pub name: String,
    pub updated_at: Option<Timestamp>,
}
