//! Merge requests.

use async_trait::async_trait;
use pinard_forge::{
    Comments, Discussion, ErrorKind, LastRead, LocalGit, Memo, MergeOrder, MergeOutcome, MergeRequest, MergeRequests,
    MrDraft, MrText, MrView, Note, Result, Reviews, SafeText, optional,
};
use pinard_forge_http::encode;
use pinard_types::{BranchName, ItemRef, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    client::ProjectClient,
    records::all,
    reviews::{Remembered, Verdicts},
    wire,
};

#[async_trait]
impl MergeRequests for ProjectClient {
    async fn mr(&self, iid: u64) -> Result<Option<MergeRequest>> {
        Ok(self.mr_as_sent(iid).await?.map(Into::into))
    }

    async fn mr_from(&self, branch: &BranchName, _: &BranchName) -> Result<Option<MergeRequest>> {
        let route = self.route(format!("merge_requests?state=all&source_branch={}", encode(branch)));
        let mut found: Vec<wire::MergeRequest> = self.client.list(&route).await?;
        // Anyone can give a branch of their fork the same name.
        found.retain(|mr| *branch == *mr.source_branch && mr.source_project_id.is_none_or(|id| id == self.id));
        Ok(found.into_iter().max_by_key(|mr| mr.iid).map(Into::into))
    }

    async fn mrs_into(&self, branch: &BranchName) -> Result<Vec<MergeRequest>> {
        let route = self.route(format!("merge_requests?state=all&sort=asc&target_branch={}", encode(branch)));
        self.client.list::<wire::MergeRequest>(&route).await.map(all)
    }

    async fn mr_text(&self, iid: u64) -> Result<MrText> {
        self.client.get::<wire::MrText>(&self.route(format!("merge_requests/{iid}"))).await.map(Into::into)
    }

    /// The first version is made in the background, so a note from the opening can be older than it.
    async fn head_at(&self, iid: u64, note: &Note) -> Result<Option<Sha>> {
        let versions = self.versions(iid).await?;
        let shown = versions.iter().rfind(|version| version.created_at <= note.created_at).or(versions.first());
        Ok(shown.map(|version| version.head_commit_sha.as_str().into()))
    }

    /// A place on a merge train counts too.
    async fn has_auto_merge(&self, mr: &MergeRequest) -> Result<bool> {
        let is_set = self.mr_as_sent(mr.iid).await?.is_some_and(|now| now.merge_when_pipeline_succeeds);
        Ok(is_set || (self.has_train(mr).await? && self.car(mr.iid).await?.is_some()))
    }

    async fn view(&self, mr: MergeRequest, last: LastRead<'_>, _: &dyn LocalGit) -> Result<MrView> {
        let mut remembered: Remembered = last.memo.read()?;
        // Before the notes and the pipelines, which then show why it is gone.
        let car = if last.may_have_a_car { self.car(mr.iid).await? } else { None };
        let (head, discussions) =
            tokio::join!(self.head(&mr, &remembered.without_triggers), self.threads_for_a_poll(&mr));
        let (head, hidden) = match self.unless_hidden(head).await {
            Err(error) if error.kind == ErrorKind::Hidden => (Default::default(), Some(error.message)),
            head => (head?, None),
        };
        let discussions = discussions?;
        let (pipelines, train_pipeline) = (all(head.pipelines), head.train.map(Into::into));
        let view = MrView { mr, discussions, pipelines, hidden, car, train_pipeline, memo: Memo::default() };
        remembered.without_triggers = head.without_triggers;
        remembered.notice(&view, last);
        Ok(MrView { memo: Memo::of(&remembered), ..view })
    }

