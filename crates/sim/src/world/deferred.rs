//! What the forge does after it has answered.

use super::records::Cause;
use super::records::Check;
use super::{Target, World};
use crate::error::Outcome;

/// A kind of background work, which [`crate::Server::hold`] can keep waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    /// While held, a push has no pipeline, and `head_pipeline` stays on the previous commit.
    PipelineCreation,
    /// While held, jobs stay `pending`. Those that have started go on.
    Jobs,
    /// While held, a merge request keeps its old `sha` after a push.
    MrRefresh,
    /// While held, `detailed_merge_status` stays `preparing` or `checking`, and GitHub's `mergeable` null.
    MergeChecks,
    /// While held, approvals outlive a push on EE too.
    ApprovalResets,
    /// While held, `rebase_in_progress` stays true.
    Rebases,
    /// While held, a merge closes no issue and removes no branch.
    AfterMerge,
    /// While held, an approval has no system note yet.
    ApprovalNotes,
    /// While held, a merge train starts no pipeline, drops nothing and merges nothing.
    Trains,
}

pub(crate) enum Deferred {
    Prepare(Target),
    Check(Target),
    Refresh { project: usize, user: String, branch: String, skip_ci: bool },
    ResetApprovals { target: Target, user: String },
    Rebase { target: Target, user: String, skip_ci: bool },
    AfterMerge { target: Target, user: String },
    NoteApproval { target: Target, user: String },
    MoveTrains(usize),
    CreatePipeline { project: usize, user: String, sha: String, cause: Cause },
}

impl Deferred {
    fn work(&self) -> Work {
        match self {
            Self::Prepare(_) | Self::Check(_) => Work::MergeChecks,
            Self::Refresh { .. } => Work::MrRefresh,
            Self::ResetApprovals { .. } => Work::ApprovalResets,
            Self::Rebase { .. } => Work::Rebases,
            Self::AfterMerge { .. } => Work::AfterMerge,
            Self::NoteApproval { .. } => Work::ApprovalNotes,
            Self::MoveTrains(_) => Work::Trains,
            Self::CreatePipeline { .. } => Work::PipelineCreation,
        }
    }
}

impl World {
    fn next_deferred(&self) -> Option<usize> {
        self.deferred.iter().position(|task| !self.held.contains(&task.work()))
    }

    pub fn has_work(&self) -> bool {
        self.next_deferred().is_some() || self.next_job().is_some()
    }

    pub fn is_idle(&self) -> bool {
        !self.has_work() && self.running_jobs.is_empty()
    }

    /// Does the oldest deferred task that is not held, if there is one.
    pub fn run_deferred(&mut self) -> Outcome<()> {
        let Some(task) = self.next_deferred().and_then(|index| self.deferred.remove(index)) else { return Ok(()) };
        match task {
            Deferred::Prepare(target) => self.mr_mut(target).prepared_at = Some(self.now()),
            // A push since the check was queued has made it void.
            Deferred::Check(target) if self.mr(target).check != Check::Checking => {}
            Deferred::Check(target) => self.check_mergeability(target)?,
            Deferred::Refresh { project, user, branch, skip_ci } => self.refresh(&user, project, &branch, skip_ci)?,
            Deferred::ResetApprovals { target, user } if self.is_github() => {
                self.dismiss_stale_reviews(&user, target)?
            }
            Deferred::ResetApprovals { target, user } => self.reset_approvals(&user, target),
            Deferred::Rebase { target, user, skip_ci } => self.rebase(&user, target, skip_ci)?,
            Deferred::AfterMerge { target, user } => self.after_merge(&user, target)?,
            Deferred::NoteApproval { target, user } => self.system_note(&user, target, "approved this merge request"),
            Deferred::MoveTrains(project) if self.is_github() => self.move_queues(project)?,
            Deferred::MoveTrains(project) => self.move_trains(project)?,
            Deferred::CreatePipeline { project, user, sha, cause } => {
                self.create_pipeline(&user, project, sha, cause)?;
            }
        }
        Ok(())
    }
}
