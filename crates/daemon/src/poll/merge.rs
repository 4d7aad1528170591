//! Gathering the evidence for a merge, and making it.

use pinard_forge::{MergeOrder, MergeOutcome, MergeRequest, MrState, MrView, ReviewVerdict, Reviews};
use pinard_policy::{
    Ci, Effect,
    mr::{Decision, MergeEvidence, MergePermit},
};
use pinard_runner::Result;
use pinard_types::{ItemRef, Sha};

use super::{Tracked, issues};

impl Tracked<'_> {
    pub(super) async fn evidence(self, view: &mut MrView) -> Result<MergeEvidence> {
        let Self { runner, repository, run, .. } = self;
        let Reviews { standing, approvals_left } = repository.api().await?.reviews(view).await?;
        let mut evidence = MergeEvidence { approvals_left, ..MergeEvidence::default() };
        for review in standing {
            if review.verdict == ReviewVerdict::RequestChanges {
                evidence.change_requests.push(review);
            } else if repository.people.is_person(&review.author) {
                match repository.is_automated(&review.author).await? {
                    Some(true) => {}
                    Some(false) => evidence.approved_by.push(review),
                    None => evidence.unknown_approver = Some(review.author.username),
                }
            }
        }
        let approved = evidence.approved_commits(&view.mr, &repository.people);
        evidence.change_approved = approved.contains(&view.mr.sha) || self.is_same_change(&view.mr, &approved).await?;
        if evidence.change_approved {
            evidence.paused = runner.store.read(|state| state.is_paused())?;
            evidence.run_idle = self.is_idle()?;
            evidence.all_pushed = runner.run(run.id())?.unpushed_work().is_none();
        }
        Ok(evidence)
    }

    /// Whether the head makes exactly the change that one of the `approved` commits made, as after a clean rebase.
    async fn is_same_change(self, mr: &MergeRequest, approved: &[Sha]) -> Result<bool> {
        if approved.is_empty() {
            return Ok(false);
        }
        let mirror = self.repository.fetch().await?;
        let Some(target) = mirror.remote_tip(&mr.target_branch).await? else { return Ok(false) };
        let change_of = async |sha: &Sha| -> Result<_> {
            Ok(if mirror.has(sha).await? { mirror.patch_id(&target, sha).await? } else { None })
        };
        let Some(change) = change_of(&mr.sha).await? else { return Ok(false) };
        for sha in approved {
            if change_of(sha).await?.as_ref() == Some(&change) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_idle(self) -> Result<bool> {
        let id = self.run.id();
        let (run, inbox) = self.runner.store.read(|state| Ok((state.run(id)?, state.inbox(id)?)))?;
        Ok(inbox.is_empty()
            && run.is_some_and(|run| run.is_live() && run.activity().idle && !self.runner.is_active(id)))
    }

    /// The only place where a forge is asked to merge.
    ///
    /// It does not go through the outbox: a permit is good only while what it rests on is fresh, and a forge merges one
    /// commit once by itself.
    pub(super) async fn merge(self, permit: &MergePermit, mr: &MergeRequest, decision: &mut Decision) -> Result<()> {
        let Self { runner, repository, run, people, watch, .. } = self;
        let api = repository.api().await?;
        let has_train = api.has_train(mr).await?;
        if !self.still_holds(permit, mr, decision).await? {
            runner.mark_due(&watch.vigne, ItemRef::Mr(watch.iid));
            return Ok(());
        }
        if !self.is_idle()? || runner.store.read(|state| state.is_paused())? {
            return Ok(());
        }
        let order = MergeOrder {
            iid: permit.iid(),
            sha: permit.sha(),
            target: &watch.target,
            squash: permit.squash(),
            wanted_squash: repository.vigne.mr.squash,
        };
        let outcome = if has_train {
            runner.commit([Effect::WatchMr(watch.joining(permit).into())])?;
            let outcome = api.join_train(order).await;
            // A run that has ended meanwhile found no car to take off.
            if !runner.run(run.id())?.is_live() {
                api.leave_train(permit.iid()).await?;
            }
            outcome?
        } else {
            api.merge(order).await?
        };
        if matches!(&outcome, MergeOutcome::Ended(mr) if mr.state == MrState::Merged)
            && repository.vigne.mr.remove_source_branch.unwrap_or(true)
            && let Err(error) = api.remove_source_branch(&mr.source_branch, permit.sha(), repository).await
        {
            tracing::warn!("{}: the merged branch {} is left: {error}", run.id(), mr.source_branch);
        }
        match outcome {
            MergeOutcome::Ended(mr) => decision.no_longer_open(&mr, self.context()),
            MergeOutcome::Queued => decision.joined_train(permit),
            MergeOutcome::Behind(reason) => decision.behind(permit, &reason, people),
            MergeOutcome::Refused(reason) => decision.refused(permit, &reason, people),
        }
        Ok(())
    }

    /// A last look at what people have said and done meanwhile.
    async fn still_holds(self, permit: &MergePermit, mr: &MergeRequest, decision: &Decision) -> Result<bool> {
        let (repository, api) = (self.repository, self.repository.api().await?);
        // A stop or a discard need not show in the list of issues.
        if let Some(issue) = self.run.issue() {
            let _lock = self.schedules.lock_issue(&repository.vigne.name, issue.iid).await;
            if let Some(issue) = api.issue(issue.iid).await?
                && issues::decide(self.runner, repository, issue).await?.is_none()
            {
                return Ok(false);
            }
        }
        // The approvals were read last, and a reviewer may have run a job again, or commented, a moment before approving.
        if Ci::of(&api.pipelines_of(mr).await?) != Ci::Green {
            return Ok(false);
        }
        let discussions = api.discussions(ItemRef::Mr(permit.iid())).await?;
        Ok(!permit.is_outdated_by(&discussions)
            && decision.watch().new_comments(&discussions, &repository.people).is_empty())
    }
}
