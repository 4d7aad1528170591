//! Merge requests. There is no call here that approves one.

use pinard_types::gitlab::{Approvals, Car, MergeRequest, MrText, Reviewer, Version};
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::{Client, ProjectClient, Result, SafeText, client::encode, error::optional};

/// A merge request to open.
#[derive(Debug, Clone)]
pub struct MrDraft<'a> {
    pub source: &'a str,
    pub target: &'a str,
    pub title: SafeText,
    pub description: SafeText,
    pub reviewer: Option<u64>,
    pub labels: &'a [String],
    pub squash: Option<bool>,
    pub remove_source_branch: bool,
}

impl Client {
    /// The open merge requests by this account, in every project. Unlike a project's list, it is not cached.
    pub async fn own_open_mrs(&self) -> Result<Vec<MergeRequest>> {
        self.list("/merge_requests?scope=created_by_me&state=opened").await
    }
}

impl ProjectClient {
    /// One merge request; none if it is deleted. Asking starts GitLab's check for conflicts.
    pub async fn mr(&self, iid: u64) -> Result<Option<MergeRequest>> {
        optional(self.client.get(&self.route(format!("merge_requests/{iid}"))).await)
    }

    /// The newest merge request from one of this project's branches, in any state. Its fields may be hours old.
    pub async fn mr_from(&self, branch: &str) -> Result<Option<MergeRequest>> {
        let route = self.route(format!("merge_requests?state=all&source_branch={}", encode(branch)));
        let all: Vec<MergeRequest> = self.client.list(&route).await?;
        // Anyone can give a branch of their fork the same name.
        let ours = all
            .into_iter()
            .filter(|mr| mr.source_branch == branch && mr.source_project_id.is_none_or(|id| id == self.id));
        Ok(ours.max_by_key(|mr| mr.iid))
    }

    /// The merge requests into a branch, in any state.
    pub async fn mrs_into(&self, branch: &str) -> Result<Vec<MergeRequest>> {
        self.client
            .list(&self.route(format!("merge_requests?state=all&sort=asc&target_branch={}", encode(branch))))
            .await
    }

    /// Opens a merge request.
    pub async fn open_mr(&self, draft: MrDraft<'_>) -> Result<MergeRequest> {
        let mut body = json!({
            "source_branch": draft.source,
            "target_branch": draft.target,
            "title": draft.title,
            "description": draft.description,
            "remove_source_branch": draft.remove_source_branch,
        });
        if let Some(reviewer) = draft.reviewer {
            body["reviewer_ids"] = json!([reviewer]);
        }
        if !draft.labels.is_empty() {
            body["labels"] = json!(draft.labels.join(","));
        }
        if let Some(squash) = draft.squash {
            body["squash"] = json!(squash);
        }
        self.client.write(Method::POST, &self.route("merge_requests"), body).await
    }

    /// A merge request's title and description as they are now.
    pub async fn mr_text(&self, iid: u64) -> Result<MrText> {
        self.client.get(&self.route(format!("merge_requests/{iid}"))).await
    }

    /// Replaces a merge request's title, its description, or both.
    pub async fn reword_mr(&self, iid: u64, title: Option<SafeText>, description: Option<SafeText>) -> Result<MrText> {
        let fields = [("title", title), ("description", description)];
        let body: Map<_, _> = fields.into_iter().filter_map(|(key, text)| Some((key.into(), json!(text?)))).collect();
        self.client.write(Method::PUT, &self.route(format!("merge_requests/{iid}")), body.into()).await
    }

    /// Closes a merge request.
    pub async fn close_mr(&self, iid: u64) -> Result<MergeRequest> {
        self.client
            .write(Method::PUT, &self.route(format!("merge_requests/{iid}")), json!({"state_event": "close"}))
            .await
    }

    /// Asks GitLab to merge, if `sha` is still the head. Gives its `merge_error`, if the answer has one.
    ///
    /// A success says little: read the merge request afterwards.
    pub async fn merge(&self, iid: u64, sha: &str, squash: bool) -> Result<Option<String>> {
        let body = if squash { json!({"sha": sha, "squash": true}) } else { json!({"sha": sha}) };
        let answer: Value =
            self.client.write(Method::PUT, &self.route(format!("merge_requests/{iid}/merge")), body).await?;
        Ok(answer["merge_error"].as_str().map(str::to_owned))
    }

    /// Puts it on its target's merge train, if `sha` is still the head. A plain merge would go past the train.
    pub async fn join_train(&self, iid: u64, sha: &str, squash: bool) -> Result<()> {
        let body = if squash { json!({"sha": sha, "squash": true}) } else { json!({"sha": sha}) };
        let route = self.route(format!("merge_trains/merge_requests/{iid}"));
        self.client.write::<Value>(Method::POST, &route, body).await.map(drop)
    }

    /// Its place on the merge train, if it has one.
    pub async fn car(&self, iid: u64) -> Result<Option<Car>> {
        optional(self.client.get(&self.route(format!("merge_trains/merge_requests/{iid}"))).await)
    }

    /// Takes it off the merge train, unless another account than `user` put it there.
    pub async fn leave_train(&self, iid: u64, user: u64) -> Result<()> {
        if self.car(iid).await?.is_none_or(|car| car.user.id == user) {
            let route = self.route(format!("merge_requests/{iid}/cancel_merge_when_pipeline_succeeds"));
            self.client.write::<Value>(Method::POST, &route, json!({})).await?;
        }
        Ok(())
    }

    /// Who has approved.
    pub async fn approvals(&self, iid: u64) -> Result<Approvals> {
        self.client.get(&self.route(format!("merge_requests/{iid}/approvals"))).await
    }

    /// The reviewers; empty on a GitLab without that route.
    pub async fn reviewers(&self, iid: u64) -> Result<Vec<Reviewer>> {
        Ok(optional(self.client.list(&self.route(format!("merge_requests/{iid}/reviewers"))).await)?
            .unwrap_or_default())
    }

    /// The pushes; empty on a GitLab without that route.
    pub async fn versions(&self, iid: u64) -> Result<Vec<Version>> {
        Ok(optional(self.client.list(&self.route(format!("merge_requests/{iid}/versions"))).await)?.unwrap_or_default())
    }
}
