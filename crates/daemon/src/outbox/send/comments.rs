//! Sending comments of every kind. Each has a marker, by which it is found if its reply was lost.

use pinard_forge::{DiffLine, ErrorKind, Marker, Note, SafeText};
use pinard_policy::{Write, digest};
use pinard_runner::{Error, Result, recovery};
use pinard_store::Receipt;
use pinard_types::{ItemRef, Sha};

use super::{Sending, made};
use crate::outbox::draft;

impl Sending<'_> {
    fn is_this_entry(&self, note: &Note) -> bool {
        note.author.id == self.session.bot.id && self.marker.is_in(&note.body)
    }

    pub(super) async fn note(&self, on: ItemRef, body: &str) -> Result<Receipt> {
        let body = self.safe(body, &[]);
        if let Some(id) = self.entry.receipt.as_ref().and_then(|receipt| receipt.id) {
            match self.edit(on, id, &body).await {
                Err(Error::Forge(error)) if error.kind == ErrorKind::NotFound => {}
                edited => return edited.map(|()| made(id)),
            }
        }
        Ok(made(match self.sent_before(on).await? {
            Some(note) if note.body == body.as_str() => note.id,
            Some(note) => self.edit(on, note.id, &body).await.map(|()| note.id)?,
            None => self.api.comment(on, &body).await?,
        }))
    }

    /// Leaves a status note that a lost state has written, since it may be all that shows how far that state has come.
    async fn edit(&self, on: ItemRef, id: u64, body: &SafeText) -> Result<()> {
        if let (true, ItemRef::Issue(iid)) = (self.may_be_sent && self.entry.key.ends_with("/status"), on)
            && recovery::has_outdated_writes(self.context, &*self.context.repository(&self.entry.vigne)?, iid, None)
                .await?
        {
            return Ok(());
        }
        Ok(self.api.edit_comment(on, id, body).await?)
    }

    /// None if there is no such thread.
    pub(super) async fn reply(&self, on: ItemRef, discussion: &str, body: &str) -> Result<Option<Receipt>> {
        let draft = draft::of(self.context, self.entry, discussion)?.map(|key| Marker::new(&digest(&key)));
        // The list has a page for every hundred threads. It is needed to find an earlier answer to a plain comment.
        let is_first = !self.may_be_sent && draft.is_none();
        let thread = match on {
            ItemRef::Mr(mr) if is_first => self.api.discussion(mr, discussion).await?,
            _ => None,
        };
        let discussions = match thread {
            Some(thread) => vec![thread],
            None => self.api.discussions(on).await?,
        };
        if let Some(note) = discussions.iter().flat_map(|thread| &thread.notes).find(|note| self.is_this_entry(note)) {
            return Ok(Some(made(note.id)));
        }
        let Some(thread) = discussions.iter().find(|thread| thread.id == discussion) else {
            tracing::warn!("{}{on} has no thread {discussion} to reply in", self.entry.vigne);
            return Ok(None);
        };
        let people: Vec<_> = thread.notes.iter().map(|note| note.author.username.as_str()).collect();
        let body = match people.first().filter(|_| thread.is_plain) {
            // Markup such as a fence has to begin its line.
            Some(author)
                if matches!(self.entry.write, Write::Respond { .. }) && body.starts_with(char::is_alphabetic) =>
            {
                self.safe(&format!("@{author} {body}"), &people)
            }
            Some(author) => self.safe(&format!("@{author}\n\n{body}"), &people),
            None => self.safe(body, &people),
        };
        let is_draft = |note: &&Note| {
            note.author.id == self.session.bot.id && draft.as_ref().is_some_and(|it| it.is_in(&note.body))
        };
        let note = match discussions.iter().flat_map(|thread| &thread.notes).find(is_draft) {
            Some(draft) => self.api.edit_comment(on, draft.id, &body).await.map(|()| draft.id)?,
            // A reply would turn a plain comment into an unresolved thread, which blocks the merge.
            None if thread.is_plain => self.api.comment(on, &body).await?,
            None => self.api.reply(on, thread, &body).await?,
        };
        Ok(Some(made(note)))
    }

    pub(super) async fn respond(&self, on: ItemRef, discussion: Option<&str>, body: &str) -> Result<Receipt> {
        let in_the_thread = match discussion {
            Some(discussion) => self.reply(on, discussion, body).await?,
            None => None,
        };
        match in_the_thread {
            Some(receipt) => Ok(receipt),
            None => self.note(on, body).await,
        }
    }

    pub(super) async fn finding(&self, mr: u64, line: &DiffLine, body: &str) -> Result<Receipt> {
        Ok(made(match self.sent_before(ItemRef::Mr(mr)).await? {
            Some(note) => note.id,
            None => self.api.comment_on_line(mr, line, &self.safe(body, &[])).await?,
        }))
    }

    pub(super) async fn end_review(&self, mr: u64, head: &Sha, body: &str) -> Result<Receipt> {
        if self.sent_before(ItemRef::Mr(mr)).await?.is_none() {
            self.api.end_review(mr, head, &self.safe(body, &[])).await?;
        }
        Ok(made(mr))
    }

    async fn sent_before(&self, on: ItemRef) -> Result<Option<Note>> {
        let notes = if self.may_be_sent { self.api.notes(on).await? } else { vec![] };
        Ok(notes.into_iter().find(|note| self.is_this_entry(note)))
    }
}
