//! What the forge stores. Copies of these are the read-only views; people appear by username.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::Target;
use super::timeline::{Anchor, Edits, Entry, Verdict};
use crate::{Commit, MergeStrategy, git::FileDiff};

/// Whether something is an issue or a merge request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Kind {
    Issue,
    MergeRequest,
}

impl Kind {
    pub(crate) fn route(self) -> &'static str {
        if self == Self::Issue { "issues" } else { "merge_requests" }
    }

    pub(crate) fn sigil(self) -> char {
        if self == Self::Issue { '#' } else { '!' }
    }
}

/// The state of an issue or a merge request. It displays as GitLab spells it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Opened,
    Closed,
    Merged,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// An issue, or the part of a merge request that is like one.
#[derive(Debug, Clone, Default)]
pub struct Issuable {
    pub id: u64,
    pub iid: u64,
    pub title: String,
    pub description: String,
    pub state: State,
    pub author: String,
    pub assignees: Vec<String>,
    /// Sorted.
    pub labels: Vec<String>,
    pub confidential: bool,
    pub discussion_locked: bool,
    /// Comments and system notes, oldest first.
    pub notes: Vec<Note>,
    pub label_events: Vec<LabelEvent>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub closed_by: Option<String>,
    pub moved_to_id: Option<u64>,
    /// On GitHub: `completed`, `not_planned`, `duplicate` or `reopened`.
    pub state_reason: Option<&'static str>,
    pub(crate) last_editor: Option<String>,
    pub(crate) timeline: Vec<Entry>,
    pub(crate) edits: Edits,
}

impl Issuable {
    /// Whether it has this label.
    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own == label)
    }

    /// The notes that are not system notes, oldest first.
    pub fn comments(&self) -> Vec<Note> {
        self.notes.iter().filter(|note| !note.system).cloned().collect()
    }

    /// The threads and plain comments, oldest first.
    pub fn threads(&self) -> Vec<Thread> {
        self.discussions().into_iter().filter(|thread| thread.notes.iter().any(|note| !note.system)).collect()
    }

    pub(crate) fn discussions(&self) -> Vec<Thread> {
        let (mut threads, mut places) = (Vec::<Thread>::new(), std::collections::HashMap::new());
        for note in &self.notes {
            let place = *places.entry(&note.discussion_id).or_insert(threads.len());
            match threads.get_mut(place) {
                Some(thread) => thread.notes.push(note.clone()),
                None => threads.push(Thread { id: note.discussion_id.clone(), notes: vec![note.clone()] }),
            }
        }
        threads
    }

    pub(crate) fn has_unresolved_thread(&self) -> bool {
        self.notes.iter().any(|note| note.resolvable() && note.resolved_by.is_none())
    }
}

/// A comment or a system note.
#[derive(Debug, Clone, Default)]
pub struct Note {
    pub id: u64,
    pub discussion_id: String,
    pub author: String,
    pub body: String,
    pub system: bool,
    pub internal: bool,
    /// Part of a thread, as against a plain comment.
    pub threaded: bool,
    /// Where in the diff it is, in the form of GitLab's API.
    pub position: Option<Value>,
    pub resolved_by: Option<String>,
    pub resolved_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Who last changed its text, and when.
    pub edited: Option<(String, Timestamp)>,
    /// For a `mentioned in` note: only those who can read the source see it.
    pub(crate) mentioned_in: Option<Target>,
    pub(crate) edits: Edits,
    pub(crate) anchor: Option<Anchor>,
    pub(crate) by_email: bool,
}

impl Note {
    /// Whether it counts towards its thread being resolved.
    pub fn resolvable(&self) -> bool {
        self.threaded && !self.system
    }
}

/// The notes that share a discussion id.
#[derive(Debug, Clone)]
pub struct Thread {
    pub id: String,
    pub notes: Vec<Note>,
}

impl Thread {
    /// Whether it can be resolved.
    pub fn resolvable(&self) -> bool {
        self.notes.iter().any(Note::resolvable)
    }

    /// Whether it can be resolved, and is.
    pub fn resolved(&self) -> bool {
        self.resolvable() && self.notes.iter().all(|note| !note.resolvable() || note.resolved_by.is_some())
    }
}

/// A review on GitHub.
#[derive(Debug, Clone)]
pub struct Review {
    /// Its id, its author, its times and its body, which may be empty.
    pub text: Note,
    pub verdict: Verdict,
    pub commit: String,
}

/// A label being added or removed.
#[derive(Debug, Clone)]
pub struct LabelEvent {
    pub id: u64,
    pub user: String,
    pub label: String,
    pub added: bool,
    pub created_at: Timestamp,
}

