//! What happens to a run's branch and its worktree.

use pinard_types::{BranchName, BranchProgress, Sha, Snapshot};

use crate::Run;

/// A change to what is known of them.
#[derive(Debug, Clone)]
pub enum BranchChange {
    /// The worktree starts from this commit.
    Based(Sha),
    /// The branch has a new name, before anybody has seen it.
    Renamed(BranchName),
    Retargeted(BranchName),
    /// The old branch is merged, and the work goes on with a new one from `base`.
    FollowUp {
        branch: BranchName,
        base: Sha,
    },
    /// A task has left the worktree so.
    Snapshot {
        snapshot: Snapshot,
        by_agent: bool,
    },
    /// From now on, or with false no longer, the worktree may lack a part of the change.
    Trial(bool),
    /// The work has been added to a person's branch, which is now at this commit.
    Added(Sha),
    /// Git work in the worktree has found this.
    Inspected(WorktreeReport),
    /// The forge has, or has had, the branch at these commits, oldest first.
    TipsSeen(Vec<Sha>),
    /// A push is about to begin, and may go through without an answer.
    Pushing(Sha),
    Pushed(Sha),
    /// An agent is about to push by itself, or with false, the process has pushed since.
    AgentPushes(bool),
    /// A person has to agree to the push. The branch is at `tip`, and its merge request at `head`.
    Objected {
        reasons: Vec<String>,
        tip: Option<Sha>,
        head: Option<Sha>,
    },
    /// The process has been told the reasons, so the same ones would be a new question.
    ObjectionsPassedOn,
    /// People have done what makes the open question a different one.
    ObjectionsOvertaken,
    /// People have been told what the pushes left out.
    OmissionsTold,
}

/// What git work in the worktree says of the branch.
#[derive(Debug, Clone)]
pub struct WorktreeReport {
    pub progress: BranchProgress,
    pub left_out: Vec<String>,
    /// The files in which earlier, finished work is gone.
    pub dropped: Vec<String>,
    /// The files in which a part of a person's commit is gone.
    pub replaced: Vec<String>,
}

impl Run {
    pub(super) fn change_branch(&mut self, change: BranchChange) {
        match change {
            BranchChange::Based(base) => self.base = Some(base),
            BranchChange::Renamed(branch) if branch == self.branch => {}
            BranchChange::Renamed(branch) => (self.branch, self.branch_log.seen) = (branch, None),
            BranchChange::Retargeted(target) => self.target = target,
            BranchChange::FollowUp { branch, base } => {
                (self.branch, self.base) = (branch, Some(base));
                (self.published, self.branch_log, self.omissions, self.before_agents_push) = Default::default();
            }
            BranchChange::AgentPushes(true) => {
                self.before_agents_push = self.before_agents_push.take().or(self.published.clone())
            }
            BranchChange::AgentPushes(false) => self.before_agents_push = None,
            BranchChange::Trial(is_on) => self.is_on_trial = is_on,
            BranchChange::Added(head) => (self.base, self.branch_log) = (Some(head), Default::default()),
            BranchChange::Snapshot { .. } if self.is_on_trial => {}
            BranchChange::Snapshot { snapshot, by_agent } => {
                self.snapshot = Some(snapshot);
                if by_agent {
                    self.objections.passed_on();
                }
            }
            BranchChange::Inspected(report) => {
                self.branch_log.advance(report.progress, &mut self.published);
                self.omissions.add(&report.left_out, &report.dropped, &report.replaced);
            }
            BranchChange::TipsSeen(tips) => {
                tips.iter().for_each(|tip| self.branch_log.notice(tip, &mut self.published))
            }
            BranchChange::Pushing(head) => self.branch_log.pushing = Some(head.into()),
            BranchChange::Pushed(head) => self.branch_log.pushed(&head, &mut self.published),
            BranchChange::Objected { reasons, tip, head } => {
                self.objections.ask(reasons, tip.into_iter().chain(head).collect())
            }
            BranchChange::ObjectionsPassedOn => self.objections.passed_on(),
            BranchChange::ObjectionsOvertaken => (self.objections.open, self.activity) = Default::default(),
            BranchChange::OmissionsTold => self.omissions.told(),
        }
    }
}
