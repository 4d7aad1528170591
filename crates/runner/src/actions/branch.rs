//! The actions on the run's branch. Pushes leave from the mirror, so the worktree needs no credential.

use pinard_forge::{ErrorKind, MergeRequest, MrState};
use pinard_git::Push;
use pinard_policy::{
    Ci, Effect, MrWatch, Write,
    mr::Failure,
    run::{BranchChange, Input},
};
use pinard_types::{
    BranchName, ItemRef, Sha, TaskError,
    action::{PushStatus, Pushed, SyncBranch, Synced, Tidied},
};
use pinard_workspace::{Method, Outcome, Request};

use super::{
    Call,
    worktree::{Done, History},
};
use crate::{Error, Result};

/// How often people may get their push in just before ours.
const MAX_RACES: u32 = 5;

impl Call<'_> {
    pub(super) async fn push(&self, message: Option<&str>, reword: bool) -> Result<Pushed> {
        self.check_cleared().await?;
        // Nobody has seen the branch yet, so it can still follow a template that was fixed after a rejection.
        if self.run.published().is_none() && self.step.services.mr_of(&self.run)?.is_none() {
            let branch = self.repository.vigne.branch(self.run.id(), self.run.issue().map(|issue| issue.iid));
            self.transition(BranchChange::Renamed(branch))?;
        }
        for _ in 0..MAX_RACES {
            if let Some(pushed) = Box::pin(self.try_to_push(message, reword)).await? {
                let went_through = matches!(pushed.status, PushStatus::Pushed | PushStatus::Unchanged);
                if went_through && !self.step.is_within_a_task && self.run.before_agents_push().is_some() {
                    self.transition(BranchChange::AgentPushes(false))?;
                }
                return Ok(pushed);
            }
        }
        Err(Error::failed("the branch keeps moving while Pinard pushes; try again when people have finished"))
    }

    /// None if someone else moved the branch meanwhile.
    async fn try_to_push(&self, message: Option<&str>, reword: bool) -> Result<Option<Pushed>> {
        let done = self.gather_for_a_push(message, reword).await?;
        Box::pin(self.send(done)).await
    }

    pub(super) async fn gather_for_a_push(&self, message: Option<&str>, reword: bool) -> Result<Done> {
        self.repository.fetch().await?;
        let mut done = self.gather(message, if reword { History::Reword } else { History::Keep }, None).await?;
        // A secret that has been taken out again is still in the commit that added it.
        if !done.secrets.is_empty() && done.report.outcome == Outcome::Ready {
            let incoming = done.report.incoming;
            done = self.gather(message, History::Squash, None).await?;
            done.report.incoming.splice(..0, incoming);
        }
        Ok(done)
    }

    /// What `git push` does in the sandbox. Unlike [`Self::push`], it neither commits nor takes anything in.
    pub(super) async fn push_head(&self, branch: &BranchName, sha: &Sha) -> Result<()> {
        if branch != self.run.branch() {
            return Err(Error::refused(format!("this run can push only to {}", self.run.branch())));
        }
        self.check_cleared().await?;
        if self.is_confidential() {
            return Err(Error::refused("the issue is confidential; call the push action, which rewords the commits"));
        }
        if self.repository.session.account.signing_key.is_some() {
            return Err(Error::refused("commits have to be signed; call the push action, which does that"));
        }
        self.repository.fetch().await?;
        let done = self.in_the_worktree(Request::Inspect).await?;
        if done.head != *sha {
            return Err(Error::refused("only HEAD can be pushed; check that commit out first"));
        }
        let behind = || Error::refused("others have changed the branch; take that in with the sync_branch action");
        if !done.report.incoming.is_empty() {
            return Err(behind());
        }
        let pushed = Box::pin(self.send(done)).await?.ok_or_else(behind)?;
        match pushed.status {
            PushStatus::Pushed | PushStatus::Unchanged => Ok(()),
            _ => Err(Error::refused(pushed.detail)),
        }
    }

    /// Pushes the worktree's head, if nothing stands in the way. None if the branch has moved since.
    async fn send(&self, Done { head, report, secrets }: Done) -> Result<Option<Pushed>> {
        let (services, mirror) = (&self.step.services, self.repository.mirror().await?);
        if self.step.is_within_a_task {
            self.transition(BranchChange::AgentPushes(true))?;
        }
        let run = self.step.run()?;
        let outcome = |status, detail: &str| {
            Some(Pushed { status, sha: head.to_string(), detail: detail.to_owned(), still_red: false })
        };
        let incoming = &report.incoming.join("\n");
        match &report.outcome {
            Outcome::Conflicts(files) => {
                let commits =
                    if incoming.is_empty() { String::new() } else { format!("\n\nPushed by others:\n{incoming}") };
                return Ok(outcome(PushStatus::Conflict, &(files.join("\n") + &commits)));
            }
            Outcome::Refused(said) => return Ok(outcome(PushStatus::HookFailed, said)),
            Outcome::Ready | Outcome::Objections(_) => {}
        }
        // A push would bring back a branch that its merge removed, or add to one that nobody looks at any more.
        let mr = services.mr_of(&run)?.filter(|mr| mr.branch == *run.branch());
        let open = match mr.as_ref().filter(|_| report.tip.is_some()) {
            Some(mr) => self.repository.api().await?.mr(mr.iid).await?.filter(|mr| mr.state == MrState::Open),
            None => None,
        };
        if mr.is_some() && open.is_none() {
            return Ok(match run.unpushed_work() {
                Some(_) => outcome(PushStatus::TooLate, "The merge request is no longer open, so nothing was pushed."),
                None => outcome(PushStatus::Unchanged, ""),
            });
        }
        let reasons = match &report.outcome {
            Outcome::Objections(reasons) => reasons.clone(),
            _ => Box::pin(self.dangers(&head, report.tip.as_deref(), secrets)).await?,
        };
        if !reasons.is_empty() {
            let detail = self.object(&reasons, report.tip.as_deref())?;
            // A process that only tries again must come back to the gate.
            self.transition(BranchChange::ObjectionsPassedOn)?;
            return Ok(outcome(PushStatus::HookFailed, &detail));
        }
        let is_empty = report.tip.is_none() && self.changed_files(&head).await?.is_empty();
        if is_empty || report.tip.as_deref() == Some(&head) {
            if !is_empty {
                self.transition(BranchChange::Pushed(head.clone()))?;
            }
            if let Some(mr) = &open {
                self.tell_omissions(mr.iid).await?;
            }
            let still_red = match open.filter(|mr| mr.sha == head) {
                Some(mr) => self.is_stuck(&mr).await?,
                None => false,
            };
            return Ok(outcome(PushStatus::Unchanged, incoming).map(|it| Pushed { still_red, ..it }));
        }
        if let Some(mr) = &open {
            self.warn_reviewers(mr.iid, &head).await?;
        }
        self.transition(BranchChange::Pushing(head.clone()))?;
        match mirror.push(&self.repository.remote().await?, &head, run.branch(), report.tip.as_deref()).await? {
            Push::Moved => Ok(None),
            Push::Rejected(reason) => {
                if let Some(base) = report.base.clone().filter(|_| report.committed.as_deref() == Some(&head)) {
                    self.in_the_worktree(|_| Request::Uncommit { base }).await?;
                }
                Ok(outcome(PushStatus::Rejected, &reason))
            }
            Push::Done => {
                services.change(|state| {
                    state.transition(run.id(), BranchChange::Pushed(head.clone()).into())?;
                    state.apply([Effect::DropStale { run: run.id().clone(), head: head.clone() }])
                })?;
                if let Some(mr) = mr {
                    services.mark_due(run.vigne(), ItemRef::Mr(mr.iid));
                    self.tell_omissions(mr.iid).await?;
                }
                Ok(outcome(PushStatus::Pushed, incoming))
            }
        }
    }

    /// Whether the head's pipeline is still as it was when the run was told of its failure.
    async fn is_stuck(&self, mr: &MergeRequest) -> Result<bool> {
        let api = self.repository.api().await?;
        let pipelines = api.pipelines_of(mr).await.or_else(|error| error.unless(ErrorKind::Hidden))?;
        if Ci::of(&pipelines) != Ci::Failed {
            return Ok(false);
        }
        let failure = Failure { jobs: api.failures(&pipelines).await?, ..Failure::default() };
        let id = self.run.id();
        let (watch, inbox) = self.step.services.store.read(|state| Ok((state.mr_of(id)?, state.inbox(id)?)))?;
        Ok(watch.is_some_and(|watch| watch.is_stuck_on(&failure, &inbox)))
    }

    /// A later commit may be the first to touch CI or Pinard's processes, and the description has to say so before it.
    async fn warn_reviewers(&self, mr: u64, head: &str) -> Result<()> {
        let warning = self.repository.warning(&self.changed_files(head).await?).await?;
        if !warning.is_empty() {
            self.write(format!("warning/{head}"), Write::Warn { mr, warning }).await?;
        }
        Ok(())
    }

    pub(super) async fn sync_branch(&self, args: SyncBranch) -> Result<Synced> {
        self.repository.fetch().await?;
        let mr = self.step.services.mr_of(&self.run)?;
        if let Some(mr) = &mr {
            self.transition(BranchChange::Retargeted(mr.target.clone()))?;
        }
        if let Some(merged) = mr.filter(|mr| mr.is_merged() && mr.branch == *self.run.branch() && args.target) {
            return self.start_follow_up(&merged).await;
        }
        let is_linear = self.repository.project().await?.wants_linear_history;
        let method = if is_linear { Method::Rebase } else { Method::Merge };
        let Done { report, .. } = self.gather(None, History::Keep, args.target.then_some(method)).await?;
        let said = match report.outcome {
            Outcome::Ready => return Ok(Synced { incoming: report.incoming, conflicts: vec![] }),
            Outcome::Conflicts(conflicts) => return Ok(Synced { incoming: report.incoming, conflicts }),
            Outcome::Refused(said) => said,
            Outcome::Objections(reasons) => self.object(&reasons, report.tip.as_deref())?,
        };
        Err(Error::failed(format!("the uncommitted changes could not be committed first:\n{said}")))
    }

    pub(super) async fn tidy(&self) -> Result<Tidied> {
        // A person's push may have settled what would be objected to.
        if self.run.published().is_some() {
            self.repository.fetch().await?;
        }
        let Done { report, .. } = self.in_the_worktree(Request::Tidy).await?;
        let ready = report.outcome == Outcome::Ready;
        let detail = match report.outcome {
            Outcome::Ready => String::new(),
            Outcome::Conflicts(files) => format!("These files are in conflict:\n{}", files.join("\n")),
            Outcome::Refused(said) => said,
            Outcome::Objections(reasons) => self.object(&reasons, report.tip.as_deref())?,
        };
        let run = self.step.run()?;
        let changed = run.unpushed_work().is_some() || run.before_agents_push().is_some();
        Ok(Tidied { ready, detail, left_out: report.left_out, changed })
    }

    /// Moves the worktree to a new branch from the target, since the old one is merged.
    async fn start_follow_up(&self, merged: &MrWatch) -> Result<Synced> {
        if let Some(sha) = self.run.unpushed_work() {
            self.repository.mirror().await?.pin(self.run.id().as_str(), "unmerged", &sha).await?;
        }
        let branch = format!("{}-followup", merged.branch);
        let done =
            self.in_the_worktree(|old| Request::StartOver { branch: branch.clone(), target: old.target }).await?;
        self.transition(BranchChange::FollowUp { branch: branch.into(), base: done.head })?;
        Ok(Synced { incoming: vec![], conflicts: vec![] })
    }

    /// The files that a merge request at `head` would change.
    pub(super) async fn changed_files(&self, head: &str) -> Result<Vec<String>> {
        let (mirror, run) = (self.repository.mirror().await?, self.step.run()?);
        let gone = || Error::failed(format!("the target branch `{}` is gone; push it again", run.target()));
        Ok(mirror.changed_files(&mirror.remote_tip(run.target()).await?.ok_or_else(gone)?, head).await?)
    }

    /// Branches and merge requests cannot be confidential, so a person has to agree first.
    ///
    /// The step is cancelled, whether a process or an agent asked, and runs again after the answer.
    async fn check_cleared(&self) -> Result<()> {
        if self.run.is_cleared() || self.confidential_issue().await?.is_none() {
            return Ok(());
        }
        self.transition(Input::NeedsClearance)?;
        self.step.cancel.cancel();
        Err(TaskError::cancelled().into())
    }
}
