//! Opening, changing and commenting on issues and merge requests.

use serde_json::{Value, json};

use super::{Person, github};
use crate::handles::{Discussable, IssueRef, MrRef, Project, ThreadRef};
use crate::{Result, error::Failure};

impl Person {
    async fn update(&self, item: &impl Discussable, on_gitlab: Value, on_github: Value) -> Result<()> {
        match self.is_on_github() {
            true => self.call("PATCH", github::issue_path(item), on_github).await.map(drop),
            false => self.call("PUT", item.api_path(), on_gitlab).await.map(drop),
        }
    }

    /// Opens an issue.
    pub async fn opens_issue(&self, project: &Project, title: &str, description: &str) -> Result<IssueRef> {
        let key = if self.is_on_github() { "body" } else { "description" };
        let body = json!({ "title": title, key: description });
        let issue = self.call("POST", format!("{}/issues", project.api_path()), body).await?;
        Ok(IssueRef::new(project, iid(&issue)?))
    }

    /// Opens a merge request.
    pub async fn opens_mr(&self, project: &Project, source: &str, target: &str, title: &str) -> Result<MrRef> {
        let (route, body) = match self.is_on_github() {
            true => ("pulls", json!({ "head": source, "base": target, "title": title })),
            false => ("merge_requests", json!({ "source_branch": source, "target_branch": target, "title": title })),
        };
        let mr = self.call("POST", format!("{}/{route}", project.api_path()), body).await?;
        Ok(MrRef::new(project, iid(&mr)?))
    }

    /// Makes `assignee` the only assignee. As on the real forges, it does nothing if this person's role is too low.
    pub async fn assigns(&self, item: &impl Discussable, assignee: &Person) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [assignee.id] }), json!({ "assignees": [assignee.username] })).await
    }

    /// Removes every assignee.
    pub async fn unassigns(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [] }), json!({ "assignees": [] })).await
    }

    /// Adds a label.
    pub async fn labels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        let labels = [item.issuable().labels, vec![label.into()]].concat();
        self.update(item, json!({ "add_labels": label }), json!({ "labels": labels })).await
    }

    /// Removes a label.
    pub async fn unlabels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        let labels: Vec<_> = item.issuable().labels.into_iter().filter(|other| other != label).collect();
        self.update(item, json!({ "remove_labels": label }), json!({ "labels": labels })).await
    }

    /// Replaces the title.
    pub async fn edits_title(&self, item: &impl Discussable, title: &str) -> Result<()> {
        self.update(item, json!({ "title": title }), json!({ "title": title })).await
    }

    /// Replaces the description.
    pub async fn edits_description(&self, item: &impl Discussable, description: &str) -> Result<()> {
        self.update(item, json!({ "description": description }), json!({ "body": description })).await
    }

    /// Closes an issue or a merge request.
    pub async fn closes(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "close" }), json!({ "state": "closed" })).await
    }

    /// Reopens an issue or a merge request.
    pub async fn reopens(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "reopen" }), json!({ "state": "open" })).await
    }

    /// Clones an issue within its project, with its notes. Only GitLab can.
    pub async fn clones(&self, issue: &IssueRef) -> Result<IssueRef> {
        let body = json!({ "to_project_id": issue.project.id(), "with_notes": true });
        let clone = self.call("POST", format!("{}/clone", issue.api_path()), body).await?;
        Ok(IssueRef::new(&issue.project, iid(&clone)?))
    }

    /// Writes a plain comment. One that holds only quick actions leaves no note, so its thread is empty.
    pub async fn comments_on<D>(&self, item: &D, body: &str) -> Result<ThreadRef>
    where
        D: Discussable + Clone + Send + 'static,
    {
        let path =
            if self.is_on_github() { github::issue_path(item) + "/comments" } else { item.api_path() + "/notes" };
        Ok(ThreadRef::of_note(item, &self.call("POST", path, json!({ "body": body })).await?["id"]))
    }
}

fn iid(created: &Value) -> Result<u64> {
    created["iid"]
        .as_u64()
        .or(created["number"].as_u64())
        .ok_or_else(|| Failure::internal("the reply has no iid").during("a creation"))
}