/// A merge request. It dereferences to its [`Issuable`], so `mr.state` and `mr.notes` work.
#[derive(Debug, Clone, Default)]
pub struct MergeRequest {
    pub issuable: Issuable,
    pub source_branch: String,
    pub target_branch: String,
    /// The head as GitLab last saw it, which lags behind a push. `None` if the branch never existed.
    pub sha: Option<String>,
    /// Oldest first.
    pub versions: Vec<Version>,
    /// Each reviewer with their state, such as `unreviewed`.
    pub reviewers: Vec<(String, &'static str)>,
    pub approvals: Vec<Approval>,
    /// On GitHub, oldest first.
    pub reviews: Vec<Review>,
    /// Who has requested changes and not approved since, be they listed as a reviewer or not.
    pub requested_changes: Vec<String>,
    /// Its place on the merge train. It stays after the merge.
    pub car: Option<Car>,
    pub head_pipeline: Option<u64>,
    pub squash: bool,
    pub remove_source_branch: bool,
    pub merge_commit_sha: Option<String>,
    pub squash_commit_sha: Option<String>,
    pub merged_by: Option<String>,
    pub merged_at: Option<Timestamp>,
    pub merge_error: Option<String>,
    /// The project that has the source branch, if that is another.
    pub(crate) fork: Option<usize>,
    pub(crate) prepared_at: Option<Timestamp>,
    pub(crate) check: Check,
    pub(crate) rebase_in_progress: bool,
    pub(crate) auto_merge: Option<(String, MergeOptions)>,
    /// GitHub has a flag for it.
    pub(crate) draft: Option<bool>,
    pub(crate) last_pusher: Option<String>,
    /// The message of GitHub's test merge, which names both parents, and its commit.
    pub(crate) test_merge: Option<(String, String)>,
}

impl std::ops::Deref for MergeRequest {
    type Target = Issuable;

    fn deref(&self) -> &Issuable {
        &self.issuable
    }
}

impl MergeRequest {
    /// Whether it is a draft, which on GitLab its title says.
    pub fn is_draft(&self) -> bool {
        self.draft.unwrap_or_else(|| super::text::without_draft(&self.title).len() < self.title.len())
    }

    /// The commit that the merge left at the tip of the target, unless GitLab rebased as it merged.
    pub fn merged_sha(&self) -> Option<&str> {
        let sha = self.merge_commit_sha.as_ref().or(self.squash_commit_sha.as_ref()).or(self.sha.as_ref());
        sha.filter(|_| self.state == State::Merged).map(String::as_str)
    }
}

/// A merge request on a merge train.
#[derive(Debug, Clone)]
pub struct Car {
    pub id: u64,
    /// Who put it there, and so merges it.
    pub user: String,
    pub pipeline: Option<u64>,
    /// The head that it joined with.
    pub(crate) sha: String,
    /// The commit that its pipeline's commit was built on.
    pub(crate) onto: Option<String>,
    /// What GitHub's queue tests, and then makes the base's tip.
    pub(crate) commit: Option<String>,
}

/// What the last mergeability check found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Check {
    #[default]
    Unchecked,
    Checking,
    /// A branch is missing, or there is nothing to merge.
    Empty,
    Conflict,
    /// It merges cleanly, but does not contain the target's tip.
    Behind,
    UpToDate,
}

/// The diff of a merge request after one push.
#[derive(Debug, Clone)]
pub struct Version {
    pub id: u64,
    pub head_sha: String,
    pub base_sha: String,
    pub start_sha: String,
    pub patch_id: Option<String>,
    pub changed_files: Vec<String>,
    pub commits: Vec<Commit>,
    pub created_at: Timestamp,
    /// Only GitHub shows them.
    pub(crate) files: Vec<FileDiff>,
}

/// An approval that stands.
#[derive(Debug, Clone)]
pub struct Approval {
    pub user: String,
    /// The head when it was given. The API does not reveal it.
    pub sha: Option<String>,
    pub at: Timestamp,
}

pub(crate) enum Cause {
    Branch {
        name: String,
        before: Option<String>,
        source: &'static str,
    },
    Tag(String),
    Mr(Target),
    /// `commit` is the head, merged into the car ahead.
    Train {
        target: Target,
        commit: String,
    },
}

#[derive(Debug, Clone, Default)]
pub(crate) struct MergeOptions {
    pub sha: Option<String>,
    pub squash: Option<bool>,
    pub remove_source_branch: Option<bool>,
    pub merge_commit_message: Option<String>,
    pub squash_commit_message: Option<String>,
    pub auto_merge: bool,
    /// These two are GitHub's.
    pub strategy: MergeStrategy,
    pub title: Option<String>,
}
