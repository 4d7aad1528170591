//! Sending one letter. Where GitLab may have seen it already, its result is looked for first.

use pinard_forge_gitlab::{IssueUpdate, Marker, MrDraft, ProjectClient, SafeText, Thread};
use pinard_policy::{IssueChange, MrUpdate, NewMr, Noteable, Write, description, digest};
use pinard_store::{Letter, Receipt};
use pinard_types::gitlab::{MergeRequest, Note};

use super::{assign::assign, draft};
use crate::{
    error::{Error, Result},
    estate::Estate,
};

struct Sending<'a> {
    estate: &'a Estate,
    api: ProjectClient,
    letter: &'a Letter,
    marker: Marker,
}

pub(super) async fn send(estate: &Estate, letter: &Letter) -> Result<Receipt> {
    let api = estate.site(&letter.vigne)?.api().await?;
    let sending = Sending { estate, api, letter, marker: Marker::new(&digest(&letter.key)) };
    match &letter.write {
        Write::Note { on, body } => sending.note(*on, body).await,
        Write::Reply { mr, discussion, body } => sending.reply(*mr, discussion, body).await,
        Write::UpdateIssue { iid, change } => sending.update_issue(*iid, change).await,
        Write::Assign { iid, text, as_owner } => assign(estate, letter, *iid, text, *as_owner).await,
        Write::CreateIssue { title, description, labels } => sending.create_issue(title, description, labels).await,
        Write::OpenMr(mr) => sending.open_mr(mr).await.map(|mr| Receipt { id: Some(mr.iid), url: mr.web_url }),
        Write::UpdateMr(update) => sending.update_mr(update).await,
        Write::Warn { mr, warning } => sending.warn(*mr, warning).await,
        Write::CloseMr { branch } => sending.close_mr(branch).await,
        Write::RetryJobs { pipeline, jobs } => sending.retry_jobs(*pipeline, jobs).await,
        Write::LeaveTrain { mr } => Ok(sending.api.leave_train(*mr, estate.bot.id).await.map(|()| made(*mr))?),
        Write::RunPipeline { mr } => Ok(sending.api.run_mr_pipeline(*mr).await.map(|pipeline| made(pipeline.id))?),
    }
}

fn made(id: u64) -> Receipt {
    Receipt { id: Some(id), url: String::new() }
}

