//! Issues and their labels.

use async_trait::async_trait;
use pinard_forge::{
    Edit, Error, ErrorKind, Issue, IssueUpdate, Issues, Result, SafeText, Timeline, User, unless_denied,
};
use pinard_forge_http::encode;
use pinard_types::action::IssueState;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{client::RepoClient, records, wire};

/// Gitea wants a colour for a new label.
const GREY: &str = "#8b949e";

#[async_trait]
impl Issues for RepoClient {
    async fn issue(&self, iid: u64) -> Result<Option<Issue>> {
        Ok(self.issue_as_sent(iid).await?.map(Into::into))
    }

    async fn timeline(&self, iid: u64) -> Result<Timeline> {
        let (entries, since) = (self.timeline_with_attachments(iid).await?, self.repository().await?.created_at);
        let label_events = entries.iter().filter_map(records::label_event).collect();
        let mut notes: Vec<_> = entries.into_iter().filter_map(|entry| records::note(entry, &[], since)).collect();
        let overview = self.edit_overview(iid).await?;
        notes
            .iter_mut()
            .filter(|note| overview.has_edited(note.id))
            .for_each(|note| note.edit = Edit::Unknown(records::EDITORS));
        Ok(Timeline { notes, label_events, last_edit: self.last_edit(iid, &overview).await? })
    }

    async fn update_issue(&self, iid: u64, update: IssueUpdate<'_>) -> Result<Issue> {
        let gone = || Error::new(ErrorKind::NotFound, format!("Gitea has no issue #{iid}"));
        let (mut issue, route) = (self.issue_as_sent(iid).await?.ok_or_else(gone)?, format!("issues/{iid}"));
        let is_in =
            |names: &[String], label: &wire::Label| names.iter().any(|name| name.eq_ignore_ascii_case(&label.name));
        let is_missing = |name: &&String| !issue.labels.iter().any(|label| label.name.eq_ignore_ascii_case(name));
        let added = self.label_ids(&update.add_labels.iter().filter(is_missing).cloned().collect::<Vec<_>>()).await?;
        if !added.is_empty() {
            self.write::<Value>(Method::POST, &format!("{route}/labels"), json!({"labels": added})).await?;
        }
        // Two labels may have one name.
        for label in issue.labels.iter().filter(|label| is_in(update.remove_labels, label)) {
            self.write::<Value>(Method::DELETE, &format!("{route}/labels/{}", label.id), json!({})).await?;
        }
        let mut fields = Map::new();
        if let Some(state) = update.state {
            fields.insert("state".into(), json!(if state == IssueState::Closed { "closed" } else { "open" }));
        }
        if let Some(users) = &update.assignees {
            self.check_assignable(users, &issue).await?;
            fields.insert("assignees".into(), users.iter().map(|user| user.username.as_str()).collect());
        }
        if !fields.is_empty() {
            issue = self.write(Method::PATCH, &route, fields.into()).await?;
        }
        Ok(issue.into())
    }

    async fn create_issue(&self, title: &SafeText, description: &SafeText, labels: &[String]) -> Result<Issue> {
        let body = json!({"title": title, "body": description, "labels": self.label_ids(labels).await?});
        self.write::<wire::Issue>(Method::POST, "issues", body).await.map(Into::into)
    }

    async fn own_issues(&self) -> Result<Vec<Issue>> {
        let route = format!("issues?type=issues&state=all&created_by={}", encode(&self.me.username));
        Ok(self.list::<wire::Issue>(&route).await?.into_iter().map(Into::into).collect())
    }
}

impl RepoClient {
    async fn issue_as_sent(&self, iid: u64) -> Result<Option<wire::Issue>> {
        let found = self.item(&format!("issues/{iid}"), |issue: &wire::Issue| issue.repository.id).await?;
        Ok(found.filter(|issue| issue.pull_request.is_none()))
    }

    /// The ids of the labels with these names, of the repository or of its organisation. Those that neither has are
    /// made: Gitea would pass over them in silence.
    pub async fn label_ids(&self, names: &[String]) -> Result<Vec<u64>> {
        if names.is_empty() {
            return Ok(vec![]);
        }
        let _alone = self.client.shared.making_labels.lock().await;
        let (mut known, mut ids): (Vec<wire::Label>, _) = (self.list("labels").await?, vec![]);
        let find = |known: &[wire::Label], name: &str| {
            known.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| it.id)
        };
        if names.iter().any(|name| find(&known, name).is_none()) {
            let route = format!("/orgs/{}/labels", encode(&self.repository().await?.owner.login));
            known.extend(unless_denied(self.client.list(&route).await)?);
        }
        for name in names {
            if find(&known, name).is_none() {
                known.push(self.write(Method::POST, "labels", json!({"name": name, "color": GREY})).await?);
            }
            ids.extend(find(&known, name));
        }
        Ok(ids)
    }

    /// Gitea answers with a 500 for somebody who cannot be assigned, which would pass for an outage.
    async fn check_assignable(&self, users: &[User], issue: &wire::Issue) -> Result<()> {
        let possible: Vec<wire::User> = self.get("assignees").await?;
        let is_unfit = |user: &&User| !possible.iter().chain(&issue.assignees).any(|it| user.is(&it.login));
        match users.iter().find(is_unfit) {
            Some(user) => Err(Error::new(
                ErrorKind::Refused,
                format!("{} cannot be assigned; give them Write access", user.username),
            )),
            None => Ok(()),
        }
    }
}
