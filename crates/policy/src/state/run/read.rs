//! What can be read of a run from outside the policy.

use jiff::Timestamp;
use pinard_types::{
    BranchLog, BranchName, HostPattern, RunId, RunState, Sha, Snapshot, VigneName, action::ProcessSource,
};
use serde_json::{Map, Value};

use super::{Activity, Clearance, Need, Phase, ProcessFrom, Run, RunIssue};
use crate::{
    People,
    placement::Placement,
    state::{
        gate::GivenAnswer,
        push::{Objections, Omissions},
        request::{Request, RequestedMr},
        restarts::Restarts,
    },
};

impl Run {
    pub fn id(&self) -> &RunId {
        &self.id
    }

    pub fn vigne(&self) -> &VigneName {
        &self.vigne
    }

    pub fn repo(&self) -> &str {
        &self.repo
    }

    pub fn parcelle(&self) -> &str {
        &self.parcelle
    }

    pub fn process(&self) -> &str {
        &self.process
    }

    pub fn process_from(&self) -> ProcessFrom {
        self.process_from
    }

    pub fn source(&self) -> Option<&ProcessSource> {
        self.source.as_ref()
    }

    pub fn issue(&self) -> Option<&RunIssue> {
        self.issue.as_ref()
    }

    /// The issue that it is to resolve, as against one that it only answers on.
    pub fn assigned_issue(&self) -> Option<&RunIssue> {
        self.issue.as_ref().filter(|_| self.request.is_none())
    }

    pub fn requester(&self) -> Option<&str> {
        self.requester.as_ref().map(|requester| requester.name.as_str())
    }

    pub fn request(&self) -> Option<&Request> {
        self.request.as_deref()
    }

    /// The number of the merge request that it was asked about, with how its requester saw it.
    pub fn requested_mr(&self) -> Option<(u64, &RequestedMr)> {
        self.request.as_ref().and_then(|request| Some((request.on.number(), request.mr.as_ref()?)))
    }

    /// Whether its worktree has code that somebody untrusted has written.
    pub fn has_untrusted_code(&self) -> bool {
        self.requested_mr().is_some_and(|(_, mr)| !mr.is_trusted)
    }

    /// The vigne's people, as this run sees them.
    pub fn people(&self, of_the_vigne: &People) -> People {
        let shown_until = self.request.as_ref().map(|request| (request.note, request.at));
        People { requester: self.requester.clone(), shown_until, ..of_the_vigne.clone() }
    }

    /// The branch that its own work is measured against.
    ///
    /// On a person's merge request that is one which only the worktree has, at the [base](Self::base). So nothing that
    /// is done there can rewrite the person's commits, and no later push of theirs shows.
    pub fn upstream(&self) -> BranchName {
        self.requested_mr().map_or(self.target.clone(), |(iid, _)| format!("merge-requests/{iid}").into())
    }

    pub fn earlier_mr(&self) -> Option<u64> {
        self.earlier_mr
    }

    pub fn continued_from(&self) -> Option<&Sha> {
        self.continued_from.as_ref()
    }

    pub fn repository_setup(&self) -> Option<&str> {
        self.repository_setup.as_deref()
    }

    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    pub fn args(&self) -> &Map<String, Value> {
        &self.args
    }

    pub fn branch(&self) -> &BranchName {
        &self.branch
    }

    pub fn target(&self) -> &BranchName {
        &self.target
    }

    pub fn base(&self) -> Option<&Sha> {
        self.base.as_ref()
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    pub fn published(&self) -> Option<&Sha> {
        self.published.as_ref()
    }

    pub fn before_agents_push(&self) -> Option<&Sha> {
        self.before_agents_push.as_ref()
    }

    pub fn branch_log(&self) -> &BranchLog {
        &self.branch_log
    }

    pub fn objections(&self) -> &Objections {
        &self.objections
    }

    pub fn omissions(&self) -> &Omissions {
        &self.omissions
    }

    pub fn last_rewind(&self) -> Option<&str> {
        self.last_rewind.as_deref()
    }

    pub fn created_at(&self) -> Timestamp {
        self.created_at
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn answer(&self) -> Option<&GivenAnswer> {
        self.answer.as_ref()
    }

    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    pub fn refused_hosts(&self) -> &[HostPattern] {
        &self.refused_hosts
    }

    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn restarts(&self) -> &Restarts {
        &self.account.restarts
    }

    /// Whether no reap has been decided.
    pub fn is_live(&self) -> bool {
        self.phase == Phase::Live
    }

    pub fn is_reaped(&self) -> bool {
        matches!(self.phase, Phase::Reaped(_))
    }

    pub fn is_superseded(&self) -> bool {
        matches!(self.phase, Phase::Reaping(crate::Ending::Superseded) | Phase::Reaped(crate::Ending::Superseded))
    }

    pub fn has_failed(&self) -> bool {
        self.activity.state == RunState::Failed
    }

    /// Whether its issue is or has been confidential.
    pub fn is_confidential(&self) -> bool {
        self.issue.as_ref().is_some_and(|issue| issue.confidential)
    }

    /// Whether a person has agreed that its work is pushed though the issue is confidential.
    pub fn is_cleared(&self) -> bool {
        self.clearance == Clearance::Given
    }

    /// What it was refused, if a budget, a pause or a provider holds it.
    pub fn held_for(&self) -> Option<&Need> {
        self.account.held.as_ref()
    }

    /// Whether it waits for the reply to a comment of its own, with that comment's key in the outbox if it is known.
    pub fn open_question(&self) -> Option<Option<&str>> {
        self.asked.then_some(self.question.as_deref())
    }

    /// The commit that holds what the worktree has and the forge has not.
    pub fn unpushed_work(&self) -> Option<Sha> {
        let state = Sha::from(self.snapshot.as_ref()?.state.as_str());
        (self.published.as_ref() != Some(&state) && self.base.as_ref() != Some(&state)).then_some(state)
    }
}
