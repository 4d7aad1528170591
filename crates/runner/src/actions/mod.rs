//! Carrying out a run's actions, for its process and its agents alike.
//!
//! No action takes a project or a branch: a run can reach only its own.

mod branch;
mod evidence;
mod issues;
mod mrs;
mod objections;
mod pipelines;
mod reading;
mod requests;
mod review;
mod worktree;

pub use mrs::{track, watch_within};
use pinard_policy::{Effect, Intent, People, Run, Write, description, run::Input};
use pinard_store::Receipt;
use pinard_types::{
    BranchName, Event, EventKind, ItemRef, NeedKind, Sha,
    action::{Action, Done, is_a_write, is_for_processes},
    text::without_closings,
};
use serde_json::{Value, json};

use crate::{Error, Repository, Result, memory, outbox, step::Step};

/// One call of one action.
struct Call<'a> {
    step: &'a Step,
    repository: &'a Repository,
    run: Run,
    /// As the run sees them.
    people: People,
    /// Names this call, in the same way on every attempt.
    key: &'a str,
}

/// An action, or a near relative that only programs in the sandbox ask for.
#[derive(Clone)]
pub(crate) enum Operation {
    Action(Box<Action>),
    /// A plain comment on the run's merge request.
    CommentOnMr(String),
    /// Push the worktree's HEAD as it is, which has to be `sha`.
    PushHead {
        branch: BranchName,
        sha: Sha,
    },
}

impl Operation {
    /// What it is and what it acts on, for the outbox's keys.
    fn name_and_target(&self) -> (&str, &str) {
        match self {
            Self::Action(action) => match &**action {
                Action::Reply(reply) => (action.name(), &reply.discussion_id),
                Action::UpdateIssue(update) if update.comment.is_some() => (action.name(), "comment"),
                _ => (action.name(), ""),
            },
            Self::CommentOnMr(_) => ("comment_mr", ""),
            Self::PushHead { .. } => ("push", ""),
        }
    }
}

/// Carries out an action, and waits out any outage on the way.
pub(crate) async fn perform(step: &Step, action: Action) -> Result<Value> {
    carry_out(step, Operation::Action(action.into())).await
}

/// The same for any operation.
pub(crate) async fn carry_out(step: &Step, operation: Operation) -> Result<Value> {
    let (name, target) = operation.name_and_target();
    if step.is_read_only && is_a_write(name) {
        return Err(Error::refused("this task only reads; put what you found in its result"));
    }
    if step.is_within_a_task && is_for_processes(name) {
        return Err(Error::refused(format!("only a process can use {name}")));
    }
    let key = &step.next_key(name, target);
    let attempt = || async {
        let call = Call { step, repository: &*step.repository()?, run: step.run()?, people: step.people()?, key };
        call.check_fits_request(&operation)?;
        match operation.clone() {
            Operation::Action(action) => call.dispatch(*action).await,
            Operation::CommentOnMr(body) => call.comment_on_mr(body).await.map(|replied| json!(replied)),
            Operation::PushHead { branch, sha } => call.push_head(&branch, &sha).await.map(|()| Value::Null),
        }
    };
    step.through_outages(attempt).await
}

