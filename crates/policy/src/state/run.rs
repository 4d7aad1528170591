//! What the daemon knows of a run besides its journal.

mod read;

use jiff::Timestamp;
use pinard_forge::Issue;
use pinard_types::{
    BranchLog, BranchName, Dollars, HostPattern, NeedKind, RunId, RunState, Sha, Snapshot, VigneName,
    action::ProcessSource,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    gate::{ClosedGate, GivenAnswer, OpenGate},
    push::{Objections, Omissions},
    request::Request,
    restarts::Restarts,
};
use crate::{Requester, placement::Placement, visible};

/// One vendangeur. Only its [transitions](Run::transition) change it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub(crate) id: RunId,
    pub(crate) vigne: VigneName,
    pub(crate) repo: String,
    pub(crate) parcelle: String,
    pub(crate) process: String,
    pub(crate) process_from: ProcessFrom,
    /// The process as `spawn` sent it, kept until the journal has its own copy.
    pub(crate) source: Option<ProcessSource>,
    pub(crate) issue: Option<RunIssue>,
    pub(crate) prompt: String,
    pub(crate) args: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) requester: Option<Requester>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Box<Request>>,
    /// The merge request of the run before it on the same issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earlier_mr: Option<u64>,
    /// The tip of the branch that it has taken over from an earlier run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) continued_from: Option<Sha>,
    /// The command that the repository's own settings give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repository_setup: Option<String>,
    /// The worktree lacks a part of the change while tests run without it, so it must not be taken for the work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_on_trial: bool,
    /// The branch's tip before an agent pushed by itself. No process has tested what lies beyond it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) before_agents_push: Option<Sha>,
    pub(crate) branch: BranchName,
    pub(crate) target: BranchName,
    /// The commit that the worktree starts from.
    pub(crate) base: Option<Sha>,
    /// The worktree's newest snapshot, which may come from a step that did not finish.
    pub(crate) snapshot: Option<Snapshot>,
    /// The last tip of the branch on the forge that the worktree has taken in, or that was pushed from it.
    pub(crate) published: Option<Sha>,
    #[serde(default)]
    pub(crate) branch_log: BranchLog,
    #[serde(default)]
    pub(crate) objections: Objections,
    #[serde(default)]
    pub(crate) omissions: Omissions,
    /// The journal's last rewind that the worktree has followed.
    pub(crate) last_rewind: Option<String>,
    pub(crate) created_at: Timestamp,
    pub(crate) phase: Phase,
    pub(crate) activity: Activity,
    pub(crate) clearance: Clearance,
    /// How many times it has failed.
    pub(crate) failures: u32,
    /// An answer that the run has yet to act on.
    pub(crate) answer: Option<GivenAnswer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) closed_gate: Option<ClosedGate>,
    /// It commented on its issue, so the next trusted comment is taken for the reply.
    pub(crate) asked: bool,
    /// The outbox's key of that comment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) question: Option<String>,
    /// It closed or reassigned its issue itself, which is then no reason to stop it.
    pub(crate) released_issue: bool,
    /// Comments on its issue that were kept from the agent.
    pub(crate) withheld: u64,
    pub(crate) tokens: u64,
    /// Those of the tokens whose model has a price, and what they have cost.
    #[serde(default)]
    pub(crate) priced_tokens: u64,
    #[serde(default)]
    pub(crate) cost: Dollars,
    /// The gates and questions that people have answered.
    #[serde(default)]
    pub(crate) interventions: u32,
    /// Known once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) review_rounds: Option<u64>,
    /// It has ended with the pipelines red after the merge of that merge request, whatever became of a follow-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) left_red: Option<u64>,
    /// It has ended, and a person has dealt with what it left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_dismissed: bool,
    #[serde(default)]
    pub(crate) account: Account,
    /// Where its worktree is. It is recorded only while there are several machines to choose from.
    #[serde(rename = "place")]
    pub(crate) placement: Option<Placement>,
    /// What it has learned that no pipeline has borne out yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lessons: Vec<Lesson>,
    /// The newest that the sandbox has kept its tasks from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refused_hosts: Vec<HostPattern>,
}

/// Where a run's first process came from, and so where a newer version of it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessFrom {
    /// The repository, the vignoble or the built-in ones, by its name.
    Name,
    /// The daemon's `$PINARD_PROCESS_FILE`.
    DaemonsFile,
    /// That of whoever spawned it, which the daemon cannot read.
    CallersFile,
}

/// The issue as it was approved, and as far as its approver could see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunIssue {
    pub iid: u64,
    pub title: String,
    pub description: String,
    pub url: String,
    pub confidential: bool,
}

impl From<&Issue> for RunIssue {
    fn from(issue: &Issue) -> Self {
        Self {
            iid: issue.iid,
            title: visible::line(&issue.title),
            description: visible::description(&issue.description),
            url: issue.web_url.clone(),
            confidential: issue.confidential,
        }
    }
}

impl RunIssue {
    /// Whether the issue still reads as this does.
    pub fn has_text_of(&self, issue: &Issue) -> bool {
        let now = Self::from(issue);
        (&self.title, &self.description) == (&now.title, &now.description)
    }
}

/// A run is live until its reap is decided, and reaped when that has been carried out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Live,
    Reaping(Ending),
    Reaped(Ending),
}

/// Whether a person has agreed that work on a confidential issue is pushed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    NotAsked,
    Asked,
    Given,
}

/// Why a run was reaped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its last process returned, with its merge request merged and the target green.
    Merged,
    /// The same, but the target or a tag stayed red.
    MergedButRed,
    MrClosed,
    /// Its last process returned with nothing merged.
    Finished,
    Unassigned,
    Discarded,
    IssueClosed,
    Breaker,
    /// A later state, which is lost, had gone on with it. Nothing more is written in its name.
    Superseded,
    Stopped {
        by: String,
    },
}

/// What a live run is doing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub state: RunState,
    pub step: Option<String>,
    pub waiting_for: Option<String>,
    /// What the issue is told in the place of that, if it has private details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_public: Option<String>,
    pub gate: Option<OpenGate>,
    /// It waits for nothing but an event.
    pub idle: bool,
    /// What it needs a person for, if it has no gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<NeedKind>,
}

/// Where a run stands with its budgets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// What it was refused. Until that may be had, its process is not driven.
    pub held: Option<Need>,
    pub restarts: Restarts,
    /// What it had spent when a person last allowed it more. The limits count from there.
    pub(crate) tokens_before: u64,
    pub(crate) cost_before: Dollars,
    pub(crate) rounds_before: u64,
}

/// What a run asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Shell,
    /// An agent task. Those with the same `provider` are down together.
    Agent {
        provider: String,
    },
    /// The next round of comments.
    Comments,
}

/// A lesson that waits for the pipeline of a commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    pub(crate) sha: Sha,
    pub title: String,
}
