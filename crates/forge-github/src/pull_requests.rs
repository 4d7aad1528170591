//! Pull requests.

use async_trait::async_trait;
use pinard_forge::{
    ErrorKind, LastRead, LocalGit, MergeOrder, MergeOutcome, MergeRequest, MergeRequests, Mergeability, MrDraft,
    MrText, MrView, Note, Result, ReviewVerdict, Reviews, SafeText, optional,
};
use pinard_forge_http::encode;
use pinard_types::{BranchName, ItemRef, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    records::{self, Details, UNSEEN},
    repo::RepoClient,
    timeline::{ids::Kind, notes::Serials},
    wire,
};

#[async_trait]
impl MergeRequests for RepoClient {
    async fn mr(&self, iid: u64) -> Result<Option<MergeRequest>> {
        let pull = optional(self.get(&format!("pulls/{iid}")).await)?;
        Ok(pull.map(|pull| records::merge_request(pull, &self.client.accounts())))
    }

    /// GitHub passes over a `head` with an owner that it does not know.
    async fn mr_from(&self, branch: &BranchName, _: &BranchName) -> Result<Option<MergeRequest>> {
        let head = encode(&format!("{}:{branch}", self.refresh().await?.owner.login));
        let pulls = self.pulls(&format!("state=all&head={head}")).await?.into_iter();
        Ok(pulls.filter(|mr| mr.source_branch == *branch && !mr.is_from_fork).max_by_key(|mr| mr.iid))
    }

    async fn mrs_into(&self, branch: &BranchName) -> Result<Vec<MergeRequest>> {
        self.pulls(&format!("state=all&sort=created&direction=asc&base={}", encode(branch))).await
    }

    async fn mr_text(&self, iid: u64) -> Result<MrText> {
        Ok(records::text(self.get(&format!("pulls/{iid}")).await?, &self.client.accounts()))
    }

    async fn head_at(&self, iid: u64, note: &Note) -> Result<Option<Sha>> {
        let (pushes, mut serials) = (self.pushes(iid).await?, Serials::default());
        let seen = pushes.iter().take_while(|push| serials.next(push.timestamp, Kind::Push) <= note.id).last();
        // A pull request has had its branch from the start, even if that was made in the very second.
        let first = pushes
            .first()
            .map(|push| if push.before.contains(|digit| digit != '0') { &push.before } else { &push.after });
        Ok(seen.map(|push| &push.after).or(first).map(|sha| sha.as_str().into()))
    }

    async fn has_auto_merge(&self, mr: &MergeRequest) -> Result<bool> {
        Ok(mr.details.read::<Details>()?.has_auto_merge || self.history(ItemRef::Mr(mr.iid)).await?.car.is_some())
    }

    async fn view(&self, mut mr: MergeRequest, last: LastRead<'_>, _: &dyn LocalGit) -> Result<MrView> {
        let (pipelines, has_unseen_checks, hidden) = match self.verdict_on(&mr).await {
            Err(error) if error.kind == ErrorKind::Hidden => (vec![], true, Some(error.message)),
            verdict => verdict.map(|(pipelines, has_unseen_checks)| (pipelines, has_unseen_checks, None))?,
        };
        let history = self.history(ItemRef::Mr(mr.iid)).await?;
        match &*mr.details.read::<Details>()?.state {
            "unstable" if has_unseen_checks => {
                (mr.mergeability, mr.merge_status) = (Mergeability::Blocked, UNSEEN.into())
            }
            // The queue itself may be the rule that blocks it, and lets in none that breaks another.
            "blocked" if history.has_queue && !has_unseen_checks && mr.mergeability == Mergeability::Blocked => {
                mr.mergeability = Mergeability::Mergeable;
            }
            _ => {}
        }
        let train_pipeline = match history.queued_at.filter(|_| last.may_have_a_car && history.car.is_none()) {
            Some(since) => self.queues_failure(&mr, since, history.queued_as).await?,
            None => None,
        };
        let (discussions, car) = (history.discussions, history.car);
        Ok(MrView { mr, discussions, pipelines, hidden, car, train_pipeline, ..MrView::default() })
    }

    async fn reviews(&self, MrView { mr, .. }: &mut MrView) -> Result<Reviews> {
        let required = self.rules(&mr.target_branch).await?.required_approvals();
        let history = self.history(ItemRef::Mr(mr.iid)).await?;
        let approvals = history.verdicts.iter().filter(|it| it.verdict == ReviewVerdict::Approve).count() as u64;
        // It may be a code owner's that is missing, or the older kind of protection may ask for more.
        let approvals_left = required.saturating_sub(approvals).max(history.needs_a_review.into());
        Ok(Reviews { standing: history.verdicts, approvals_left })
    }

    /// Once it is open it is not opened again, so whatever fails after that is only logged.
    async fn open_mr(&self, draft: MrDraft<'_>) -> Result<MergeRequest> {
        let MrDraft { source, target, title, description, is_draft, .. } = &draft;
        let body = json!({"head": source, "base": target, "title": title, "body": description, "draft": is_draft});
        let mr = records::merge_request(self.write(Method::POST, "pulls", body).await?, &self.client.accounts());
        let mut results = vec![self.client.http.retrying(|| self.add_labels(mr.iid, draft.labels)).await];
        // One who cannot be asked would have the others refused too.
        for user in draft.reviewers.iter().filter(|user| user.id != self.me.id) {
            let route = &format!("pulls/{}/requested_reviewers", mr.iid);
            let ask = || self.write::<Value>(Method::POST, route, json!({"reviewers": [user.username]}));
            results.push(self.client.http.retrying(ask).await.map(drop));
        }
        for error in results.into_iter().filter_map(Result::err) {
            tracing::warn!("{} lacks a label or a reviewer: {error}", mr.web_url);
        }
        Ok(mr)
    }

    async fn reword_mr(&self, iid: u64, title: Option<SafeText>, description: Option<SafeText>) -> Result<()> {
        let fields = [("title", title), ("body", description)];
        let body = fields.into_iter().filter_map(|(key, text)| Some((key, json!(text?)))).collect();
        self.write::<Value>(Method::PATCH, &format!("pulls/{iid}"), body).await.map(drop)
    }

    async fn close_mr(&self, iid: u64) -> Result<()> {
        self.write::<Value>(Method::PATCH, &format!("pulls/{iid}"), json!({"state": "closed"})).await.map(drop)
    }

    async fn merge(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        self.merge_now(order).await
    }

    /// The deletion would close any other pull request from that branch or into it.
    async fn remove_source_branch(&self, source: &BranchName, merged: &Sha, git: &dyn LocalGit) -> Result<()> {
        let is_used =
            |mr: &MergeRequest| mr.target_branch == *source || (mr.source_branch == *source && !mr.is_from_fork);
        if self.pulls("state=open").await?.iter().any(is_used) {
            return Ok(());
        }
        git.delete_branch(source, merged).await
    }

    async fn has_train(&self, mr: &MergeRequest) -> Result<bool> {
        Ok(self.history(ItemRef::Mr(mr.iid)).await?.has_queue)
    }

    async fn join_train(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        self.enqueue(order).await
    }

    async fn leave_train(&self, iid: u64) -> Result<()> {
        self.dequeue(iid).await
    }
}

impl RepoClient {
    pub async fn pulls(&self, query: &str) -> Result<Vec<MergeRequest>> {
        let (pulls, accounts) =
            (self.list::<wire::PullRequest>(&format!("pulls?{query}")).await?, self.client.accounts());
        Ok(pulls.into_iter().map(|pull| records::merge_request(pull, &accounts)).collect())
    }
}
