//! Issues.

use pinard_types::{
    action::IssueState,
    gitlab::{Issue, LabelEvent},
};
use reqwest::Method;
use serde_json::{Map, json};

use crate::{Client, Marker, ProjectClient, Result, SafeText, error::optional};

/// A change to an issue. Labels are added and removed one by one, so that other people's stay.
#[derive(Debug, Clone, Default)]
pub struct IssueUpdate<'a> {
    pub add_labels: &'a [String],
    pub remove_labels: &'a [String],
    pub state: Option<IssueState>,
    /// Replaces all assignees.
    pub assignee_ids: Option<Vec<u64>>,
}

impl Client {
    /// The open issues assigned to this account, in every project.
    pub async fn assigned_issues(&self) -> Result<Vec<Issue>> {
        self.list("/issues?scope=assigned_to_me&state=opened").await
    }
}

impl ProjectClient {
    /// One issue; none if it is deleted or hidden.
    pub async fn issue(&self, iid: u64) -> Result<Option<Issue>> {
        optional(self.client.get(&self.route(format!("issues/{iid}"))).await)
    }

    /// Every change of an issue's labels.
    pub async fn label_events(&self, iid: u64) -> Result<Vec<LabelEvent>> {
        let events = optional(self.client.list(&self.route(format!("issues/{iid}/resource_label_events"))).await)?;
        Ok(events.unwrap_or_default())
    }

    /// Changes an issue.
    pub async fn update_issue(&self, iid: u64, update: IssueUpdate<'_>) -> Result<Issue> {
        let labels = |labels: &[String]| (!labels.is_empty()).then(|| json!(labels.join(",")));
        let fields = [
            ("add_labels", labels(update.add_labels)),
            ("remove_labels", labels(update.remove_labels)),
            (
                "state_event",
                update.state.map(|state| json!(if state == IssueState::Closed { "close" } else { "reopen" })),
            ),
            ("assignee_ids", update.assignee_ids.map(|ids| json!(ids))),
        ];
        let body: Map<_, _> = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        self.client.write(Method::PUT, &self.route(format!("issues/{iid}")), body.into()).await
    }

    /// Opens an issue.
    pub async fn create_issue(&self, title: &SafeText, description: &SafeText, labels: &[String]) -> Result<Issue> {
        let body = json!({"title": title, "description": description, "labels": labels.join(",")});
        self.client.write(Method::POST, &self.route("issues"), body).await
    }

    /// The issue by `author` whose description holds `marker`.
    pub async fn find_issue(&self, author: u64, marker: &Marker) -> Result<Option<Issue>> {
        let issues: Vec<Issue> = self.client.list(&self.route(format!("issues?author_id={author}"))).await?;
        Ok(issues.into_iter().find(|issue| issue.author.id == author && marker.is_in(&issue.description)))
    }
}
