//! Threads, approvals and merges.

use serde_json::{Value, json};

use super::{Person, github};
use crate::Result;
use crate::handles::{Discussable, MrRef, ThreadRef};

impl Person {
    /// Starts a thread that must be resolved, on no particular line.
    pub async fn starts_thread(&self, mr: &MrRef, body: &str) -> Result<ThreadRef> {
        if self.is_on_github() {
            return self.comment_on_diff(mr, None, body).await;
        }
        self.discuss(mr, json!({ "body": body })).await
    }

    /// Starts a thread on a line of a changed file, as it is at the merge request's head.
    pub async fn comments_on_line(&self, mr: &MrRef, file: &str, line: u32, body: &str) -> Result<ThreadRef> {
        if self.is_on_github() {
            return self.comment_on_diff(mr, Some((file, line)), body).await;
        }
        let version = mr.view().versions.pop();
        let position = version.map(|version| {
            json!({
                "base_sha": version.base_sha, "start_sha": version.start_sha, "head_sha": version.head_sha,
                "position_type": "text", "old_path": file, "new_path": file, "new_line": line,
            })
        });
        self.discuss(mr, json!({ "body": body, "position": position.unwrap_or_else(|| json!({})) })).await
    }

    async fn discuss(&self, mr: &MrRef, body: Value) -> Result<ThreadRef> {
        let thread = self.call("POST", format!("{}/discussions", mr.api_path()), body).await?;
        Ok(ThreadRef::new(mr, thread["id"].as_str().unwrap_or_default().into()))
    }

    /// Replies in a thread.
    pub async fn replies_to(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        if self.is_on_github() {
            return self.reply_on_github(thread, body).await;
        }
        self.call("POST", format!("{}/notes", thread.api_path()), json!({ "body": body })).await.map(drop)
    }

    /// Rewrites the first note of a thread. A Maintainer may rewrite anyone's, and on GitHub so may any writer.
    pub async fn edits_comment(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        let (method, path) = if self.is_on_github() {
            ("PATCH", github::comment_path(thread))
        } else {
            ("PUT", thread.first_note_path())
        };
        self.call(method, path, json!({ "body": body })).await.map(drop)
    }

    /// Puts an emoji on the first note of a thread.
    pub async fn reacts_to(&self, thread: &ThreadRef) -> Result<()> {
        let (path, body) = match self.is_on_github() {
            true => (github::comment_path(thread) + "/reactions", json!({ "content": "+1" })),
            false => (thread.first_note_path() + "/award_emoji", json!({ "name": "thumbsup" })),
        };
        self.call("POST", path, body).await.map(drop)
    }

    /// Resolves a thread.
    pub async fn resolves(&self, thread: &ThreadRef) -> Result<()> {
        if self.is_on_github() {
            return self.resolve_on_github(thread).await;
        }
        self.call("PUT", thread.api_path(), json!({ "resolved": true })).await.map(drop)
    }

    /// Approves a merge request.
    pub async fn approves(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.reviews(mr, "APPROVE", "").await;
        }
        self.call("POST", format!("{}/approve", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Takes an approval back.
    pub async fn unapproves(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.dismisses_review(mr, self).await;
        }
        self.call("POST", format!("{}/unapprove", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Ends a review with "request changes". GitHub wants words with that.
    pub async fn requests_changes(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.reviews(mr, "REQUEST_CHANGES", "This needs more work.").await;
        }
        self.comments_on(mr, "/submit_review requested_changes").await.map(drop)
    }

    /// Merges a merge request, squashing it if it is set to.
    pub async fn merges(&self, mr: &MrRef) -> Result<()> {
        let seen = self.call("GET", mr.api_path(), Value::Null).await?;
        let body = match self.is_on_github() {
            true => json!({ "sha": seen["head"]["sha"] }),
            false => json!({ "sha": seen["sha"], "squash": seen["squash_on_merge"] }),
        };
        self.call("PUT", format!("{}/merge", mr.api_path()), body).await.map(drop)
    }
}
