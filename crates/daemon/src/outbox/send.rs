//! Sending one entry. Where the forge may have seen it already, its result is looked for first.

use std::sync::Arc;

use pinard_forge::{ErrorKind, IssueUpdate, Marker, MergeRequest, MrDraft, MrState, Note, Repo, SafeText};
use pinard_policy::{IssueChange, MrUpdate, NewMr, Write, description, digest};
use pinard_runner::{Context, Error, Result, Session};
use pinard_store::{OutboxEntry, Receipt};
use pinard_types::{BranchName, ItemRef};

use super::{assign, draft};

struct Sending<'a> {
    context: &'a Context,
    session: &'a Session,
    api: Arc<dyn Repo>,
    entry: &'a OutboxEntry,
    marker: Marker,
}

pub(super) async fn send(context: &Context, entry: &OutboxEntry) -> Result<Receipt> {
    let repository = context.repository(&entry.vigne)?;
    let sending = Sending {
        context,
        session: &repository.session,
        api: repository.api().await?,
        entry,
        marker: Marker::new(&digest(&entry.key)),
    };
    match &entry.write {
        Write::Note { on, body } => sending.note(*on, body).await,
        Write::Reply { mr, discussion, body } => sending.reply(*mr, discussion, body).await,
        Write::UpdateIssue { iid, change } => sending.update_issue(*iid, change).await,
        Write::Assign { iid, text, as_owner } => assign::assign(context, entry, *iid, text, *as_owner).await,
        Write::CreateIssue { title, description, labels } => sending.create_issue(title, description, labels).await,
        Write::OpenMr(mr) => sending.open_mr(mr).await.map(|mr| Receipt { id: Some(mr.iid), url: mr.web_url }),
        Write::UpdateMr(update) => sending.update_mr(update).await,
        Write::Warn { mr, warning } => sending.warn(*mr, warning).await,
        Write::CloseMr { branch } => sending.close_mr(branch, &repository.default_branch().await?).await,
        Write::RetryJobs { pipeline, jobs } => {
            Ok(sending.api.retry_jobs(*pipeline, jobs, entry.tried_at.is_some()).await.map(|()| made(*pipeline))?)
        }
        Write::CloseDuplicate { mr } => Ok(sending.api.close_mr(*mr).await.map(|()| made(*mr))?),
        Write::LeaveTrain { mr } => Ok(sending.api.leave_train(*mr).await.map(|()| made(*mr))?),
        Write::RunPipeline { mr } => Ok(sending.api.run_pipeline(*mr).await.map(made)?),
    }
}

fn made(id: u64) -> Receipt {
    Receipt { id: Some(id), url: String::new() }
}

