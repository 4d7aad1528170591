//! Issues, their labels and their assignees.

use async_trait::async_trait;
use pinard_forge::{Error, ErrorKind, Issue, IssueUpdate, Issues, Result, SafeText, Timeline, User, optional};
use pinard_forge_http::encode;
use pinard_types::{ItemRef, action::IssueState};
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{records, repo::RepoClient, wire};

#[async_trait]
impl Issues for RepoClient {
    async fn issue(&self, iid: u64) -> Result<Option<Issue>> {
        let found = optional(self.get::<wire::Issue>(&format!("issues/{iid}")).await)?;
        match found.filter(|issue| issue.pull_request.is_none()) {
            Some(issue) => self.as_issue(issue).await.map(Some),
            None => Ok(None),
        }
    }

    async fn timeline(&self, iid: u64) -> Result<Timeline> {
        let history = self.history(ItemRef::Issue(iid)).await?;
        Ok(Timeline { notes: history.notes(), label_events: history.label_events, ..Timeline::default() })
    }

    async fn update_issue(&self, iid: u64, update: IssueUpdate<'_>) -> Result<Issue> {
        let gone = || Error::new(ErrorKind::NotFound, format!("GitHub has no issue #{iid}"));
        let (issue, route) = (self.issue(iid).await?.ok_or_else(gone)?, format!("issues/{iid}"));
        let (mut added, mut removed) = (update.add_labels.to_vec(), update.remove_labels.to_vec());
        let mut fields = Map::new();
        if let Some(state) = update.state {
            fields.insert("state".into(), json!(if state == IssueState::Closed { "closed" } else { "open" }));
        }
        let label = self.client.shared.label.as_ref();
        let is_the_app = |user: &&User| label.is_some() && user.is_bot;
        let people: Vec<_> = update.assignees.iter().flatten().filter(|user| !is_the_app(user)).collect();
        if let Some(users) = &update.assignees {
            let labels = if users.iter().any(|user| is_the_app(&user)) { &mut added } else { &mut removed };
            labels.extend(label.cloned());
            fields.insert("assignees".into(), people.iter().map(|user| user.username.as_str()).collect());
        }

        let has = |name: &String| issue.labels.iter().any(|label| label.eq_ignore_ascii_case(name));
        added.retain(|name| !has(name));
        self.add_labels(iid, &added).await?;
        for name in removed.iter().filter(|name| has(name)) {
            optional(
                self.write::<Value>(Method::DELETE, &format!("{route}/labels/{}", encode(name)), Value::Null).await,
            )?;
        }
        if fields.is_empty() {
            return Ok(issue);
        }
        let issue = self.as_issue(self.write(Method::PATCH, &route, fields.into()).await?).await?;
        // GitHub may leave one out in silence.
        match people.iter().find(|user| issue.assignees.iter().all(|it| it.id != user.id)) {
            Some(user) => {
                let remedy = format!("{} was not assigned; give them and the bot the role Write", user.username);
                Err(Error::new(ErrorKind::Refused, remedy))
            }
            None => Ok(issue),
        }
    }

    async fn create_issue(&self, title: &SafeText, description: &SafeText, labels: &[String]) -> Result<Issue> {
        let body = json!({"title": title, "body": description, "labels": labels});
        self.as_issue(self.write(Method::POST, "issues", body).await?).await
    }

    async fn own_issues(&self) -> Result<Vec<Issue>> {
        let login = format!("{}{}", self.me.username, if self.me.is_bot { "[bot]" } else { "" });
        self.issues(&format!("state=all&creator={}", encode(&login))).await
    }
}

impl RepoClient {
    pub async fn issues(&self, query: &str) -> Result<Vec<Issue>> {
        let listed = self.list::<wire::Issue>(&format!("issues?{query}")).await?;
        let (repository, accounts) = (self.repository().await?, self.client.accounts());
        let issues = listed.into_iter().filter(|issue| issue.pull_request.is_none());
        Ok(issues.map(|issue| records::issue(issue, &repository, &accounts)).collect())
    }

    /// To an issue or a pull request. GitHub makes those that the repository lacks.
    pub async fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        self.write::<Value>(Method::POST, &format!("issues/{number}/labels"), json!({"labels": labels})).await.map(drop)
    }

    async fn as_issue(&self, issue: wire::Issue) -> Result<Issue> {
        Ok(records::issue(issue, &*self.repository().await?, &self.client.accounts()))
    }
}
