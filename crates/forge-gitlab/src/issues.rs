//! Issues.

use async_trait::async_trait;
use pinard_forge::{Comments, Issue, IssueUpdate, Issues, Result, SafeText, Timeline, optional};
use pinard_types::{ItemRef, action::IssueState};
use reqwest::Method;
use serde_json::{Map, json};

use crate::{client::ProjectClient, records::all, wire};

#[async_trait]
impl Issues for ProjectClient {
    async fn issue(&self, iid: u64) -> Result<Option<Issue>> {
        Ok(optional(self.client.get::<wire::Issue>(&self.route(format!("issues/{iid}"))).await)?.map(Into::into))
    }

    async fn timeline(&self, iid: u64) -> Result<Timeline> {
        let route = self.route(format!("issues/{iid}/resource_label_events"));
        let label_events = async { optional(self.client.list::<wire::LabelEvent>(&route).await) };
        let (notes, label_events) = tokio::try_join!(self.notes(ItemRef::Issue(iid)), label_events)?;
        Ok(Timeline { notes, label_events: all(label_events.unwrap_or_default()), ..Timeline::default() })
    }

    async fn update_issue(&self, iid: u64, update: IssueUpdate<'_>) -> Result<Issue> {
        let labels = |labels: &[String]| (!labels.is_empty()).then(|| json!(labels.join(",")));
        let fields = [
            ("add_labels", labels(update.add_labels)),
            ("remove_labels", labels(update.remove_labels)),
            (
                "state_event",
                update.state.map(|state| json!(if state == IssueState::Closed { "close" } else { "reopen" })),
            ),
            ("assignee_ids", update.assignees.map(|users| users.iter().map(|user| user.id).collect())),
        ];
        let body: Map<_, _> = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        self.client
            .write::<wire::Issue>(Method::PUT, &self.route(format!("issues/{iid}")), body.into())
            .await
            .map(Into::into)
    }

    async fn create_issue(&self, title: &SafeText, description: &SafeText, labels: &[String]) -> Result<Issue> {
        let body = json!({"title": title, "description": description, "labels": labels.join(",")});
        self.client.write::<wire::Issue>(Method::POST, &self.route("issues"), body).await.map(Into::into)
    }

    async fn own_issues(&self) -> Result<Vec<Issue>> {
        self.client.list::<wire::Issue>(&self.route(format!("issues?author_id={}", self.me.id))).await.map(all)
    }
}
