//! Sending one entry. Where the forge may have seen it already, its result is looked for first.

mod comments;

use std::sync::Arc;

use pinard_forge::{ErrorKind, IssueUpdate, Marker, MergeRequest, MrDraft, MrState, Repo, SafeText};
use pinard_policy::{IssueChange, MrUpdate, NewMr, Write, description, digest};
use pinard_runner::{Context, Error, Result, Session};
use pinard_store::{OutboxEntry, Receipt};
use pinard_types::{BranchName, ItemRef};

use crate::outbox::{assign, run_of};

struct Sending<'a> {
    context: &'a Context,
    session: &'a Session,
    api: Arc<dyn Repo>,
    entry: &'a OutboxEntry,
    marker: Marker,
    /// The forge may have it already.
    may_be_sent: bool,
    /// Of the run whose write it is.
    requester: Option<String>,
}

pub(super) async fn send(context: &Context, entry: &OutboxEntry, may_be_sent: bool) -> Result<Receipt> {
    let repository = context.repository(&entry.vigne)?;
    let sending = Sending {
        context,
        session: &repository.session,
        api: repository.api().await?,
        entry,
        may_be_sent,
        marker: Marker::new(&digest(&entry.key)),
        requester: context.store.read(|state| run_of(state, entry))?.and_then(|run| run.requester().map(Into::into)),
    };
    match &entry.write {
        Write::Note { on, body } => sending.note(*on, body).await,
        Write::Reply { mr, discussion, body } => {
            Ok(sending.reply(ItemRef::Mr(*mr), discussion, body).await?.unwrap_or_default())
        }
        Write::Respond { on, discussion, body } => sending.respond(*on, discussion.as_deref(), body).await,
        Write::Finding { mr, line, body, .. } => sending.finding(*mr, line, body).await,
        Write::EndReview { mr, head, body } => sending.end_review(*mr, head, body).await,
        Write::UpdateIssue { iid, change } => sending.update_issue(*iid, change).await,
        Write::Assign { iid, text, as_owner } => assign::assign(context, entry, *iid, text, *as_owner).await,
        Write::CreateIssue { title, description, labels } => sending.create_issue(title, description, labels).await,
        Write::OpenMr(mr) => sending.open_mr(mr).await.map(|mr| Receipt { id: Some(mr.iid), url: mr.web_url }),
        Write::UpdateMr(update) => sending.update_mr(update).await,
        Write::Warn { mr, warning } => sending.warn(*mr, warning).await,
        Write::CloseMr { branch } => sending.close_mr(branch, &repository.default_branch().await?).await,
        Write::RetryJobs { pipeline, jobs } => {
            Ok(sending.api.retry_jobs(*pipeline, jobs, may_be_sent).await.map(|()| made(*pipeline))?)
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
    /// The text with this entry's marker. It may mention the owner, the requester, the bot and `others`.
    fn safe(&self, text: &str, others: &[&str]) -> SafeText {
        let usual = self
            .session
            .account
            .owner
            .iter()
            .chain(&self.requester)
            .chain([&self.session.bot.username])
            .map(String::as_str);
        SafeText::body(
            self.session.forge.dialect(),
            text,
            &usual.chain(others.iter().copied()).collect::<Vec<_>>(),
            Some(&self.marker),
        )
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
        let earlier = if self.may_be_sent {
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
        let mut reviewers = vec![];
        for name in mr.reviewer.iter().chain(&mr.more_reviewers) {
            reviewers.extend(self.session.forge.user_named(name).await.or_else(unless_transient)?);
        }
        let draft = MrDraft {
            source: &mr.source,
            target: &mr.target,
            title: SafeText::title(&mr.title),
            description: self.safe(&mr.description, &[]),
            is_draft: mr.is_draft,
            reviewers,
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
            let requester = Vec::from_iter(self.requester.as_deref());
            self.api
                .reword_mr(mr, None, Some(SafeText::body(self.session.forge.dialect(), &text, &requester, None)))
                .await?;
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
