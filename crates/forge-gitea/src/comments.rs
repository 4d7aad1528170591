//! Comments, the conversations on a diff, and attachments.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use pinard_forge::{
    Comments, DiffLine, Discussion, Error, ErrorKind, Line, Note, Position, Result, SafeText, UploadLink, optional,
};
use pinard_forge_http::encode;
use pinard_types::{ItemRef, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{client::RepoClient, records, threads, wire};

/// Gitea leaves entries out after it has paged, and counts only those that are left.
const MOST_EMPTY_PAGES: u32 = 3;

#[async_trait]
impl Comments for RepoClient {
    async fn notes(&self, on: ItemRef) -> Result<Vec<Note>> {
        let mut notes: Vec<_> = self.discussions(on).await?.into_iter().flat_map(|thread| thread.notes).collect();
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }

    async fn discussions(&self, on: ItemRef) -> Result<Vec<Discussion>> {
        let (repository, number) = (self.repository().await?, on.number());
        // A review that is submitted in between then has its comments, and its summary follows at the next reading.
        let entries = self.timeline_with_attachments(number).await?;
        let mut reviews = if let ItemRef::Mr(_) = on { self.all_reviews(number).await? } else { vec![] };
        reviews.retain(|review| !is_pending(review));
        let notes = entries.into_iter().filter_map(|entry| records::note(entry, &reviews, repository.created_at));
        let plain: Vec<_> = notes.map(|note| (true, vec![note])).collect();
        let inline = self.conversations(number, reviews).await?.into_iter().map(|notes| (false, notes));
        let discussion = |(is_plain, notes): (bool, Vec<Note>)| {
            let id = notes.first().map_or(0, |note| note.id);
            let route = if is_plain {
                format!("issues/{number}/comments")
            } else {
                format!("pulls/{number}/comments/{id}/replies")
            };
            let reply_command = format!("aoc api -X POST repos/{}/{route} -f body='<reply>'", repository.full_name);
            Discussion { id: id.to_string(), is_plain, notes, reply_command }
        };
        let mut discussions: Vec<_> = plain.into_iter().chain(inline).map(discussion).collect();
        discussions.sort_by_key(|thread| thread.notes.first().map(|note| note.id));
        Ok(discussions)
    }

    async fn discussion(&self, mr: u64, id: &str) -> Result<Option<Discussion>> {
        Ok(self.discussions(ItemRef::Mr(mr)).await?.into_iter().find(|thread| thread.id == id))
    }

    /// Gitea's API names no editor.
    async fn find_edits(&self, _: Vec<&mut Note>) -> Result<()> {
        Ok(())
    }

    async fn comment(&self, on: ItemRef, body: &SafeText) -> Result<u64> {
        let route = format!("issues/{}/comments", on.number());
        Ok(self.write::<wire::TimelineEntry>(Method::POST, &route, json!({"body": as_posted(on, body)})).await?.id)
    }

    async fn edit_comment(&self, on: ItemRef, note: u64, body: &SafeText) -> Result<()> {
        self.write::<Value>(Method::PATCH, &format!("issues/comments/{note}"), json!({"body": as_posted(on, body)}))
            .await
            .map(drop)
    }

    async fn reply(&self, on: ItemRef, thread: &Discussion, body: &SafeText) -> Result<u64> {
        match thread.notes.first().and_then(|it| it.position.as_ref()) {
            Some(Position { paths: [_, path], head, range: Some([_, line]), .. }) => {
                self.review_line(on.number(), head, (path, *line), body).await
            }
            _ => self.comment(on, body).await,
        }
    }

    async fn comment_on_line(&self, mr: u64, line: &DiffLine, body: &SafeText) -> Result<u64> {
        self.review_line(mr, &line.head, (&line.paths[1], Line::New(line.new)), body).await
    }

    /// Only a review takes the request for one away, which can hold up the merge.
    async fn end_review(&self, mr: u64, head: &Sha, body: &SafeText) -> Result<()> {
        let body = as_posted(ItemRef::Mr(mr), body);
        self.submit_review(mr, json!({"event": "COMMENT", "commit_id": head, "body": body})).await.map(drop)
    }

    /// Below the repository's address, Gitea gives only that repository's files.
    async fn upload(&self, link: &UploadLink, limit: usize) -> Result<Option<Vec<u8>>> {
        let (http, route) = (
            &self.client.http,
            &format!("/{}/attachments/{}", self.repository().await?.full_name, encode(&link.secret)),
        );
        let read =
            || async { http.bytes(http.file(route, http.send(Method::GET, route, None).await?).await?, limit).await };
        optional(http.retrying(read).await)?
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "this repository has no such file"))
    }
}

