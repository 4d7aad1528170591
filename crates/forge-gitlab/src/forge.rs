//! What is asked of a GitLab as a whole.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{Timestamp, civil::Date};
use pinard_forge::{
    Dialect, ErrorKind, Forge, Hint, Issue, Mention, MergeRequest, Project, Repo, Result, Token, User, optional,
};
use pinard_forge_http::encode;
use pinard_types::Delivery;
use serde::Deserialize;

use crate::{
    client::{Client, ProjectClient},
    dialect::GitLabDialect,
    records::all,
    webhook, wire,
};

#[async_trait]
impl Forge for Client {
    fn dialect(&self) -> &'static dyn Dialect {
        &GitLabDialect
    }

    fn paused_until(&self) -> Option<Timestamp> {
        self.http.paused_until()
    }

    fn answered_at(&self) -> Option<Timestamp> {
        self.http.answered_at()
    }

    fn is_token_refused(&self) -> bool {
        self.http.is_token_refused()
    }

    async fn me(&self) -> Result<User> {
        self.get::<wire::User>("/user").await.map(Into::into)
    }

    async fn token(&self) -> Result<Token> {
        #[derive(Deserialize, Default)]
        struct Described {
            scopes: Option<Vec<String>>,
            expires_at: Option<Date>,
        }
        // Some kinds of token cannot describe themselves, and a fine-grained one names no scope that says what it may do.
        let told: Described = optional(self.get("/personal_access_tokens/self").await)?.unwrap_or_default();
        let scopes = told.scopes.filter(|scopes| scopes.iter().all(|scope| scope != "granular"));
        let may_write = scopes.as_ref().map(|scopes| scopes.iter().any(|scope| scope == "api"));
        Ok(Token { scopes, may_write, is_by_project: false, expires_on: told.expires_at })
    }

    async fn user_named(&self, username: &str) -> Result<Option<User>> {
        let users: Vec<wire::User> = self.list(&format!("/users?username={}", encode(username))).await?;
        Ok(users.into_iter().map(User::from).find(|user| user.is(username)))
    }

    async fn is_automated(&self, user: &User) -> Result<Option<bool>> {
        match optional(self.get::<wire::User>(&format!("/users/{}", user.id)).await) {
            Err(error) if error.kind == ErrorKind::MissingPermission => Ok(None),
            account => Ok(account?.map(|account| account.bot)),
        }
    }

    async fn project_at(&self, path: &str) -> Result<Option<Project>> {
        Ok(optional(self.get::<wire::Project>(&format!("/projects/{}", encode(path))).await)?.map(Into::into))
    }

    async fn project(&self, id: u64) -> Result<Option<Project>> {
        self.project_at(&id.to_string()).await
    }

    /// Those that are only shared with the group belong to another.
    async fn projects_in(&self, group: &str) -> Result<Option<Vec<Project>>> {
        let route =
            format!("/groups/{}/projects?include_subgroups=true&with_shared=false&order_by=id&sort=asc", encode(group));
        Ok(optional(self.list::<wire::Project>(&route).await)?.map(all))
    }

    async fn assigned_issues(&self, _: &[Project]) -> Result<Vec<Issue>> {
        self.list::<wire::Issue>("/issues?scope=assigned_to_me&state=opened").await.map(all)
    }

    /// Unlike a project's list, the account's is not cached.
    async fn own_open_mrs(&self, _: &User, _: &[Project]) -> Result<Vec<MergeRequest>> {
        self.list::<wire::MergeRequest>("/merge_requests?scope=created_by_me&state=opened").await.map(all)
    }

    async fn mentions(&self, me: &User, _: &[Project], since: Timestamp) -> Result<Vec<Mention>> {
        self.find_mentions(me, since).await
    }

    fn is_authentic(&self, delivery: &Delivery, secret: &str) -> bool {
        webhook::is_authentic(delivery, secret)
    }

    fn hint(&self, delivery: &Delivery) -> Option<Hint> {
        webhook::hint(delivery)
    }

    fn repo(&self, project: &Project, me: &User) -> Arc<dyn Repo> {
        Arc::new(ProjectClient { client: self.clone(), id: project.id, me: me.clone() })
    }
}