impl Call<'_> {
    async fn dispatch(&self, action: Action) -> Result<Value> {
        Ok(match action {
            Action::ReadIssue(args) => json!(Box::pin(self.read_issue(args)).await?),
            Action::ReadDiscussion(args) => json!(Box::pin(self.read_discussion(args)).await?),
            Action::ReadUpload(args) => json!(Box::pin(self.read_upload(args)).await?),
            Action::ReadJobLog(args) => json!(Box::pin(self.read_job_log(args)).await?),
            Action::ReadPipeline(_) => json!(Box::pin(self.read_pipeline()).await?),
            Action::PostReview(args) => json!(Box::pin(self.post_review(args)).await?),
            Action::CheckTests(args) => json!(Box::pin(self.check_tests(args)).await?),
            Action::Push(args) if self.run.request().is_some() => json!(Box::pin(self.add_commits(args)).await?),
            Action::Reply(args) if self.run.request().is_some() => json!(Box::pin(self.respond(args)).await?),
            Action::UpdateMr(args) => json!(self.update_mr(args).await?),
            Action::SaveLesson(args) => json!(self.save_lesson(args.title).await?),
            Action::UpdateIssue(args) => json!(Box::pin(self.update_issue(args)).await?),
            Action::CreateIssue(args) => json!(Box::pin(self.create_issue(args)).await?),
            Action::Push(args) => json!(Box::pin(self.push(args.message.as_deref(), args.reword)).await?),
            Action::Tidy(_) => json!(Box::pin(self.tidy()).await?),
            Action::SyncBranch(args) => json!(Box::pin(self.sync_branch(args)).await?),
            Action::OpenMr(args) => json!(Box::pin(self.open_mr(args)).await?),
            Action::Reply(args) => json!(self.reply(args).await?),
            Action::RetryJobs(_) => json!(self.retry_jobs().await?),
            Action::TrackMr(args) if args.run.as_ref().is_none_or(|run| run == self.run.id()) => {
                json!(track(&self.step.services, &self.run, args.mr).await?)
            }
            Action::Notify(args) => json!(self.notify(args.message, None)?),
            Action::MemSave(_) => {
                self.notice_confidentiality().await?;
                memory::act(&self.step.services, Some(&self.step.run()?), action)?
            }
            Action::Recall(_) => memory::act(&self.step.services, Some(&self.run), action)?,
            other => return Err(Error::refused(format!("a run cannot use {} on another run", other.name()))),
        })
    }

    /// Makes one of this call's writes, unless an earlier attempt made it.
    async fn write(&self, part: impl std::fmt::Display, write: Write) -> Result<Receipt> {
        let intent = Intent { key: format!("{}/{part}", self.key), vigne: self.run.vigne().clone(), write };
        if self.step.serves_agent {
            self.check_is_no_other(&intent)?;
        }
        outbox::send_and_wait(&self.step.services, intent).await
    }

    /// Only the agent can tell whether it has reworded what an earlier attempt wrote, or means something new.
    fn check_is_no_other(&self, Intent { key, write, .. }: &Intent) -> Result<()> {
        let earlier = self.step.services.store.read(|state| state.entry(key))?.filter(|entry| entry.error.is_none());
        match earlier.filter(|_| write.can_double() || matches!(write, Write::UpdateIssue { .. } | Write::UpdateMr(_)))
        {
            Some(entry) if entry.write != *write => Err(Error::refused(format!(
                "this was not sent, since it may repeat what you did before you were interrupted. Only if it is \
                 something else, ask again. {}",
                entry.write.recalled()
            ))),
            _ => Ok(()),
        }
    }

    fn notify(&self, message: String, need: Option<NeedKind>) -> Result<Done> {
        let services = &self.step.services;
        let event = services.origin(&self.run)?.event(self.key, EventKind::Notification, message);
        services.commit([Effect::Log(Event { need, ..event })]).map(|()| Done {})
    }

    /// The poll that sees the pipeline pass moves it to the memory.
    async fn save_lesson(&self, title: String) -> Result<Done> {
        let mr = self.own_mr()?;
        self.notice_confidentiality().await?;
        self.transition(Input::Learned(title))?;
        self.step.services.mark_due(self.run.vigne(), ItemRef::Mr(mr.iid));
        Ok(Done {})
    }

    /// Records it if the issue has turned confidential.
    async fn notice_confidentiality(&self) -> Result<()> {
        if !self.is_confidential() && self.confidential_issue().await?.is_some() {
            self.transition(Input::TurnedConfidential)?;
        }
        Ok(())
    }

    fn transition(&self, input: impl Into<Input>) -> Result<()> {
        self.step.services.transition(self.run.id(), input).map(drop)
    }

    /// The words to publish: the run's own, but never those of a confidential issue, which a branch or an MR would leak.
    fn public_title(&self, wanted: Option<&str>) -> String {
        let prompt = self.run.prompt().lines().next();
        let title = match self.run.issue() {
            Some(issue) if issue.confidential => {
                return description::neutral_title(issue.iid, wanted.unwrap_or_default());
            }
            Some(issue) => Some(issue.title.as_str()),
            None => prompt,
        };
        let chosen = [wanted, title].into_iter().flatten().map(str::trim).find(|text| !text.is_empty());
        chosen.map_or(format!("Changes from {}", self.run.id()), without_closings)
    }

    /// The number of the run's issue, if that is confidential now or has been.
    async fn confidential_issue(&self) -> Result<Option<u64>> {
        let Some(issue) = self.run.issue() else { return Ok(None) };
        let is = issue.confidential
            || self.repository.api().await?.issue(issue.iid).await?.is_some_and(|it| it.confidential);
        Ok(is.then_some(issue.iid))
    }

    fn is_confidential(&self) -> bool {
        self.run.is_confidential()
    }
}
