//! What stands under an issue or a merge request: comments, and the forge's records of changes.

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_types::{ItemRef, Sha};
use serde::{Deserialize, Serialize};

use crate::{Result, Role, SafeText, UploadLink, User};

/// One entry of a timeline. Within an issue or a merge request, a later one has a higher id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Note {
    pub id: u64,
    pub author: User,
    pub created_at: Timestamp,
    /// No edit of its text is later.
    pub updated_at: Timestamp,
    /// None for a comment.
    pub change: Option<Change>,
    /// A comment's text.
    pub body: String,
    pub edit: Edit,
    /// It was written elsewhere, and brought here.
    pub imported: bool,
    /// Only members can read it.
    pub internal: bool,
    pub resolvable: bool,
    pub resolved: bool,
    pub position: Option<Position>,
}

/// What a note's author has done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// These usernames became assignees, and those ceased to be.
    Assigned {
        added: Vec<String>,
        removed: Vec<String>,
    },
    /// The title or the description was edited.
    Edited,
    /// The issue was moved or cloned here, perhaps with the notes of its original.
    Copied,
    /// The note may be written some time after the approval, and bear that later time.
    Approved,
    Unapproved,
    /// A push has removed the approvals of these usernames.
    ApprovalsReset(Vec<String>),
    ChangesRequested,
    /// These usernames were asked for a review.
    ReviewRequested(Vec<String>),
    /// Requested changes were set aside, or with false made to count again.
    ReviewsBypassed(bool),
    /// It was taken off the merge train: by the forge, for this reason, or else by the note's author.
    LeftTrain(Option<String>),
    Pushed,
    Retargeted,
    /// Something that no rule depends on.
    Other,
}

/// Who last changed a comment's text. Others can, under its author's name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Edit {
    #[default]
    Never,
    By(User),
    /// It may have been edited: by its author, or by anyone from this role up.
    Unknown(Role),
}

impl Note {
    pub fn is_comment(&self) -> bool {
        self.change.is_none()
    }

    /// Whether it records that change.
    pub fn records(&self, change: &Change) -> bool {
        self.change.as_ref() == Some(change)
    }

    /// Its author, and its last editor if that is known.
    pub fn writers(&self) -> impl Iterator<Item = &User> {
        let editor = if let Edit::By(editor) = &self.edit { Some(editor) } else { None };
        std::iter::once(&self.author).chain(editor)
    }
}

/// A line of one of a diff's two files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Old(u64),
    New(u64),
}

impl Line {
    pub fn number(self) -> u64 {
        let (Self::Old(number) | Self::New(number)) = self;
        number
    }
}

/// The place in a diff that a comment is about.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    /// The file's name before and after the change.
    pub paths: [String; 2],
    /// The commits that the diff goes from and to. Empty if the forge does not say.
    pub base: Sha,
    pub head: Sha,
    /// The first and the last line. None for a comment on a whole file or a picture.
    pub range: Option<[Line; 2]>,
}

/// A line of the new side of a merge request's diff, to comment on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffLine {
    /// The commit that the diff goes to.
    pub head: Sha,
    /// The file's name before and after the change.
    pub paths: [String; 2],
    pub new: u64,
    /// None for a line that the change adds.
    pub old: Option<u64>,
}

/// A thread, or a plain comment by itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Discussion {
    pub id: String,
    /// It takes no reply: an answer is another plain comment.
    pub is_plain: bool,
    pub notes: Vec<Note>,
    /// The command that answers it from a task's shell.
    pub reply_command: String,
}

/// Comments and threads, on issues and merge requests alike.
#[async_trait]
pub trait Comments: Send + Sync {
    /// Every note, by id.
    async fn notes(&self, on: ItemRef) -> Result<Vec<Note>>;

    /// Every note, by thread.
    async fn discussions(&self, on: ItemRef) -> Result<Vec<Discussion>>;

    /// One thread of a merge request.
    async fn discussion(&self, mr: u64, id: &str) -> Result<Option<Discussion>>;

    /// Names the editors of those comments whose [`Edit`] is unknown, where the forge can.
    async fn find_edits(&self, notes: Vec<&mut Note>) -> Result<()>;

    /// Posts a plain comment, and gives its id.
    async fn comment(&self, on: ItemRef, body: &SafeText) -> Result<u64>;

    async fn edit_comment(&self, on: ItemRef, note: u64, body: &SafeText) -> Result<()>;

    /// Answers in a thread, and gives the answer's id.
    async fn reply(&self, on: ItemRef, thread: &Discussion, body: &SafeText) -> Result<u64>;

    /// Starts a thread on a line of a merge request's diff, and gives the id of its note.
    async fn comment_on_line(&self, mr: u64, line: &DiffLine, body: &SafeText) -> Result<u64>;

    /// Ends a review of `head` with these words and no verdict.
    async fn end_review(&self, mr: u64, _head: &Sha, body: &SafeText) -> Result<()> {
        self.comment(ItemRef::Mr(mr), body).await.map(drop)
    }

    /// A file that is attached in this project. None if it has more than `limit` bytes.
    async fn upload(&self, link: &UploadLink, limit: usize) -> Result<Option<Vec<u8>>>;
}
