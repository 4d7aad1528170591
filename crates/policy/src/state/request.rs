//! Requests in comments, and what is remembered of the items where they are made.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use pinard_types::{BranchName, ItemRef, Sha, VigneName};
use serde::{Deserialize, Serialize};

use super::issue::SentBack;
use crate::Requester;

/// What has started a run that takes up no issue and has no merge request of its own. Its words are the run's prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub kind: RequestKind,
    pub on: ItemRef,
    pub url: String,
    /// The id of its note, or 0 if it stands in an issue's description.
    pub note: u64,
    /// The note records a push, after which a review is brought up to date.
    pub is_by_push: bool,
    /// By the forge's clock.
    pub at: Timestamp,
    /// The thread to answer in.
    pub discussion: Option<String>,
    pub mr: Option<RequestedMr>,
    /// The run has posted its answer.
    pub is_answered: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Answer,
    Review,
    /// Commits are to be added to a merge request.
    Assist,
}

impl RequestKind {
    /// The name of the process that takes it.
    pub fn process(self) -> &'static str {
        match self {
            Self::Answer => "answer",
            Self::Review => "review-mr",
            Self::Assist => "assist",
        }
    }
}

/// The merge request that a request is about, as its requester saw it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestedMr {
    pub head: Sha,
    pub source: BranchName,
    /// Its branch is the project's own, and its author and all who have pushed are trusted.
    pub is_trusted: bool,
    /// The head at the last review.
    pub reviewed: Option<Sha>,
}

/// What is remembered of an issue or a merge request where the bot has been mentioned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub vigne: VigneName,
    pub on: ItemRef,
    /// Of the newest [mention](pinard_forge::Mention).
    pub(crate) serial: u64,
    /// It has a mention that has not been read, or a request that has to wait.
    pub(crate) is_due: bool,
    /// When something last happened, for as long as a further question or a push may follow.
    pub(crate) active_at: Option<Timestamp>,
    pub(crate) handled: BTreeSet<u64>,
    /// The newest note when it was last read.
    pub(crate) last_note: u64,
    /// The digest of an issue's text, and the newest note when it was first read so.
    pub(crate) text: Option<(String, u64)>,
    /// How many requests have been taken, by the user's id.
    pub(crate) counts: BTreeMap<u64, u32>,
    /// By the user's id.
    pub(crate) sent_back: BTreeMap<u64, SentBack>,
    pub(crate) review: Option<StandingReview>,
}

/// A review that is brought up to date after each push by a trusted person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StandingReview {
    pub requester: Requester,
    /// The requester's id.
    pub user: u64,
    /// Pushes up to this note have been dealt with.
    pub note: u64,
}
