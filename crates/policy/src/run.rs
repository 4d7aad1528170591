//! What the daemon knows of a run besides its journal, and what people are told as it changes.

use jiff::Timestamp;
use pinard_types::{
    BranchLog, EventKind, HostPattern, RunId, RunState, RunStatus, Snapshot,
    action::{IssueState, ProcessSource},
    gitlab::Issue,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    ClosedGate, Effect, GivenAnswer, Intent, IssueChange, Lesson, Noteable, OpenGate, Origin, People, Write,
    budget::Account,
    labels,
    mr::MrWatch,
    place::Place,
    push::{Objections, Omissions},
    texts, visible,
};

/// One vendangeur.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub vigne: String,
    pub repo: String,
    pub parcelle: String,
    pub process: String,
    pub process_from: ProcessFrom,
    /// The process as `spawn` sent it, kept until the journal has its own copy.
    pub source: Option<ProcessSource>,
    pub issue: Option<RunIssue>,
    pub prompt: String,
    pub args: Map<String, Value>,
    pub branch: String,
    pub target: String,
    /// The commit that the worktree starts from.
    pub base: Option<String>,
    /// The worktree's newest snapshot, which may come from a step that did not finish.
    pub snapshot: Option<Snapshot>,
    /// The last tip of the branch in GitLab that the worktree has taken in, or that was pushed from it.
    pub published: Option<String>,
    #[serde(default)]
    pub branch_log: BranchLog,
    #[serde(default)]
    pub objections: Objections,
    #[serde(default)]
    pub omissions: Omissions,
    /// The journal's last rewind that the worktree has followed.
    pub last_rewind: Option<String>,
    pub created_at: Timestamp,
    pub phase: Phase,
    pub activity: Activity,
    pub clearance: Clearance,
    /// How many times it has failed.
    pub failures: u32,
    /// An answer that the run has yet to act on.
    pub answer: Option<GivenAnswer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_gate: Option<ClosedGate>,
    /// It commented on its issue, so the next trusted comment is taken for the reply.
    pub asked: bool,
    /// The outbox's key of that comment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// It closed or reassigned its issue itself, which is then no reason to stop it.
    pub released_issue: bool,
    /// Comments on its issue that were kept from the agent.
    pub withheld: u64,
    pub tokens: u64,
    #[serde(default)]
    pub account: Account,
    /// Where its worktree is. It is recorded only while there are several machines to choose from.
    pub place: Option<Place>,
    /// What it has learned that no pipeline has borne out yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<Lesson>,
    /// The newest that the sandbox has kept its tasks from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_hosts: Vec<HostPattern>,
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
}

impl Run {
    /// Whether no reap has been decided.
    pub fn is_live(&self) -> bool {
        self.phase == Phase::Live
    }

    /// The origin of the run's own events and writes.
    pub fn origin(&self, mr: Option<&MrWatch>, now: Timestamp) -> Origin {
        Origin {
            scope: self.id.to_string(),
            vigne: self.vigne.clone(),
            repo: self.repo.clone(),
            run: Some(self.id.clone()),
            mr: mr.map(|mr| mr.iid),
            iid: self.issue.as_ref().map(|issue| issue.iid),
            url: mr.map(|mr| mr.url.clone()).or(self.issue.as_ref().map(|issue| issue.url.clone())),
            sha: None,
            now,
        }
    }

    /// The run in brief, with its newest merge request.
    pub fn status(&self, mr: Option<&MrWatch>) -> RunStatus {
        let (ended, ending) = match &self.phase {
            Phase::Reaped(ending) => (Some(ending.state()), Some(texts::ending(ending))),
            Phase::Reaping(_) => (Some(RunState::Running), None),
            Phase::Live => (None, None),
        };
        let activity = ended.map_or_else(|| self.activity.clone(), |state| Activity { state, ..Activity::default() });
        let from_mr = mr.filter(|_| activity.idle).and_then(|mr| mr.waiting_for.clone());
        RunStatus {
            id: self.id.clone(),
            state: activity.state,
            project: self.vigne.clone(),
            parcelle: self.parcelle.clone(),
            process: self.process.clone(),
            issue: self.issue.as_ref().map(|issue| issue.iid),
            issue_url: self.issue.as_ref().map(|issue| issue.url.clone()),
            title: self
                .issue
                .as_ref()
                .map_or(self.prompt.lines().next().unwrap_or_default(), |issue| &issue.title)
                .into(),
            started_at: self.created_at,
            branch: self.branch.clone(),
            step: activity.step,
            waiting_for: from_mr.or(activity.waiting_for),
            gate_id: activity.gate.as_ref().map(|open| self.gate_id(open)),
            gate: activity.gate.map(|open| open.gate),
            mr: mr.map(|mr| mr.iid),
            mr_url: mr.map(|mr| mr.url.clone()),
            mr_state: mr.map(|mr| mr.state().into()),
            pipeline: mr.and_then(|mr| mr.ci).map(|ci| ci.as_str().into()),
            tokens: self.tokens,
            worker: self.place.as_ref().and_then(Place::assignment).map(|assignment| assignment.worker.name.clone()),
            refused_hosts: self.refused_hosts.clone(),
            ending,
        }
    }

    pub fn was_refused(&mut self, hosts: Vec<HostPattern>) {
        const MOST: usize = 20;
        self.refused_hosts.retain(|host| !hosts.contains(host));
        self.refused_hosts.extend(hosts);
        self.refused_hosts.drain(..self.refused_hosts.len().saturating_sub(MOST));
    }

    /// Brings the issue's one status note up to date.
    pub fn status_note(&self, mr: Option<&MrWatch>, people: &People) -> Option<Effect> {
        let iid = self.issue.as_ref()?.iid;
        let write = Write::Note { on: Noteable::Issue(iid), body: texts::status(self, mr, people) };
        Some(Effect::Rewrite(Intent { key: format!("{}#{iid}/status", self.vigne), vigne: self.vigne.clone(), write }))
    }

    /// What GitLab and the log are told when the run has been reaped.
    pub fn farewell(&self, ending: &Ending, origin: &Origin) -> Vec<Effect> {
        let in_progress = [labels::IN_PROGRESS];
        let change = match ending {
            Ending::Merged => {
                IssueChange { state: Some(IssueState::Closed), ..IssueChange::labels(&[labels::DONE], &in_progress) }
            }
            Ending::MrClosed => {
                IssueChange { unassign_bot: true, ..IssueChange::labels(&[labels::DISCARDED], &in_progress) }
            }
            _ => IssueChange::labels(&[], &in_progress),
        };
        let update = origin.iid.map(|iid| origin.write("reap", Write::UpdateIssue { iid, change }));
        let reaped = origin.event("", EventKind::Reaped, format!("{} was reaped: {}", self.id, texts::ending(ending)));
        update.into_iter().chain([Effect::Log(reaped)]).collect()
    }
}

impl Ending {
    fn state(&self) -> RunState {
        match self {
            Self::Merged | Self::MergedButRed | Self::MrClosed | Self::Finished => RunState::Completed,
            _ => RunState::Stopped,
        }
    }
}
