//! A forge as one account sees it, and one of its repositories.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use pinard_types::{Delivery, ItemRef, Sha};
use secrecy::SecretString;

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

    /// Whether the last answer was a refusal of the token itself.
    fn is_token_refused(&self) -> bool;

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

    /// The projects in a group and below it that this account can see; none if there is no such group.
    async fn projects_in(&self, group: &str) -> Result<Option<Vec<Project>>>;

    /// False if no issue or merge request has changed at or after that time. A forge whose lists are cheap need not ask.
    async fn may_have_changed_since(&self, _time: Timestamp) -> Result<bool> {
        Ok(true)
    }

    /// The open issues that are assigned to this account, in these projects at least.
    async fn assigned_issues(&self, projects: &[Project]) -> Result<Vec<Issue>>;

    /// The open merge requests by `me`, in these projects at least.
    async fn own_open_mrs(&self, me: &User, projects: &[Project]) -> Result<Vec<MergeRequest>>;

    /// The issues and merge requests where `me` may have been mentioned, or asked for a review, after that time, in these
    /// projects at least.
    async fn mentions(&self, me: &User, projects: &[Project], since: Timestamp) -> Result<Vec<Mention>>;

    /// Whether a webhook's delivery comes from somebody who knows the secret.
    fn is_authentic(&self, delivery: &Delivery, secret: &str) -> bool;

    /// What a delivery is about; none if that is nothing which is polled.
    fn hint(&self, delivery: &Delivery) -> Option<Hint>;

    /// How git signs in to a project for the next quarter of an hour, if that is not simply with the account's token.
    async fn git_login(&self, _: &Project) -> Result<Option<GitLogin>> {
        Ok(None)
    }

    /// The way to one project, for the account `me`.
    fn repo(&self, project: &Project, me: &User) -> Arc<dyn Repo>;
}

/// What git sends over HTTPS.
#[derive(Debug, Clone)]
pub struct GitLogin {
    pub user: &'static str,
    pub token: SecretString,
}

/// A webhook's word that something may have changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hint {
    pub project_id: u64,
    pub subject: Subject,
    /// The id of the user who has caused it.
    pub sender: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Item(ItemRef),
    /// What CI says of it.
    Commit(Sha),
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
