//! What is asked of a GitHub as a whole.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_forge::{
    Dialect, ErrorKind, Forge, GitLogin, Hint, Issue, Mention, MergeRequest, Project, Repo, Result, Token, User,
    optional, unless_denied,
};
use pinard_forge_http::{encode, header};
use pinard_types::Delivery;
use reqwest::Method;

use crate::{client::Client, dialect::GitHubDialect, repo::RepoClient, webhook, wire};

#[async_trait]
impl Forge for Client {
    fn dialect(&self) -> &'static dyn Dialect {
        &GitHubDialect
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
        let (account, username): (wire::User, _) = match &self.shared.app {
            Some(app) => {
                let wire::App { slug } = self.as_the_app(app, Method::GET, "/app").await?;
                (self.get(&format!("/users/{}", encode(&format!("{slug}[bot]")))).await?, Some(slug))
            }
            None => (self.get("/user").await?, None),
        };
        let (wire::User { id, login, name, .. }, host) = (account, self.shared.url.split(['/', ':']).nth(3));
        let me = User {
            id,
            commit_email: format!("{id}+{login}@users.noreply.{}", host.unwrap_or_default()),
            name: name.unwrap_or(login.clone()),
            is_bot: username.is_some(),
            username: username.unwrap_or(login),
        };
        self.shared.me.get_or_init(|| me.clone());
        Ok(me)
    }

    /// Only a classic token has scopes.
    async fn token(&self) -> Result<Token> {
        if self.shared.app.is_some() {
            return Ok(Token { is_by_project: true, ..Token::default() });
        }
        let read =
            || async { self.checked(&Method::GET, "/user", self.send(Method::GET, "/user", None, None).await?).await };
        let response = self.http.retrying(read).await?;
        let scopes: Option<Vec<String>> = header::<String>(&response, "x-oauth-scopes")
            .map(|scopes| scopes.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect());
        let expiry = header::<String>(&response, "github-authentication-token-expiration");
        Ok(Token {
            may_write: scopes.as_ref().map(|scopes| scopes.iter().any(|it| it == "repo" || it == "public_repo")),
            is_by_project: scopes.is_none(),
            scopes,
            expires_on: expiry.and_then(|time| time.split(' ').next()?.parse().ok()),
        })
    }

    async fn user_named(&self, username: &str) -> Result<Option<User>> {
        let accounts = self.accounts();
        if let Some(app) = accounts.app.as_ref().filter(|app| app.is(username)) {
            return Ok(Some(app.clone()));
        }
        let found = optional(self.get(&format!("/users/{}", encode(username))).await)?;
        Ok(Some(accounts.of(found)).filter(|user| user.id != 0))
    }

    /// Nothing tells an account that a program uses from a person's.
    async fn is_automated(&self, user: &User) -> Result<Option<bool>> {
        Ok(Some(user.is_bot))
    }

    async fn project_at(&self, path: &str) -> Result<Option<Project>> {
        Ok(self.repository_at(path).await?.as_deref().map(Into::into))
    }

    async fn project(&self, id: u64) -> Result<Option<Project>> {
        Ok(self.repository(id).await?.as_deref().map(Into::into))
    }

    /// A user's own list has only their public repositories.
    async fn projects_in(&self, group: &str) -> Result<Option<Vec<Project>>> {
        let name = encode(group);
        let listed: Option<Vec<wire::Repository>> = if self.shared.app.is_some() {
            unless_denied(self.within(group).list_in("/installation/repositories", "/repositories").await.map(Some))?
        } else {
            match optional(self.get::<wire::User>(&format!("/users/{name}")).await)? {
                Some(owner) if owner.kind == "User" => Some(self.list("/user/repos?sort=full_name").await?),
                Some(_) => Some(self.list(&format!("/orgs/{name}/repos?sort=full_name")).await?),
                None => None,
            }
        };
        let is_its = |repository: &&wire::Repository| repository.owner.login.eq_ignore_ascii_case(group);
        Ok(listed.map(|listed| listed.iter().filter(is_its).map(Into::into).collect()))
    }

    async fn assigned_issues(&self, projects: &[Project]) -> Result<Vec<Issue>> {
        self.list_assigned(projects).await
    }

    async fn own_open_mrs(&self, me: &User, projects: &[Project]) -> Result<Vec<MergeRequest>> {
        self.in_each(projects, me, |repo| async move { repo.own_open_pulls().await }).await
    }

    async fn mentions(&self, me: &User, projects: &[Project], since: Timestamp) -> Result<Vec<Mention>> {
        self.in_each(projects, me, |repo| async move { repo.mentions(since).await }).await
    }

    fn is_authentic(&self, delivery: &Delivery, secret: &str) -> bool {
        webhook::is_authentic(delivery, secret)
    }

    fn hint(&self, delivery: &Delivery) -> Option<Hint> {
        webhook::hint(delivery)
    }

    async fn git_login(&self, project: &Project) -> Result<Option<GitLogin>> {
        let token = match RepoClient::new(self, project, &User::default()).client.access_token().await {
            // Any installation may read a public repository, such as a submodule's.
            Err(error) if error.kind == ErrorKind::Forbidden => self.access_token().await?,
            token => token?,
        };
        Ok(Some(GitLogin { user: "x-access-token", token }))
    }

    fn repo(&self, project: &Project, me: &User) -> Arc<dyn Repo> {
        Arc::new(RepoClient::new(self, project, me))
    }
}
