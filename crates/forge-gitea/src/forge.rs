//! What is asked of a Gitea as a whole.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_forge::{
    Dialect, Forge, Hint, Issue, Mention, MergeRequest, Project, Repo, Result, Token, User, optional, unless_denied,
};
use pinard_forge_http::{encode, encode_path};
use pinard_types::{Delivery, ItemRef};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    client::{Client, RepoClient},
    dialect::GiteaDialect,
    webhook, wire,
};

#[async_trait]
impl Forge for Client {
    fn dialect(&self) -> &'static dyn Dialect {
        &GiteaDialect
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

    /// No route describes a token, but a refusal for want of a scope lists those that it has. Pinard has no use for
    /// notifications or packages, so its token should be refused both.
    async fn token(&self) -> Result<Token> {
        for route in ["/notifications/new", "/packages/-"] {
            let refusal = self.get::<Value>(route).await.err();
            let Some((_, listed)) = refusal.as_ref().and_then(|error| error.message.split_once("token scope=")) else {
                continue;
            };
            let scopes: Vec<String> = listed.split(',').map(Into::into).collect();
            let may_write =
                ["write:repository", "write:issue"].iter().all(|needed| scopes.iter().any(|it| it == needed));
            return Ok(Token { scopes: Some(scopes), may_write: Some(may_write), ..Token::default() });
        }
        Ok(Token::default())
    }

    async fn user_named(&self, username: &str) -> Result<Option<User>> {
        let found = optional(self.get::<wire::User>(&format!("/users/{}", encode(username))).await)?;
        // An old name leads to its renamed account, which comments then no longer show under it.
        Ok(found.map(User::from).filter(|user| user.is(username)))
    }

    /// No record says that an account was made as a bot's, but the search for users leaves those out.
    async fn is_automated(&self, user: &User) -> Result<Option<bool>> {
        let found: Value = unless_denied(self.get(&format!("/users/search?uid={}", user.id)).await)?;
        let is_left_out = found["data"].as_array().is_some_and(Vec::is_empty);
        // It also leaves out whom this account may not see.
        Ok(Some(user.is_bot || (is_left_out && self.user_named(&user.username).await?.is_some())))
    }

    async fn project_at(&self, path: &str) -> Result<Option<Project>> {
        if path.split('/').count() != 2 {
            return Ok(None);
        }
        Ok(self.find_repository(&format!("/repos/{}", encode_path(path))).await?.as_deref().map(Into::into))
    }

    async fn project(&self, id: u64) -> Result<Option<Project>> {
        Ok(self.find_repository(&format!("/repositories/{id}")).await?.as_deref().map(Into::into))
    }

    /// An organisation is a user too, and the search needs no scope for organisations.
    async fn projects_in(&self, group: &str) -> Result<Option<Vec<Project>>> {
        #[derive(Deserialize)]
        struct Found {
            data: Vec<wire::Repository>,
        }
        let Some(owner) = self.user_named(group).await? else { return Ok(None) };
        let mut projects = vec![];
        for page in 1.. {
            let route = format!("/repos/search?uid={}&exclusive=true&sort=id&order=asc&limit=50&page={page}", owner.id);
            let Found { data } = self.get(&route).await?;
            if data.is_empty() {
                break;
            }
            projects.extend(data.iter().map(Project::from));
        }
        Ok(Some(projects))
    }

    async fn may_have_changed_since(&self, time: Timestamp) -> Result<bool> {
        let route = format!("/repos/issues/search?state=all&limit=1&since={}", encode(&format!("{time:.0}")));
        Ok(!self.get::<Vec<Value>>(&route).await?.is_empty())
    }

    async fn assigned_issues(&self, _: &[Project]) -> Result<Vec<Issue>> {
        let issues: Vec<wire::Issue> = self.list("/repos/issues/search?assigned=true&type=issues&state=open").await?;
        for issue in &issues {
            self.notice_path(issue.repository.id, &issue.repository.full_name);
        }
        Ok(issues.into_iter().map(Into::into).collect())
    }

    /// The search over all repositories shows neither a pull request's head nor whether it can be merged.
    async fn own_open_mrs(&self, me: &User, projects: &[Project]) -> Result<Vec<MergeRequest>> {
        let mut found = vec![];
        for project in projects {
            let repo = RepoClient { client: self.clone(), id: project.id, me: me.clone() };
            match repo.pulls(&format!("state=open&poster={}", encode(&me.username))).await {
                // Its pull requests are then read one by one, and each says what is wrong.
                Err(error) if error.is_denial() => {}
                pulls => found.extend(pulls?),
            }
        }
        Ok(found)
    }

    /// A search has no "or". It lists an item at each later change too, and its times have whole seconds, so an item
    /// is due once more when the second of its last change is over.
    async fn mentions(&self, _: &User, _: &[Project], since: Timestamp) -> Result<Vec<Mention>> {
        let (mut found, since) = (vec![], encode(&format!("{since:.0}")));
        for filter in ["mentioned=true", "review_requested=true&type=pulls"] {
            let asked_at = self.http.answered_at().unwrap_or_default();
            let items: Vec<wire::Issue> =
                self.list(&format!("/repos/issues/search?{filter}&state=all&since={since}")).await?;
            found.extend(items.iter().map(|item| Mention {
                project_id: item.repository.id,
                item: if item.pull_request.is_some() { ItemRef::Mr(item.number) } else { ItemRef::Issue(item.number) },
                serial: item.updated_at.as_second().cast_unsigned() * 2 + u64::from(item.updated_at < asked_at),
            }));
        }
        Ok(found)
    }

    fn is_authentic(&self, delivery: &Delivery, secret: &str) -> bool {
        webhook::is_authentic(delivery, secret)
    }

    fn hint(&self, delivery: &Delivery) -> Option<Hint> {
        webhook::hint(delivery)
    }

    fn repo(&self, project: &Project, me: &User) -> Arc<dyn Repo> {
        Arc::new(RepoClient { client: self.clone(), id: project.id, me: me.clone() })
    }
}
