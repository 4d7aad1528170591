//! Merge requests, their reviews, and merging. There is no call here that approves one.

use std::fmt;

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_types::{BranchName, Sha};

use crate::{Discussion, EditHistory, Error, ErrorKind, LocalGit, Memo, Note, Pipeline, Result, SafeText, User};

/// A merge request, or pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MergeRequest {
    pub id: u64,
    /// Its number in its project.
    pub iid: u64,
    pub project_id: u64,
    pub state: MrState,
    pub draft: bool,
    /// Its head. That may follow a push only after a moment.
    pub sha: Sha,
    pub source_branch: BranchName,
    /// The source branch is in another project.
    pub is_from_fork: bool,
    pub target_branch: BranchName,
    pub author: User,
    pub mergeability: Mergeability,
    /// The forge's own words for that, to show to people.
    pub merge_status: String,
    /// The commit that it became on its target, if that is not its head.
    pub merged_as: Option<Sha>,
    /// Who has merged it, or has told the forge to.
    pub merge_user: Option<User>,
    pub merged_at: Option<Timestamp>,
    /// The project or the merge request wants it squashed.
    pub squash: bool,
    pub comment_count: u64,
    pub updated_at: Timestamp,
    pub web_url: String,
    /// What else its adapter has read, for when it is handed back.
    pub details: Memo,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MrState {
    #[default]
    Open,
    /// The forge is merging it just now.
    Merging,
    Merged,
    Closed,
}

impl fmt::Display for MrState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Open => "opened",
            Self::Merging => "being merged",
            Self::Merged => "merged",
            Self::Closed => "closed",
        })
    }
}

/// Whether the forge would merge it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mergeability {
    Mergeable,
    /// The forge has yet to find out.
    #[default]
    Checking,
    /// The branch has to take in its target.
    Conflict,
    /// The forge wants a green pipeline, and sees none.
    NoGreenPipeline,
    /// For any other reason.
    Blocked,
}

/// An open merge request in detail.
#[derive(Debug, Clone, Default)]
pub struct MrView {
    pub mr: MergeRequest,
    pub discussions: Vec<Discussion>,
    /// Those that decide whether the head is green. Each has the status of all that it has started.
    pub pipelines: Vec<Pipeline>,
    /// The forge's answer, if it would not show them.
    pub hidden: Option<String>,
    /// Its place on the merge train, if that was looked for.
    pub car: Option<Car>,
    /// The newest pipeline of a merge train, if it came after the head's.
    pub train_pipeline: Option<Pipeline>,
    /// To keep for the next reading.
    pub memo: Memo,
}

impl MrView {
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.discussions.iter().flat_map(|discussion| &discussion.notes)
    }

    /// The id of the newest note, or 0.
    pub fn last_note(&self) -> u64 {
        self.notes().map(|note| note.id).max().unwrap_or(0)
    }
}

/// What is known of a merge request from its last reading.
#[derive(Debug, Clone, Copy)]
pub struct LastRead<'a> {
    pub head: Option<&'a Sha>,
    pub target: &'a BranchName,
    pub memo: &'a Memo,
    /// It may have a place on a merge train.
    pub may_have_a_car: bool,
}

/// A merge request's place on a merge train.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Car {
    pub id: u64,
    /// Who put it there.
    pub user: User,
}

/// A verdict that its author has not taken back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub author: User,
    pub verdict: ReviewVerdict,
    /// The commit that its author saw, with the present target. An approval with none never counts.
    pub commit: Option<Sha>,
    /// The id of its note; 0 if it has none yet.
    pub note: u64,
    pub given_at: Option<Timestamp>,
    /// Its author was asked for it, and so is heard whatever their role.
    pub is_invited: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewVerdict {
    /// By somebody whom the forge lets approve.
    Approve,
    RequestChanges,
}

/// The verdicts on a merge request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reviews {
    pub standing: Vec<Review>,
    /// How many more the forge's own rules ask for.
    pub approvals_left: u64,
}

/// What a merge request says about itself. A poll has no use for it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MrText {
    pub title: String,
    pub description: String,
    pub author: User,
    pub edit_history: EditHistory,
}

