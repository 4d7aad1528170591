//! A forge as one account sees it, and one of its repositories.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use pinard_types::ItemRef;

use crate::{
    Access, Comments, Dialect, Issue, Issues, MergeRequest, MergeRequests, Pipelines, Project, Result, TaskApi, Token,
    User,
};

/// One server, as one account.
#[async_trait]
pub trait Forge: Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Until when the forge has asked for no more requests, if it has.
    fn paused_until(&self) -> Option<Timestamp>;

    /// When the forge last answered, by its own clock.
    fn answered_at(&self) -> Option<Timestamp>;

    /// The account that the token belongs to.
    async fn me(&self) -> Result<User>;

    /// What the forge tells of the token. It changes nothing.
    async fn token(&self) -> Result<Token>;

    async fn user_named(&self, username: &str) -> Result<Option<User>>;

    /// Whether an account is a bot's, which may have any name; none if this token may not find out.
    async fn is_automated(&self, user: &User) -> Result<Option<bool>>;

    /// The project at that path, or that was there before it was renamed.
    async fn project_at(&self, path: &str) -> Result<Option<Project>>;

    /// The project with that number, which outlasts a rename.
    async fn project(&self, id: u64) -> Result<Option<Project>>;

    /// False if no issue or merge request has changed at or after that time. A forge whose lists are cheap need not ask.
    async fn may_have_changed_since(&self, _time: Timestamp) -> Result<bool> {
        Ok(true)
    }

    /// The open issues that are assigned to this account, in every project.
    async fn assigned_issues(&self) -> Result<Vec<Issue>>;

    /// The open merge requests by `me`, in these projects at least.
    async fn own_open_mrs(&self, me: &User, projects: &[Project]) -> Result<Vec<MergeRequest>>;

    /// The issues and merge requests where `me` may have been mentioned, or asked for a review, after that time.
    async fn mentions(&self, me: &User, since: Timestamp) -> Result<Vec<Mention>>;

    /// The way to one project, for the account `me`.
    fn repo(&self, project: &Project, me: &User) -> Arc<dyn Repo>;
}

/// A hint that an item is worth reading. Only its notes say who has asked for what.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mention {
    pub project_id: u64,
    pub item: ItemRef,
    /// It is higher when the item may have another.
    pub serial: u64,
}

impl Mention {
    /// A forge may list one this much later than it was made.
    pub const LATEST: SignedDuration = SignedDuration::from_mins(30);
}

/// All that can be asked of one project.
///
/// A write is sent once. Only its caller can tell whether to repeat it, after looking for its result.
pub trait Repo: Access + Issues + Comments + MergeRequests + Pipelines + TaskApi {}

impl<T: Access + Issues + Comments + MergeRequests + Pipelines + TaskApi> Repo for T {}
