//! A run's first state.

use jiff::Timestamp;
use pinard_types::{BranchLog, BranchName, RunId, Sha, VigneName, action::ProcessSource};
use serde_json::{Map, Value};

use crate::{
    Account, Activity, Clearance, Objections, Omissions, Phase, ProcessFrom, Request, Requester, Run, RunIssue,
};

/// What a run is to do, and where.
#[derive(Debug, Clone)]
pub struct NewRun {
    pub id: RunId,
    pub vigne: VigneName,
    pub repo: String,
    pub parcelle: String,
    pub process: String,
    pub process_from: ProcessFrom,
    /// The process, if it has been read already.
    pub source: Option<ProcessSource>,
    pub issue: Option<RunIssue>,
    pub prompt: String,
    pub args: Map<String, Value>,
    pub requester: Option<Requester>,
    pub request: Option<Request>,
    /// The merge request of the run before it on the same issue.
    pub earlier_mr: Option<u64>,
    /// The tip of the branch, if that is taken over from an earlier run.
    pub continued_from: Option<Sha>,
    pub branch: BranchName,
    pub target: BranchName,
    pub created_at: Timestamp,
}

impl From<NewRun> for Run {
    fn from(new: NewRun) -> Self {
        Self {
            id: new.id,
            vigne: new.vigne,
            repo: new.repo,
            parcelle: new.parcelle,
            process: new.process,
            process_from: new.process_from,
            source: new.source,
            issue: new.issue,
            prompt: new.prompt,
            args: new.args,
            requester: new.requester,
            request: new.request.map(Box::new),
            earlier_mr: new.earlier_mr,
            published: new.continued_from.clone(),
            continued_from: new.continued_from,
            repository_setup: None,
            is_on_trial: false,
            priced_tokens: 0,
            cost: Default::default(),
            interventions: 0,
            review_rounds: None,
            is_dismissed: false,
            left_red: None,
            before_agents_push: None,
            branch: new.branch,
            target: new.target,
            created_at: new.created_at,
            phase: Phase::Live,
            activity: Activity::default(),
            clearance: Clearance::NotAsked,
            account: Account::default(),
            branch_log: BranchLog::default(),
            objections: Objections::default(),
            omissions: Omissions::default(),
            base: None,
            snapshot: None,

            last_rewind: None,
            answer: None,
            closed_gate: None,
            question: None,
            placement: None,
            asked: false,
            released_issue: false,
            failures: 0,
            withheld: 0,
            tokens: 0,
            lessons: vec![],
            refused_hosts: vec![],
        }
    }
}
