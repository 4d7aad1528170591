//! The actions of a run that a comment has started. It can answer, and add commits to the merge request that it was
//! asked to work on. It can open, change, close and merge nothing.

use pinard_git::Push;
use pinard_policy::{
    RequestKind, RequestedMr, Write,
    run::{BranchChange, Input},
};
use pinard_types::{
    ItemRef, action,
    action::{Action, PushStatus, Pushed, Replied, Reply, is_a_write},
};
use pinard_workspace::Outcome;

use super::{Call, Operation, worktree::Done};
use crate::{Error, Result};

impl Call<'_> {
    pub(super) fn check_fits_request(&self, operation: &Operation) -> Result<()> {
        let Some(request) = self.run.request() else { return Ok(()) };
        let fits = match operation {
            Operation::Action(action) => match **action {
                Action::Push(_) => request.kind == RequestKind::Assist,
                Action::Reply(_) | Action::PostReview(_) | Action::Tidy(_) | Action::CheckTests(_) => true,
                _ => !is_a_write(action.name()),
            },
            Operation::CommentOnMr(_) | Operation::PushHead { .. } => false,
        };
        if fits {
            return Ok(());
        }
        Err(Error::refused(format!(
            "a run that answers a comment cannot use {}; say it in your result",
            operation.name_and_target().0
        )))
    }

    pub(super) async fn respond(&self, Reply { discussion_id: discussion, body, evidence }: Reply) -> Result<Replied> {
        let body = self.with_evidence(&body, evidence);
        let request = self
            .run
            .request()
            .filter(|_| !body.trim().is_empty())
            .ok_or_else(|| Error::invalid("a reply needs a body"))?;
        let is_the_answer = discussion.is_empty() || request.discussion.as_ref() == Some(&discussion);
        let write = match request.on {
            ItemRef::Issue(_) => request.answer(self.for_issue_readers(body).await?),
            ItemRef::Mr(_) if is_the_answer => request.answer(body),
            ItemRef::Mr(mr) => Write::Reply { mr, discussion, body },
        };
        let note_id = self.write("reply", write).await?.id;
        if note_id.is_some() {
            self.transition(Input::RequestAnswered)?;
        }
        Ok(Replied { note_id })
    }

    /// Pushes on top of the commit that the requester saw, or not at all: what others have pushed since is not authorised.
    pub(super) async fn add_commits(&self, action::Push { message, reword }: action::Push) -> Result<Pushed> {
        let Done { head, report, secrets } = self.gather_for_a_push(message.as_deref(), reword).await?;
        let (run, mirror) = (self.step.run()?, self.repository.mirror().await?);
        let ((iid, RequestedMr { source, .. }), base) = run
            .requested_mr()
            .zip(run.base())
            .ok_or_else(|| Error::refused("this run was asked about no merge request"))?;
        let outcome = |status, detail: &str| {
            Ok(Pushed { status, sha: head.to_string(), detail: detail.into(), still_red: false })
        };
        let reasons = match report.outcome {
            Outcome::Conflicts(files) => return outcome(PushStatus::Conflict, &files.join("\n")),
            Outcome::Refused(said) => return outcome(PushStatus::HookFailed, &said),
            Outcome::Ready if head == *base => return outcome(PushStatus::Unchanged, ""),
            Outcome::Ready if !mirror.is_ancestor(base, &head).await? => {
                let remedy = format!(
                    "Commits can only be added. Run `git reset --soft {base}`, and leave your changes uncommitted."
                );
                return outcome(PushStatus::HookFailed, &remedy);
            }
            Outcome::Ready => Box::pin(self.dangers(&head, Some(base), secrets)).await?,
            Outcome::Objections(reasons) => reasons,
        };
        if !reasons.is_empty() {
            let detail = self.object(&reasons, None)?;
            self.transition(BranchChange::ObjectionsPassedOn)?;
            return outcome(PushStatus::HookFailed, &detail);
        }

        // An earlier attempt's push may have gone through, and may lie under a person's by now.
        let is_there = match self.repository.tip(source).await? {
            Some(tip) => mirror.is_ancestor(&head, &tip).await?,
            None => false,
        };
        if !is_there {
            let mr = self
                .repository
                .api()
                .await?
                .mr(iid)
                .await?
                .ok_or_else(|| Error::failed(format!("!{iid} has been deleted")))?;
            if let Some(why) = Box::pin(self.repository.refusal_to_push(&mr, base, run.target())).await? {
                return outcome(PushStatus::Rejected, &why);
            }
            match mirror.push(&self.repository.remote().await?, &head, source, Some(base)).await? {
                Push::Done => {}
                Push::Moved => return outcome(PushStatus::Rejected, pinard_policy::request::HAS_CHANGED),
                Push::Rejected(reason) => return outcome(PushStatus::Rejected, &reason),
            }
        }
        self.transition(BranchChange::Added(head.clone()))?;
        outcome(PushStatus::Pushed, "")
    }
}
