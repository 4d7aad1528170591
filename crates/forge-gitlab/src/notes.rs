//! Comments and threads, on issues and merge requests alike.

use std::fmt;

use pinard_types::gitlab::{Discussion, Note};
use reqwest::Method;
use serde_json::json;

use crate::{ProjectClient, Result, SafeText, client::encode, error::optional};

/// The conversation under an issue or a merge request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thread {
    Issue(u64),
    Mr(u64),
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Issue(iid) => write!(f, "issues/{iid}"),
            Self::Mr(iid) => write!(f, "merge_requests/{iid}"),
        }
    }
}

impl ProjectClient {
    /// Every note, by id: times can be backdated.
    pub async fn notes(&self, on: Thread) -> Result<Vec<Note>> {
        let mut notes: Vec<Note> = self.client.list(&self.route(format!("{on}/notes?sort=asc"))).await?;
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }

    /// Every note of a merge request, by thread.
    pub async fn discussions(&self, mr: u64) -> Result<Vec<Discussion>> {
        self.client.list(&self.route(format!("merge_requests/{mr}/discussions"))).await
    }

    /// Every note of an issue, by thread.
    pub async fn issue_discussions(&self, iid: u64) -> Result<Vec<Discussion>> {
        self.client.list(&self.route(format!("issues/{iid}/discussions"))).await
    }

    /// One thread of a merge request.
    pub async fn discussion(&self, mr: u64, id: &str) -> Result<Option<Discussion>> {
        optional(self.client.get(&self.route(format!("merge_requests/{mr}/discussions/{}", encode(id)))).await)
    }

    /// Posts a plain comment.
    pub async fn comment(&self, on: Thread, body: &SafeText) -> Result<Note> {
        self.client.write(Method::POST, &self.route(format!("{on}/notes")), json!({"body": body})).await
    }

    /// Replaces a comment's text.
    pub async fn edit_comment(&self, on: Thread, note: u64, body: &SafeText) -> Result<Note> {
        self.client.write(Method::PUT, &self.route(format!("{on}/notes/{note}")), json!({"body": body})).await
    }

    /// Answers in a thread of a merge request.
    pub async fn reply(&self, mr: u64, discussion: &str, body: &SafeText) -> Result<Note> {
        let route = self.route(format!("merge_requests/{mr}/discussions/{}/notes", encode(discussion)));
        self.client.write(Method::POST, &route, json!({"body": body})).await
    }
}