impl Sending<'_> {
    /// The text with this letter's marker. It may mention the owner, the bot and `others`.
    fn safe(&self, text: &str, others: &[&str]) -> SafeText {
        let current = self.estate.current();
        let usual = current.credentials.owner.iter().chain([&self.estate.bot.username]).map(String::as_str);
        SafeText::body(text, &usual.chain(others.iter().copied()).collect::<Vec<_>>(), Some(&self.marker))
    }

    fn is_this_letter(&self, note: &Note) -> bool {
        note.author.id == self.estate.bot.id && self.marker.is_in(&note.body)
    }

    async fn note(&self, on: Noteable, body: &str) -> Result<Receipt> {
        let thread = match on {
            Noteable::Issue(iid) => Thread::Issue(iid),
            Noteable::Mr(iid) => Thread::Mr(iid),
        };
        let body = self.safe(body, &[]);
        if let Some(id) = self.letter.receipt.as_ref().and_then(|receipt| receipt.id) {
            match self.api.edit_comment(thread, id, &body).await {
                Err(error) if error.status() == Some(404) => {}
                edited => return Ok(made(edited?.id)),
            }
        }
        let notes = if self.letter.tried_at.is_some() { self.api.notes(thread).await? } else { vec![] };
        Ok(made(match notes.iter().find(|note| self.is_this_letter(note)) {
            Some(note) if note.body == body.as_str() => note.id,
            Some(note) => self.api.edit_comment(thread, note.id, &body).await?.id,
            None => self.api.comment(thread, &body).await?.id,
        }))
    }

    async fn reply(&self, mr: u64, discussion: &str, body: &str) -> Result<Receipt> {
        let draft = draft::of(self.estate, self.letter, discussion)?.map(|key| Marker::new(&digest(&key)));
        // The list has a page for every hundred threads. It is needed to find an earlier answer to a plain comment.
        let is_first = self.letter.tried_at.is_none() && draft.is_none();
        let thread = if is_first { self.api.discussion(mr, discussion).await? } else { None };
        let discussions = match thread {
            Some(thread) => vec![thread],
            None => self.api.discussions(mr).await?,
        };
        if let Some(note) = discussions.iter().flat_map(|thread| &thread.notes).find(|note| self.is_this_letter(note)) {
            return Ok(made(note.id));
        }
        let Some(thread) = discussions.iter().find(|thread| thread.id == discussion) else {
            tracing::warn!("{}!{mr} has no thread {discussion}, so a reply is dropped", self.letter.vigne);
            return Ok(Receipt::default());
        };
        let people: Vec<_> = thread.notes.iter().map(|note| note.author.username.as_str()).collect();
        let body = match people.first().filter(|_| thread.individual_note) {
            Some(author) => self.safe(&format!("@{author}\n\n{body}"), &people),
            None => self.safe(body, &people),
        };
        let is_draft = |note: &&Note| {
            note.author.id == self.estate.bot.id && draft.as_ref().is_some_and(|it| it.is_in(&note.body))
        };
        let note = match discussions.iter().flat_map(|thread| &thread.notes).find(is_draft) {
            Some(draft) => self.api.edit_comment(Thread::Mr(mr), draft.id, &body).await?,
            // A reply would turn a plain comment into an unresolved thread, which blocks the merge.
            None if thread.individual_note => self.api.comment(Thread::Mr(mr), &body).await?,
            None => self.api.reply(mr, discussion, &body).await?,
        };
        Ok(made(note.id))
    }

    async fn update_issue(&self, iid: u64, change: &IssueChange) -> Result<Receipt> {
        let assignee_ids = match change.assignee.as_deref() {
            Some("") => Some(vec![]),
            Some(name) => {
                let user = self.estate.current().gitlab.user_named(name).await?;
                Some(vec![user.ok_or_else(|| Error::invalid(format!("GitLab has no user {name}")))?.id])
            }
            None if change.unassign_bot => {
                let assignees = self.api.issue(iid).await?.into_iter().flat_map(|issue| issue.assignees);
                Some(assignees.map(|user| user.id).filter(|&id| id != self.estate.bot.id).collect())
            }
            None => None,
        };
        let IssueChange { add_labels, remove_labels, state, .. } = change;
        let issue =
            self.api.update_issue(iid, IssueUpdate { add_labels, remove_labels, state: *state, assignee_ids }).await?;
        Ok(Receipt { id: Some(iid), url: issue.web_url })
    }

    async fn create_issue(&self, title: &str, description: &str, labels: &[String]) -> Result<Receipt> {
        let earlier = if self.letter.tried_at.is_some() {
            self.api.find_issue(self.estate.bot.id, &self.marker).await?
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
        if let Some(existing) = self.api.mr_from(&mr.source).await? {
            return Ok(existing);
        }
        let reviewer = match &mr.reviewer {
            Some(name) => self.estate.current().gitlab.user_named(name).await.or_else(unless_transient)?,
            None => None,
        };
        let draft = MrDraft {
            source: &mr.source,
            target: &mr.target,
            title: SafeText::title(&mr.title),
            description: self.safe(&mr.description, &[]),
            reviewer: reviewer.map(|user| user.id),
            labels: &mr.labels,
            squash: mr.squash,
            remove_source_branch: mr.remove_source_branch,
        };
        match self.api.open_mr(draft).await {
            // An earlier request was still under way when we looked.
            Err(error) if error.status() == Some(409) => Ok(self.api.mr_from(&mr.source).await?.ok_or(error)?),
            opened => Ok(opened?),
        }
    }

    async fn update_mr(&self, MrUpdate { mr, title, description: words, replaces }: &MrUpdate) -> Result<Receipt> {
        let current = self.api.mr_text(*mr).await?;
        let title = title.as_ref().map(|it| SafeText::title(&description::keeping_draft(it, &current.title)));
        let words = words.as_ref().map(|it| self.safe(&description::keeping_warning(it, &current.description), &[]));
        let is_done = title.as_ref().is_none_or(|it| it.as_str() == current.title)
            && (words.is_none() || self.marker.is_in(&current.description));
        if !is_done && description::version(&current) != *replaces {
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
            self.api.reword_mr(mr, None, Some(SafeText::body(&text, &[], None))).await?;
        }
        Ok(made(mr))
    }

    async fn close_mr(&self, branch: &str) -> Result<Receipt> {
        let Some(MergeRequest { iid, .. }) = self.api.mr_from(branch).await? else { return Ok(Receipt::default()) };
        if self.api.mr(iid).await?.is_some_and(|mr| mr.state == "opened") {
            self.api.close_mr(iid).await?;
        }
        Ok(made(iid))
    }

    async fn retry_jobs(&self, pipeline: u64, jobs: &[u64]) -> Result<Receipt> {
        // A retried job has a new id, so the old ones are gone from the list if the first request arrived.
        let still_failed = async || -> Result<Vec<u64>> {
            let failed = self.api.failed_jobs(pipeline).await?.into_iter().map(|(_, job)| job.id);
            Ok(failed.filter(|id| jobs.contains(id)).collect())
        };
        if self.letter.tried_at.is_none() || jobs.is_empty() || !still_failed().await?.is_empty() {
            self.api.retry_pipeline(pipeline).await?;
        }
        // What is left is in child pipelines. A job of another project is not the run's to retry, and is not found.
        for job in still_failed().await? {
            match self.api.retry_job(job).await {
                Err(error) if error.status() == Some(404) => {}
                retried => _ = retried?,
            }
        }
        Ok(made(pipeline))
    }
}

/// For a look-up that is not worth failing the write for.
fn unless_transient<T>(error: pinard_forge_gitlab::Error) -> pinard_forge_gitlab::Result<Option<T>> {
    if error.is_transient() { Err(error) } else { Ok(None) }
}