    async fn reviews(&self, view: &mut MrView) -> Result<Reviews> {
        let route = |part| self.route(format!("merge_requests/{}/{part}", view.mr.iid));
        let mut sent = Verdicts { approvals: self.client.get(&route("approvals")).await?, ..Verdicts::default() };
        // With no approval, neither could change anything. An older GitLab lacks both routes.
        if !sent.approvals.approved_by.is_empty() {
            sent.versions = optional(self.client.list(&route("versions")).await)?.unwrap_or_default();
            sent.reviewers = optional(self.client.list(&route("reviewers")).await)?.unwrap_or_default();
        }
        let mut remembered: Remembered = view.memo.read()?;
        let reviews = remembered.reviews(view, &sent);
        view.memo = Memo::of(&remembered);
        Ok(reviews)
    }

    async fn open_mr(&self, draft: MrDraft<'_>) -> Result<MergeRequest> {
        let mut body = json!({
            "source_branch": draft.source,
            "target_branch": draft.target,
            "title": draft.title,
            "description": draft.description,
            "remove_source_branch": draft.remove_source_branch,
        });
        if !draft.reviewers.is_empty() {
            body["reviewer_ids"] = draft.reviewers.iter().map(|reviewer| reviewer.id).collect();
        }
        if !draft.labels.is_empty() {
            body["labels"] = json!(draft.labels.join(","));
        }
        if let Some(squash) = draft.squash {
            body["squash"] = json!(squash);
        }
        self.client.write::<wire::MergeRequest>(Method::POST, &self.route("merge_requests"), body).await.map(Into::into)
    }

    async fn reword_mr(&self, iid: u64, title: Option<SafeText>, description: Option<SafeText>) -> Result<()> {
        let fields = [("title", title), ("description", description)];
        self.change_mr(iid, fields.into_iter().filter_map(|(key, text)| Some((key, json!(text?)))).collect()).await
    }

    async fn close_mr(&self, iid: u64) -> Result<()> {
        self.change_mr(iid, json!({"state_event": "close"})).await
    }

    async fn merge(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        self.merge_now(order).await
    }

    async fn has_train(&self, _: &MergeRequest) -> Result<bool> {
        Ok(self.client.get::<wire::Project>(&format!("/projects/{}", self.id)).await?.merge_trains_enabled)
    }

    async fn join_train(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        self.add_car(order).await
    }

    async fn leave_train(&self, iid: u64) -> Result<()> {
        if self.car(iid).await?.is_none_or(|car| car.user.id == self.me.id) {
            let route = self.route(format!("merge_requests/{iid}/cancel_merge_when_pipeline_succeeds"));
            self.client.write::<Value>(Method::POST, &route, json!({})).await?;
        }
        Ok(())
    }
}

impl ProjectClient {
    async fn threads_for_a_poll(&self, mr: &MergeRequest) -> Result<Vec<Discussion>> {
        let read = self.discussions(ItemRef::Mr(mr.iid));
        if mr.comment_count <= crate::long_threads::LONG {
            return read.await;
        }
        let route = self.route(format!("merge_requests/{}/notes?order_by=updated_at&sort=desc&per_page=5", mr.iid));
        let (page, client) = (self.client.page(&route).await?, &self.client);
        client
            .long_threads
            .get_or(mr.id, (page.total, page.rows), client.http.answered_at().unwrap_or_default(), read)
            .await
    }

    /// Asking starts GitLab's check for conflicts.
    pub async fn mr_as_sent(&self, iid: u64) -> Result<Option<wire::MergeRequest>> {
        optional(self.client.get(&self.route(format!("merge_requests/{iid}"))).await)
    }

    /// Oldest first.
    pub async fn versions(&self, iid: u64) -> Result<Vec<wire::Version>> {
        let mut versions = self.client.list(&self.route(format!("merge_requests/{iid}/versions"))).await?;
        versions.reverse();
        Ok(versions)
    }

    async fn change_mr(&self, iid: u64, body: Value) -> Result<()> {
        self.client.write::<Value>(Method::PUT, &self.route(format!("merge_requests/{iid}")), body).await.map(drop)
    }
}
