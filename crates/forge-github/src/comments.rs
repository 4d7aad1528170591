//! The three kinds of comment: under an item, on a line, and the summary of a review.

use async_trait::async_trait;
use pinard_forge::{Comments, DiffLine, Discussion, Error, ErrorKind, Note, Result, SafeText, UploadLink};
use pinard_types::{ItemRef, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    repo::RepoClient,
    timeline::ids::{Kind, NoteId},
    wire,
};

#[async_trait]
impl Comments for RepoClient {
    async fn notes(&self, on: ItemRef) -> Result<Vec<Note>> {
        Ok(self.history(on).await?.notes())
    }

    async fn discussions(&self, on: ItemRef) -> Result<Vec<Discussion>> {
        Ok(self.history(on).await?.discussions)
    }

    async fn discussion(&self, mr: u64, id: &str) -> Result<Option<Discussion>> {
        Ok(self.discussions(ItemRef::Mr(mr)).await?.into_iter().find(|thread| thread.id == id))
    }

    /// Each comment comes with its editor.
    async fn find_edits(&self, _: Vec<&mut Note>) -> Result<()> {
        Ok(())
    }

    async fn comment(&self, on: ItemRef, body: &SafeText) -> Result<u64> {
        self.post(Kind::Comment, &format!("issues/{}/comments", on.number()), json!({"body": body})).await
    }

    async fn edit_comment(&self, on: ItemRef, note: u64, body: &SafeText) -> Result<()> {
        let note = NoteId(note);
        let (kind, list) = if note.is(Kind::OnALine) { (Kind::OnALine, "pulls") } else { (Kind::Comment, "issues") };
        let comments: Vec<wire::Comment> = self.list(&format!("{list}/{}/comments", on.number())).await?;
        let distance = |it: &wire::Comment| Some((NoteId::new(it.created_at, kind, it.id).distance(note)?, it.id));
        let gone = || Error::new(ErrorKind::NotFound, format!("the comment on {on} has been deleted"));
        let (_, id) = comments.iter().filter_map(distance).min().ok_or_else(gone)?;
        self.write::<Value>(Method::PATCH, &format!("{list}/comments/{id}"), json!({"body": body})).await.map(drop)
    }

    /// A thread's id is that of its first comment, which is the only one that takes replies.
    async fn reply(&self, on: ItemRef, thread: &Discussion, body: &SafeText) -> Result<u64> {
        if thread.is_plain {
            return self.comment(on, body).await;
        }
        let route = format!("pulls/{}/comments/{}/replies", on.number(), thread.id);
        self.post(Kind::OnALine, &route, json!({"body": body})).await
    }

    async fn comment_on_line(&self, mr: u64, line: &DiffLine, body: &SafeText) -> Result<u64> {
        let comment =
            json!({"body": body, "commit_id": line.head, "path": line.paths[1], "line": line.new, "side": "RIGHT"});
        self.post(Kind::OnALine, &format!("pulls/{mr}/comments"), comment).await
    }

    /// Only a review takes the request for one away.
    async fn end_review(&self, mr: u64, head: &Sha, body: &SafeText) -> Result<()> {
        let review = json!({"event": "COMMENT", "commit_id": head, "body": body});
        match self.write::<Value>(Method::POST, &format!("pulls/{mr}/reviews"), review).await {
            // The commit may have been pushed away.
            Err(error) if error.status == Some(422) => self.comment(ItemRef::Mr(mr), body).await.map(drop),
            posted => posted.map(drop),
        }
    }

    /// An attachment's address names no repository, so the bot's token could fetch one that the readers may not see.
    async fn upload(&self, _: &UploadLink, _: usize) -> Result<Option<Vec<u8>>> {
        Err(Error::new(ErrorKind::Unsupported, "GitHub's API does not give attached files"))
    }
}

impl RepoClient {
    async fn post(&self, kind: Kind, route: &str, body: Value) -> Result<u64> {
        let comment: wire::Comment = self.write(Method::POST, route, body).await?;
        Ok(NoteId::new(comment.created_at, kind, comment.id).0)
    }
}
