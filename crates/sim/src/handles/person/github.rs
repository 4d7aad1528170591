//! What people do only on GitHub, or do there in several steps.

use jiff::{SignedDuration, civil::Date};
use serde_json::{Value, json};

use super::Person;
use crate::error::Failure;
use crate::handles::{Discussable, IssueRef, MrRef, Project, ThreadRef};
use crate::world::grants::Grant;
use crate::{Access, Resource, Result, Verdict};

/// A pull request's labels, assignees and plain comments are its issue's.
pub(super) fn issue_path(item: &impl Discussable) -> String {
    item.api_path().replace("/pulls/", "/issues/")
}

pub(super) fn comment_path(thread: &ThreadRef) -> String {
    let first = thread.view().notes.into_iter().next().unwrap_or_default();
    let repository = thread.parent_path().split('/').take(3).collect::<Vec<_>>().join("/");
    format!("{repository}/{}/comments/{}", if first.threaded { "pulls" } else { "issues" }, first.id)
}

impl Person {
    /// The same user with a new fine-grained token for these repositories, with permissions such as `contents`.
    pub fn with_fine_grained_token(
        &self,
        projects: &[&Project],
        permissions: &[(&str, Access)],
        expires_at: Option<Date>,
    ) -> Self {
        let grant = Grant {
            permissions: permissions.iter().map(|(name, access)| (name.to_string(), *access)).collect(),
            projects: projects.iter().map(|project| project.index).collect(),
            installation_until: None,
        };
        Self {
            token: self.world.change(|world| world.add_granted_token(&self.username, grant, expires_at)),
            ..self.clone()
        }
    }

    /// How much of this account's requests has counted against GitHub's primary rate limit, over all hours.
    pub fn counted(&self, resource: Resource) -> u64 {
        self.world.change(|world| world.budget(&self.username, resource).total)
    }

    /// Leaves the account so much of its primary rate limit, until that is reset after `seconds`.
    pub fn set_remaining(&self, resource: Resource, remaining: u64, seconds: i64) {
        self.world.change(|world| {
            let reset = world.now() + SignedDuration::from_secs(seconds);
            let budget = world.budget(&self.username, resource);
            budget.limit = budget.limit.max(remaining);
            (budget.used, budget.reset) = (budget.limit - remaining, reset);
        });
    }

    /// Has a secondary rate limit refuse the account's requests for `seconds`, with 403 or 429.
    pub fn hit_secondary_limit(&self, status: u16, seconds: i64) {
        self.world.change(|world| {
            let until = world.now() + SignedDuration::from_secs(seconds);
            world.github.limits.entry(self.username.clone()).or_default().secondary = Some((until, status));
        });
    }

