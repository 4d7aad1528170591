//! Pull requests, and merging them.

use async_trait::async_trait;
use pinard_forge::{
    Comments, ErrorKind, LastRead, LocalGit, Memo, MergeOrder, MergeOutcome, MergeRequest, MergeRequests, MrDraft,
    MrState, MrText, MrView, Note, Pipelines, Result, ReviewVerdict, Reviews, SafeText, User, optional, unless_denied,
};
use pinard_forge_http::{encode, encode_path};
use pinard_types::{BranchName, ItemRef, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{client::RepoClient, mergeability::mergeability, records, reviews, wire};

/// How many of the pull requests that changed last are searched for a branch whose target is not known.
const RECENT: u64 = 50;

#[async_trait]
impl MergeRequests for RepoClient {
    async fn mr(&self, iid: u64) -> Result<Option<MergeRequest>> {
        let pull =
            self.item(&format!("pulls/{iid}"), |pull: &wire::PullRequest| pull.base.repo_id.cast_unsigned()).await?;
        let repository = self.repository().await?;
        Ok(pull.map(|pull| records::merge_request(pull, &repository)))
    }

    /// Gitea finds a pull request only by both of its branches, and gives the first of several.
    async fn mr_from(&self, branch: &BranchName, target: &BranchName) -> Result<Option<MergeRequest>> {
        let mut pulls: Vec<wire::PullRequest> =
            unless_denied(self.get(&format!("pulls?state=all&sort=recentupdate&limit={RECENT}&page=1")).await)?;
        pulls.extend(optional(self.get(&format!("pulls/{}/{}", encode(target), encode_path(branch))).await)?);
        // Anyone can give a branch of their fork the same name.
        pulls.retain(|pull| *branch == *pull.head.label && pull.head.repo_id.cast_unsigned() == self.id);
        let repository = self.repository().await?;
        Ok(pulls.into_iter().max_by_key(|pull| pull.number).map(|pull| records::merge_request(pull, &repository)))
    }

    async fn mrs_into(&self, branch: &BranchName) -> Result<Vec<MergeRequest>> {
        let mut found = self.pulls(&format!("state=all&sort=oldest&base_branch={}", encode(branch))).await?;
        found.retain(|mr| mr.target_branch == *branch);
        Ok(found)
    }

    async fn mr_text(&self, iid: u64) -> Result<MrText> {
        self.get::<wire::PullRequest>(&format!("pulls/{iid}")).await.map(Into::into)
    }

    /// The record of a push lists its commits, or both ends of a forced one. The opening has such a record too.
    async fn head_at(&self, iid: u64, note: &Note) -> Result<Option<Sha>> {
        let mut pushes = self.timeline_entries(iid).await?;
        pushes.retain(|entry| entry.kind.as_deref() == Some("pull_push"));
        let shown = pushes.iter().rfind(|push| push.id <= note.id).or(pushes.first());
        let head = |push: &wire::TimelineEntry| serde_json::from_str::<wire::Push>(&push.body).ok()?.commit_ids.pop();
        Ok(shown.and_then(head).map(Into::into))
    }

    /// Only the timeline tells.
    async fn has_auto_merge(&self, mr: &MergeRequest) -> Result<bool> {
        let entries = self.timeline_entries(mr.iid).await?;
        let last =
            entries.iter().filter_map(|entry| entry.kind.as_deref()).rfind(|kind| kind.ends_with("_scheduled_merge"));
        Ok(last == Some("pull_scheduled_merge"))
    }

    async fn view(&self, mut mr: MergeRequest, last: LastRead<'_>, git: &dyn LocalGit) -> Result<MrView> {
        let mut stuck = last.memo.read()?;
        mr.mergeability =
            mergeability(&mr, &mut stuck, self.client.http.answered_at().unwrap_or_default(), git).await?;
        let (pipelines, hidden) = match self.pipelines_of(&mr).await {
            Err(error) if error.kind == ErrorKind::Hidden => (vec![], Some(error.message)),
            pipelines => (pipelines?, None),
        };
        let discussions = self.discussions(ItemRef::Mr(mr.iid)).await?;
        Ok(MrView { mr, discussions, pipelines, hidden, memo: Memo::of(&stuck), ..MrView::default() })
    }

    async fn reviews(&self, MrView { mr, .. }: &mut MrView) -> Result<Reviews> {
        // In this order, each review has its note, and each change of the target before it is known.
        let sent = self.all_reviews(mr.iid).await?;
        let standing = reviews::standing(sent, &self.timeline_entries(mr.iid).await?);
        let approvals = standing.iter().filter(|review| review.verdict == ReviewVerdict::Approve).count() as u64;
        let required = self.branch(&mr.target_branch).await?.unwrap_or_default().required_approvals;
        Ok(Reviews { standing, approvals_left: required.saturating_sub(approvals) })
    }

    async fn open_mr(&self, draft: MrDraft<'_>) -> Result<MergeRequest> {
        // For a reviewer who may not be one, Gitea would open the pull request and then answer with an error.
        let possible: Vec<wire::User> = unless_denied(self.get("reviewers").await)?;
        let is_possible = |user: &&User| user.id != self.me.id && possible.iter().any(|it| user.is(&it.login));
        let body = json!({
            "head": draft.source,
            "base": draft.target,
            "title": draft.title,
            "body": draft.description,
            "labels": self.label_ids(draft.labels).await?,
            "reviewers": Vec::from_iter(draft.reviewers.iter().filter(is_possible).map(|user| &user.username)),
        });
        let pull = self.write(Method::POST, "pulls", body).await?;
        Ok(records::merge_request(pull, &*self.repository().await?))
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
        let repository = self.repository().await?;
        let style = match (order.wanted_squash, repository.default_merge_style.as_str()) {
            (Some(true), _) => "squash",
            (Some(false), "squash") | (_, "" | "manually-merged") => "merge",
            (_, style) => style,
        };
        let body = json!({"Do": style, "head_commit_id": order.sha, "delete_branch_after_merge": false});
        let answer = self.write::<Value>(Method::POST, &format!("pulls/{}/merge", order.iid), body).await;
        Ok(match (self.mr(order.iid).await?, answer) {
            (Some(mr), _) if mr.state != MrState::Open => MergeOutcome::Ended(Box::new(mr)),
            // Gitea also answers with a 500 for what will never work, such as a hook's refusal, so that counts.
            (_, Err(error)) if error.is_outage() && error.status != Some(500) => return Err(error),
            (_, Err(error)) if error.message.contains("is behind the base branch") => {
                MergeOutcome::Behind(error.message)
            }
            (_, Err(error)) => MergeOutcome::Refused(error.message),
            (_, Ok(_)) => MergeOutcome::Refused("it gave no reason".into()),
        })
    }

    /// Gitea's own deletion would take along a commit that somebody has pushed while it merged.
    async fn remove_source_branch(&self, source: &BranchName, merged: &Sha, git: &dyn LocalGit) -> Result<()> {
        // The deletion would close another pull request from the same branch.
        if self.pulls("state=open").await?.iter().any(|pull| pull.source_branch == *source) {
            return Ok(());
        }
        git.delete_branch(source, merged).await
    }
}

impl RepoClient {
    pub async fn pulls(&self, query: &str) -> Result<Vec<MergeRequest>> {
        let (pulls, repository) =
            (self.list::<wire::PullRequest>(&format!("pulls?{query}")).await?, self.repository().await?);
        let own = pulls.into_iter().filter(|pull| pull.base.repo_id.cast_unsigned() == self.id);
        Ok(own.map(|pull| records::merge_request(pull, &repository)).collect())
    }
}