impl Sending<'_> {
    /// The text with this entry's marker. It may mention the owner, the bot and `others`.
    fn safe(&self, text: &str, others: &[&str]) -> SafeText {
        let usual = self.session.account.owner.iter().chain([&self.session.bot.username]).map(String::as_str);
        SafeText::body(
            self.session.forge.dialect(),
            text,
            &usual.chain(others.iter().copied()).collect::<Vec<_>>(),
            Some(&self.marker),
        )
    }

    fn is_this_entry(&self, note: &Note) -> bool {
        note.author.id == self.session.bot.id && self.marker.is_in(&note.body)
    }

    async fn note(&self, on: ItemRef, body: &str) -> Result<Receipt> {
        let body = self.safe(body, &[]);
        if let Some(id) = self.entry.receipt.as_ref().and_then(|receipt| receipt.id) {
            match self.api.edit_comment(on, id, &body).await {
                Err(error) if error.kind == ErrorKind::NotFound => {}
                edited => return Ok(edited.map(|()| made(id))?),
            }
        }
        let notes = if self.entry.tried_at.is_some() { self.api.notes(on).await? } else { vec![] };
        Ok(made(match notes.iter().find(|note| self.is_this_entry(note)) {
            Some(note) if note.body == body.as_str() => note.id,
            Some(note) => self.api.edit_comment(on, note.id, &body).await.map(|()| note.id)?,
            None => self.api.comment(on, &body).await?,
        }))
    }

    async fn reply(&self, mr: u64, discussion: &str, body: &str) -> Result<Receipt> {
        let draft = draft::of(self.context, self.entry, discussion)?.map(|key| Marker::new(&digest(&key)));
        // The list has a page for every hundred threads. It is needed to find an earlier answer to a plain comment.
        let is_first = self.entry.tried_at.is_none() && draft.is_none();
        let thread = if is_first { self.api.discussion(mr, discussion).await? } else { None };
        let discussions = match thread {
            Some(thread) => vec![thread],
            None => self.api.discussions(ItemRef::Mr(mr)).await?,
        };
        if let Some(note) = discussions.iter().flat_map(|thread| &thread.notes).find(|note| self.is_this_entry(note)) {
            return Ok(made(note.id));
        }
        let Some(thread) = discussions.iter().find(|thread| thread.id == discussion) else {
            tracing::warn!("{}!{mr} has no thread {discussion}, so a reply is dropped", self.entry.vigne);
            return Ok(Receipt::default());
        };
        let people: Vec<_> = thread.notes.iter().map(|note| note.author.username.as_str()).collect();
        let body = match people.first().filter(|_| thread.is_plain) {
            Some(author) => self.safe(&format!("@{author}\n\n{body}"), &people),
            None => self.safe(body, &people),
        };
        let is_draft = |note: &&Note| {
            note.author.id == self.session.bot.id && draft.as_ref().is_some_and(|it| it.is_in(&note.body))
        };
        let note = match discussions.iter().flat_map(|thread| &thread.notes).find(is_draft) {
            Some(draft) => self.api.edit_comment(ItemRef::Mr(mr), draft.id, &body).await.map(|()| draft.id)?,
            // A reply would turn a plain comment into an unresolved thread, which blocks the merge.
            None if thread.is_plain => self.api.comment(ItemRef::Mr(mr), &body).await?,
            None => self.api.reply(mr, thread, &body).await?,
        };
        Ok(made(note))
    }

    async fn update_issue(&self, iid: u64, change: &IssueChange) -> Result<Receipt> {
        let assignees = match change.assignee.as_deref() {
            Some("") => Some(vec![]),
            Some(name) => {
                let user = self.session.forge.user_named(name).await?;
                Some(vec![user.ok_or_else(|| {
                    Error::invalid(format!("{} has no user {name}", self.session.account.provider.name()))
                })?])
            }
            None if change.unassign_bot => {
                let assignees = self.api.issue(iid).await?.into_iter().flat_map(|issue| issue.assignees);
                Some(assignees.filter(|user| user.id != self.session.bot.id).collect())
            }
            None => None,
        };
        let IssueChange { add_labels, remove_labels, state, .. } = change;
        let issue =
            self.api.update_issue(iid, IssueUpdate { add_labels, remove_labels, state: *state, assignees }).await?;
        Ok(Receipt { id: Some(iid), url: issue.web_url })
    }

    async fn create_issue(&self, title: &str, description: &str, labels: &[String]) -> Result<Receipt> {
        let earlier = if self.entry.tried_at.is_some() {
            self.api
                .own_issues()
                .await?
                .into_iter()
                .find(|it| it.author.id == self.session.bot.id && self.marker.is_in(&it.description))
        } else {
            None
        };
        let issue = match earlier {
            Some(issue) => issue,
            None => self.api.create_issue(&SafeText::title(title), &self.safe(description, &[]), labels).await?,
        };
        Ok(Receipt { id: Some(issue.iid), url: issue.web_url })
    }

    /// Of a merge request that exists, only the warning at the top is brought up to date.
    async fn open_mr(&self, mr: &NewMr) -> Result<MergeRequest> {
        // In any state: it may have been merged or closed since the reply was lost.
        if let Some(existing) = self.api.mr_from(&mr.source, &mr.target).await? {
            return Ok(existing);
        }
        let reviewer = match &mr.reviewer {
            Some(name) => self.session.forge.user_named(name).await.or_else(unless_transient)?,
            None => None,
        };
        let draft = MrDraft {
            source: &mr.source,
            target: &mr.target,
            title: SafeText::title(&mr.title),
            description: self.safe(&mr.description, &[]),
            reviewer,
            labels: &mr.labels,
            squash: mr.squash,
            remove_source_branch: mr.remove_source_branch,
        };
        match self.api.open_mr(draft).await {
            // An earlier request was still under way when we looked.
            Err(error) if error.kind == ErrorKind::Conflict => {
                Ok(self.api.mr_from(&mr.source, &mr.target).await?.ok_or(error)?)
            }
            opened => Ok(opened?),
        }
    }

    async fn update_mr(&self, MrUpdate { mr, title, description: words, replaces }: &MrUpdate) -> Result<Receipt> {
        let (current, marks) = (self.api.mr_text(*mr).await?, self.session.forge.dialect().draft_marks());
        let title = title.as_ref().map(|it| SafeText::title(&description::keeping_draft(it, &current.title, marks)));
        let words = words.as_ref().map(|it| self.safe(&description::keeping_warning(it, &current.description), &[]));
        let is_done = title.as_ref().is_none_or(|it| it.as_str() == current.title)
            && (words.is_none() || self.marker.is_in(&current.description));
        if !is_done && description::version(&current, marks) != *replaces {
            return Err(Error::refused(format!(
                "someone has edited !{mr} since you read it; read it again with read_discussion, and keep their edit"
            )));
        }
        if !is_done {
            self.api.reword_mr(*mr, title, words).await?;
        }
        Ok(made(*mr))
    }

    async fn warn(&self, mr: u64, warning: &str) -> Result<Receipt> {
        if let Some(text) = description::with_warning(&self.api.mr_text(mr).await?.description, warning) {
            self.api.reword_mr(mr, None, Some(SafeText::body(self.session.forge.dialect(), &text, &[], None))).await?;
        }
        Ok(made(mr))
    }

    async fn close_mr(&self, branch: &BranchName, usual_target: &BranchName) -> Result<Receipt> {
        let Some(MergeRequest { iid, .. }) = self.api.mr_from(branch, usual_target).await? else {
            return Ok(Receipt::default());
        };
        if self.api.mr(iid).await?.is_some_and(|mr| mr.state == MrState::Open) {
            self.api.close_mr(iid).await?;
        }
        Ok(made(iid))
    }
}

/// For a look-up that is not worth failing the write for.
fn unless_transient<T>(error: pinard_forge::Error) -> pinard_forge::Result<Option<T>> {
    if error.is_transient() { Err(error) } else { Ok(None) }
}