impl RepoClient {
    /// The whole timeline of an issue or a pull request, by id.
    pub async fn timeline_entries(&self, number: u64) -> Result<Vec<wire::TimelineEntry>> {
        let read = |query: String| async move {
            let entries: Option<Vec<wire::TimelineEntry>> =
                self.get(&format!("issues/{number}/timeline?{query}")).await?;
            Ok::<_, Error>(entries.unwrap_or_default())
        };
        let (mut entries, is_whole) = (read("limit=1".into()).await?, &self.client.shared.gives_whole_timelines);
        if !(is_whole.fetch_or(entries.len() > 1, Ordering::Relaxed) || entries.len() > 1) {
            let (size, mut page, mut empty) = (self.client.page_size().await?, 1, 0);
            while empty < MOST_EMPTY_PAGES {
                let more = read(format!("limit={size}&page={page}")).await?;
                (page, empty) = (page + 1, if more.is_empty() { empty + 1 } else { 0 });
                entries.extend(more);
            }
        }
        entries.sort_by_key(|entry| entry.id);
        entries.dedup_by_key(|entry| entry.id);
        Ok(entries)
    }

    /// The same, with each comment's text naming the files that are attached to it.
    pub async fn timeline_with_attachments(&self, number: u64) -> Result<Vec<wire::TimelineEntry>> {
        let mut entries = self.timeline_entries(number).await?;
        let is_a_persons_comment = |entry: &wire::TimelineEntry| {
            entry.kind.as_deref() == Some("comment") && !entry.user.as_ref().is_some_and(|user| self.me.is(&user.login))
        };
        if entries.iter().any(is_a_persons_comment) {
            let comments: Option<Vec<wire::TimelineEntry>> = self.get(&format!("issues/{number}/comments")).await?;
            for comment in comments.iter().flatten() {
                if let Ok(at) = entries.binary_search_by_key(&comment.id, |entry| entry.id) {
                    entries[at].body = records::with_attachments(&entries[at].body, &comment.assets);
                }
            }
        }
        Ok(entries)
    }

    /// With this account's own pending one, and everybody's if it is an administrator of the whole Gitea.
    pub async fn all_reviews(&self, mr: u64) -> Result<Vec<wire::Review>> {
        self.list(&format!("pulls/{mr}/reviews")).await
    }

    /// Posts a review of one comment, and gives the comment's id.
    async fn review_line(&self, mr: u64, head: &Sha, (path, line): (&str, Line), body: &SafeText) -> Result<u64> {
        let side = if let Line::New(_) = line { "new_position" } else { "old_position" };
        let comment = json!({"path": path, side: line.number(), "body": as_posted(ItemRef::Mr(mr), body)});
        let review =
            self.submit_review(mr, json!({"event": "COMMENT", "commit_id": head, "comments": [comment]})).await?;
        Ok(self.review_comments(mr, review.id).await?.last().map_or(0, |comment| comment.id))
    }

    async fn submit_review(&self, mr: u64, review: Value) -> Result<wire::Review> {
        // A request that was broken off leaves its comment in a pending review, which this one would submit too.
        let mut unsent = self.all_reviews(mr).await?;
        unsent.retain(|review| is_pending(review) && review.user.as_ref().is_some_and(|user| self.me.is(&user.login)));
        for review in unsent {
            self.write::<Value>(Method::DELETE, &format!("pulls/{mr}/reviews/{}", review.id), json!({})).await?;
        }
        self.write(Method::POST, &format!("pulls/{mr}/reviews"), review).await
    }

    async fn review_comments(&self, mr: u64, review: u64) -> Result<Vec<wire::ReviewComment>> {
        Ok(optional(self.get(&format!("pulls/{mr}/reviews/{review}/comments")).await)?.unwrap_or_default())
    }

    async fn conversations(&self, mr: u64, mut reviews: Vec<wire::Review>) -> Result<Vec<Vec<Note>>> {
        reviews.retain(|review| review.comments_count > 0);
        if reviews.is_empty() {
            return Ok(vec![]);
        }
        let mut read = vec![];
        for review in reviews {
            let comments = self.review_comments(mr, review.id).await?;
            read.push((review, comments));
        }
        let base = self.get::<wire::PullRequest>(&format!("pulls/{mr}")).await?.merge_base.into();
        Ok(threads::group(read, &self.me, &base, self.repository().await?.created_at))
    }
}

/// At a merge, Gitea closes and reopens the issues that the pull request's comments tell it to.
fn as_posted(on: ItemRef, body: &SafeText) -> SafeText {
    if let ItemRef::Mr(_) = on { body.without_closings() } else { body.clone() }
}

fn is_pending(review: &wire::Review) -> bool {
    review.state == "PENDING"
}