/// A merge request to open.
#[derive(Debug, Clone)]
pub struct MrDraft<'a> {
    pub source: &'a BranchName,
    pub target: &'a BranchName,
    pub title: SafeText,
    pub description: SafeText,
    /// On a forge with [marks](crate::Dialect::draft_marks) for that, the title has one too.
    pub is_draft: bool,
    pub reviewers: Vec<User>,
    pub labels: &'a [String],
    pub squash: Option<bool>,
    pub remove_source_branch: bool,
}

/// A merge to make, if `sha` is still the head.
#[derive(Debug, Clone, Copy)]
pub struct MergeOrder<'a> {
    pub iid: u64,
    pub sha: &'a Sha,
    pub target: &'a BranchName,
    /// The merge request's own [wish](MergeRequest::squash).
    pub squash: bool,
    /// The vigne's setting, for a forge that takes it at the merge and not at the opening.
    pub wanted_squash: Option<bool>,
}

/// What came of a request to merge.
#[derive(Debug, Clone)]
pub enum MergeOutcome {
    /// It is no longer open, as read afterwards. Whatever the answer was, only that says whether it is merged.
    Ended(Box<MergeRequest>),
    /// It has a place on the merge train.
    Queued,
    /// The forge wants the branch to take in its target first, in these words.
    Behind(String),
    Refused(String),
}

/// A project's merge requests.
#[async_trait]
pub trait MergeRequests: Send + Sync {
    /// One merge request; none if it is deleted.
    async fn mr(&self, iid: u64) -> Result<Option<MergeRequest>>;

    /// The newest from one of this project's own branches, in any state. It was meant for `target`, but may have
    /// another by now. Its fields may be hours old.
    async fn mr_from(&self, branch: &BranchName, target: &BranchName) -> Result<Option<MergeRequest>>;

    /// Those into a branch, in any state, oldest first.
    async fn mrs_into(&self, branch: &BranchName) -> Result<Vec<MergeRequest>>;

    async fn mr_text(&self, iid: u64) -> Result<MrText>;

    /// The head that the merge request showed just after that note was written; none if the forge does not tell.
    async fn head_at(&self, iid: u64, note: &Note) -> Result<Option<Sha>>;

    /// Whether the forge has been told to merge it by itself, so that a push could be merged unseen.
    async fn has_auto_merge(&self, mr: &MergeRequest) -> Result<bool>;

    /// The details of an open merge request that has just been read.
    async fn view(&self, mr: MergeRequest, last: LastRead<'_>, git: &dyn LocalGit) -> Result<MrView>;

    /// The verdicts on it. The view's memo may change.
    async fn reviews(&self, view: &mut MrView) -> Result<Reviews>;

    async fn open_mr(&self, draft: MrDraft<'_>) -> Result<MergeRequest>;

    /// Replaces its title, its description, or both.
    async fn reword_mr(&self, iid: u64, title: Option<SafeText>, description: Option<SafeText>) -> Result<()>;

    async fn close_mr(&self, iid: u64) -> Result<()>;

    /// Merges at once, past any merge train.
    async fn merge(&self, order: MergeOrder<'_>) -> Result<MergeOutcome>;

    /// Deletes the source branch after this account's merge of `merged`, on a forge that does not do so safely itself.
    async fn remove_source_branch(&self, _source: &BranchName, _merged: &Sha, _: &dyn LocalGit) -> Result<()> {
        Ok(())
    }

    /// Whether its target takes merges by way of a merge train, or merge queue, just now.
    async fn has_train(&self, _: &MergeRequest) -> Result<bool> {
        Ok(false)
    }

    /// Puts it on its target's merge train.
    async fn join_train(&self, _: MergeOrder<'_>) -> Result<MergeOutcome> {
        Err(Error::new(ErrorKind::Unsupported, "this forge has no merge trains"))
    }

    /// Takes it off the merge train, unless another account put it there.
    async fn leave_train(&self, _iid: u64) -> Result<()> {
        Ok(())
    }
}
