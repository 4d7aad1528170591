//! The comments and reviews that a task may read. They are listed under GitHub's ids, and judged under Pinard's.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinard_forge::{Comments, Note, TaskResult};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::{
    TaskView,
    fields::{self, pick, with},
};
use crate::timeline::ids::{Kind, NoteId};

/// An item's notes, with the texts of those that the task may read.
pub(super) struct Judged {
    pub notes: Vec<Note>,
    pub texts: BTreeMap<u64, String>,
}

impl Judged {
    /// Those that may be read, each with the text that was judged.
    pub fn comments(&self, listed: Vec<Value>, kind: Kind) -> Vec<Value> {
        let shown = |comment: Value| {
            let text = self.text_of(&comment, kind)?;
            Some(with(pick(comment, fields::COMMENT), "body", text))
        };
        listed.into_iter().filter_map(shown).collect()
    }

    /// Everybody's verdict is shown. A review has no `body` if that is withheld.
    pub fn reviews(&self, listed: Vec<Value>) -> Vec<Value> {
        let shown = |review: Value| {
            let is_blank = review["body"].as_str().is_none_or(|body| body.trim().is_empty());
            let text = self.text_of(&review, Kind::Review).or(is_blank.then_some(""));
            let review = pick(review, fields::REVIEW);
            match text {
                Some(text) => with(review, "body", text),
                None => review,
            }
        };
        listed.into_iter().filter(|review| review["state"] != "PENDING").map(shown).collect()
    }

    /// A note's id has only the end of GitHub's, and a comment on a line may be published long after it was made. So
    /// the author must be the same too, and the nearest in time is taken.
    fn text_of(&self, comment: &Value, kind: Kind) -> Option<&str> {
        let (id, author, time) = (comment["id"].as_u64()?, comment["user"]["id"].as_u64()?, time_of(comment)?);
        let fits = |note: &&Note| note.author.id == author && NoteId::new(note.created_at, kind, id).0 == note.id;
        let note = self.notes.iter().filter(fits).min_by_key(|note| note.created_at.duration_since(time).abs())?;
        self.texts.get(&note.id).map(String::as_str)
    }
}

fn time_of(comment: &Value) -> Option<Timestamp> {
    comment["submitted_at"].as_str().or(comment["created_at"].as_str())?.parse().ok()
}

impl TaskView<'_> {
    pub(super) async fn comments(&self, on: ItemRef) -> TaskResult<Vec<Value>> {
        let listed = self.repo.list(&format!("issues/{}/comments", on.number())).await?;
        Ok(self.judge(on, &listed).await?.comments(listed, Kind::Comment))
    }

    pub(super) async fn line_comments(&self, mr: u64) -> TaskResult<Vec<Value>> {
        let listed = self.repo.list(&format!("pulls/{mr}/comments")).await?;
        Ok(self.judge(ItemRef::Mr(mr), &listed).await?.comments(listed, Kind::OnALine))
    }

    pub(super) async fn reviews(&self, mr: u64) -> TaskResult<Vec<Value>> {
        let listed = self.repo.list(&format!("pulls/{mr}/reviews")).await?;
        Ok(self.judge(ItemRef::Mr(mr), &listed).await?.reviews(listed))
    }

    /// The notes are read after the list, so that they have all of it.
    async fn judge(&self, on: ItemRef, listed: &[Value]) -> TaskResult<Judged> {
        let notes = if listed.is_empty() { vec![] } else { self.repo.notes(on).await? };
        Ok(Judged { texts: self.task.readable(notes.clone()).await?, notes })
    }

    /// The comment that has just been posted as that note. If it cannot be read it comes without an id, since a
    /// failure would have the task post it again.
    pub(super) async fn posted(&self, on: ItemRef, note: Option<u64>, body: String) -> Value {
        let note = NoteId(note.unwrap_or_default());
        let (kind, list) = if note.is(Kind::OnALine) { (Kind::OnALine, "pulls") } else { (Kind::Comment, "issues") };
        let listed = self.repo.list::<Value>(&format!("{list}/{}/comments", on.number())).await.unwrap_or_default();
        let distance = |it: &Value| NoteId::new(time_of(it)?, kind, it["id"].as_u64()?).distance(note);
        let found = listed.into_iter().find(|it| it["user"]["id"] == self.repo.me.id && distance(it).is_some());
        with(found.map_or_else(|| json!({"user": self.bot()}), |it| pick(it, fields::COMMENT)), "body", body)
    }
}
