//! What GitHub records of an issue's past, where GitLab writes system notes.

use jiff::Timestamp;

/// An item of a timeline.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub id: u64,
    pub actor: String,
    pub at: Timestamp,
    pub what: Happening,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Happening {
    Comment(u64),
    Review(u64),
    Assigned(String),
    Unassigned(String),
    Labeled(String),
    Unlabeled(String),
    Renamed { from: String, to: String },
    Transferred { from_project: usize },
    Closed { reason: Option<&'static str>, by_pull: Option<u64> },
    Reopened,
    Merged(String),
    ReadyForReview,
    ConvertedToDraft,
    ReviewRequested(String),
    ReviewRequestRemoved(String),
    ReviewDismissed { review: u64, was: Verdict, message: Option<String> },
    BaseChanged { from: String, to: String },
    ForcePushed { before: String, after: String },
    Enqueued,
    Dequeued { reason: &'static str, commit: Option<String> },
}

/// The state of a review on GitHub.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Commented => "COMMENTED",
            Self::Approved => "APPROVED",
            Self::ChangesRequested => "CHANGES_REQUESTED",
            Self::Dismissed => "DISMISSED",
        }
    }
}

/// The versions of a text that has been edited, oldest first and beginning with the original.
#[derive(Debug, Clone, Default)]
pub(crate) struct Edits(pub Vec<Edit>);

#[derive(Debug, Clone)]
pub(crate) struct Edit {
    pub editor: String,
    pub at: Timestamp,
    pub text: String,
}

impl Edits {
    pub fn add(&mut self, original: Edit, edit: Edit) {
        if self.0.is_empty() {
            self.0.push(original);
        }
        self.0.push(edit);
    }
}

/// Where in a pull request's diff a review comment is.
#[derive(Debug, Clone, Default)]
pub(crate) struct Anchor {
    pub review: u64,
    pub path: String,
    pub is_left: bool,
    pub original_commit: String,
    /// `None` for a comment on a whole file.
    pub original_line: Option<u64>,
    /// How many lines above that one it begins, if it is about several.
    pub span: Option<u64>,
    pub position: usize,
    pub hunk: String,
    /// The last head that had its line.
    pub commit: String,
    pub line: Option<u64>,
}

impl Anchor {
    pub fn is_outdated(&self) -> bool {
        self.line.is_none() && self.original_line.is_some()
    }

    pub fn side(&self) -> &'static str {
        if self.is_left { "LEFT" } else { "RIGHT" }
    }

    pub fn start_of(&self, line: Option<u64>) -> Option<u64> {
        line?.checked_sub(self.span?)
    }
}