    /// Runs a query or a mutation on GitHub, and gives its data. Any error in the reply is an error.
    pub async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut reply =
            self.call("POST", "/api/graphql".into(), json!({ "query": query, "variables": variables })).await?;
        if reply["errors"].is_null() {
            Ok(reply["data"].take())
        } else {
            Err(Failure { status: 200, body: reply }.during(query))
        }
    }

    async fn mutate_pull(&self, mr: &MrRef, mutation: &str, key: &str) -> Result<()> {
        let id = self.call("GET", mr.api_path(), Value::Null).await?["node_id"].take();
        let query = format!("mutation($id: ID!) {{ {mutation}(input: {{{key}: $id}}) {{ clientMutationId }} }}");
        self.graphql(&query, json!({ "id": id })).await.map(drop)
    }

    /// Puts a pull request in its base's merge queue.
    pub async fn enqueues(&self, mr: &MrRef) -> Result<()> {
        self.mutate_pull(mr, "enqueuePullRequest", "pullRequestId").await
    }

    /// Takes a pull request out of the merge queue.
    pub async fn dequeues(&self, mr: &MrRef) -> Result<()> {
        self.mutate_pull(mr, "dequeuePullRequest", "id").await
    }

    /// Tells GitHub to merge a pull request once its rules are met, which they must not be yet.
    pub async fn enables_auto_merge(&self, mr: &MrRef) -> Result<()> {
        self.mutate_pull(mr, "enablePullRequestAutoMerge", "pullRequestId").await
    }

    /// Makes a pull request a draft, or ready for review.
    pub async fn sets_draft(&self, mr: &MrRef, is_draft: bool) -> Result<()> {
        let mutation = if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        self.mutate_pull(mr, mutation, "pullRequestId").await
    }

    /// Submits a review of a pull request's head. `event` is `APPROVE`, `REQUEST_CHANGES` or `COMMENT`.
    pub async fn reviews(&self, mr: &MrRef, event: &str, body: &str) -> Result<()> {
        self.call("POST", format!("{}/reviews", mr.api_path()), json!({ "event": event, "body": body })).await.map(drop)
    }

    /// Dismisses the last review of `reviewer`'s that approved or requested changes.
    pub async fn dismisses_review(&self, mr: &MrRef, reviewer: &Person) -> Result<()> {
        let mut reviews = mr.view().reviews.into_iter();
        let last =
            reviews.rfind(|review| review.text.author == reviewer.username && review.verdict != Verdict::Commented);
        let path = format!("{}/reviews/{}/dismissals", mr.api_path(), last.map_or(0, |review| review.text.id));
        self.call("PUT", path, json!({ "message": "It no longer holds." })).await.map(drop)
    }

    /// Answers a notification by mail, which makes a comment that is `createdViaEmail`.
    pub async fn comments_by_email(&self, issue: &IssueRef, body: &str) -> Result<()> {
        let posted = self.world.change(|world| world.comment(&self.username, issue.target(), body, true));
        posted.map(drop).map_err(|failure| failure.during(format!("{}'s mail", self.username)))
    }

    /// Transfers an issue to another repository.
    pub async fn transfers(&self, issue: &IssueRef, to: &Project) -> Result<IssueRef> {
        let moved = self.world.change(|world| world.transfer_issue(&self.username, issue.target(), to.index));
        moved
            .map(|it| IssueRef::new(to, it.iid))
            .map_err(|failure| failure.during(format!("{}'s transfer", self.username)))
    }

    /// GitHub has no thread that is on no file, so without a line it is on the whole of one.
    pub(super) async fn comment_on_diff(
        &self,
        mr: &MrRef,
        place: Option<(&str, u32)>,
        body: &str,
    ) -> Result<ThreadRef> {
        let view = mr.view();
        let mut comment = match place {
            Some((path, line)) => json!({ "path": path, "line": line, "side": "RIGHT" }),
            None => {
                json!({ "path": view.versions.last().and_then(|it| it.changed_files.first()), "subject_type": "file" })
            }
        };
        (comment["commit_id"], comment["body"]) = (json!(view.sha), body.into());
        let posted = self.call("POST", format!("{}/comments", mr.api_path()), comment).await?;
        Ok(ThreadRef::of_note(mr, &posted["id"]))
    }

    /// A plain comment has no thread, so the answer to one is another.
    pub(super) async fn reply_on_github(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        let path = match thread.view().notes.first().filter(|first| first.threaded) {
            Some(first) => format!("{}/comments/{}/replies", thread.parent_path(), first.id),
            None => format!("{}/comments", thread.parent_path().replace("/pulls/", "/issues/")),
        };
        self.call("POST", path, json!({ "body": body })).await.map(drop)
    }

    pub(super) async fn resolve_on_github(&self, thread: &ThreadRef) -> Result<()> {
        // A thread's id differs from its first comment's only in the prefix.
        let comment = self.call("GET", comment_path(thread), Value::Null).await?;
        let id = comment["node_id"].as_str().unwrap_or_default().replacen("PRRC_", "PRRT_", 1);
        let query = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }";
        self.graphql(query, json!({ "id": id })).await.map(drop)
    }
}
