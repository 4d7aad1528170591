//! What an operator is told of runs, waiting issues and workers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Cost, Dollars, Gate, NeedKind, NeedStatus, RunId};

/// The state of a vignoble.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub vignoble: String,
    /// Whether a daemon is running. Without one, the rest is what the last daemon recorded.
    pub daemon: bool,
    /// When the last whole poll of the forge began.
    pub polled_at: Option<Timestamp>,
    /// How many issues and merge requests are being read, or wait for that.
    #[serde(default)]
    pub items_due: usize,
    /// What keeps the daemon from working, each with its remedy.
    pub problems: Vec<String>,
    /// Whether `aoc pause` holds.
    pub paused: bool,
    /// What all runs and the conductor have spent since midnight, UTC.
    pub tokens_today: u64,
    /// The limit on that, if the configuration can be read.
    pub tokens_per_day: Option<u64>,
    #[serde(default)]
    pub cost_today: Cost,
    pub cost_per_day: Option<Dollars>,
    /// The most pressing first.
    #[serde(default)]
    pub needs: Vec<NeedStatus>,
    pub runs: Vec<RunStatus>,
    /// Assigned issues that have no run yet.
    pub issues: Vec<IssueStatus>,
    /// The live workers on other machines.
    #[serde(default)]
    pub workers: Vec<WorkerStatus>,
}

/// One run, in brief.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    pub id: RunId,
    pub state: RunState,
    pub project: String,
    #[serde(default)]
    pub repo: String,
    pub parcelle: String,
    pub process: String,
    pub issue: Option<u64>,
    pub issue_url: Option<String>,
    /// The issue's title, or else the prompt's first line.
    pub title: String,
    pub started_at: Timestamp,
    pub branch: String,
    /// The title of the step in hand.
    pub step: Option<String>,
    pub waiting_for: Option<String>,
    pub gate: Option<Gate>,
    /// Names that gate in an answer.
    pub gate_id: Option<String>,
    pub mr: Option<u64>,
    pub mr_url: Option<String>,
    /// `opened`, `merged` or `closed`.
    pub mr_state: Option<String>,
    /// Of the merge request's head: `none`, `running`, `failed`, `cancelled`, `blocked` or `passed`.
    pub pipeline: Option<String>,
    pub tokens: u64,
    #[serde(default)]
    pub cost: Cost,
    /// The name of the worker that has its worktree, unless that is on the daemon's machine.
    pub worker: Option<String>,
    /// The hosts that the sandbox has kept its tasks from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_hosts: Vec<crate::HostPattern>,
    /// How the run ended, once it has.
    pub ending: Option<String>,
}

impl Status {
    /// Adds what keeps the daemon from working, which is a need too.
    pub fn add_problems(&mut self, problems: impl IntoIterator<Item = String>) {
        self.problems.extend(problems);
        let needs = self.problems.iter().map(|text| NeedStatus::of_the_vignoble(NeedKind::Problem, text.clone()));
        self.needs.retain(|need| need.kind != NeedKind::Problem);
        self.needs.splice(..0, needs);
    }
}

impl RunStatus {
    /// Whether it has each word of a filter. `#3`, `api#3`, `!4` and `group/api!4` name its issue or merge request.
    pub fn matches(&self, filter: &str) -> bool {
        let Self { id, title, project, repo, parcelle, branch, state, mr_state, .. } = self;
        let (state, mr_state) = (state.as_str(), mr_state.as_deref().unwrap_or_default());
        let text = format!("{id} {title} {project} {repo} {parcelle} {branch} {state} {mr_state}").to_lowercase();
        let has = |word: &str| {
            let reference = [('#', self.issue), ('!', self.mr)].into_iter().find_map(|(sign, own)| {
                let (place, number) = word.split_once(sign)?;
                let is_here = ["", project, repo].iter().any(|name| name.eq_ignore_ascii_case(place));
                Some(Some(number.parse().ok()?) == own && is_here)
            });
            reference.unwrap_or_else(|| text.contains(word))
        };
        filter.to_lowercase().split_whitespace().all(has)
    }
}

impl NeedStatus {
    pub fn of_run(kind: NeedKind, message: String, run: &RunStatus) -> Self {
        let RunStatus { id, title, project, issue, mr, issue_url, mr_url, .. } = run.clone();
        let url = match kind {
            NeedKind::Question => issue_url,
            NeedKind::Review | NeedKind::Breaker | NeedKind::RedTarget => mr_url,
            _ => None,
        };
        Self { kind, message, title: Some(title), project: Some(project), run: Some(id), issue, mr, url }
    }

    pub fn of_issue(issue: &IssueStatus) -> Self {
        let IssueStatus { project, iid, title, url, waiting_for } = issue.clone();
        let need = Self::of_the_vignoble(NeedKind::Issue, format!("It waits for {waiting_for}"));
        Self { title: Some(title), project: Some(project), issue: Some(iid), url: Some(url), ..need }
    }
}

/// Where a run stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Running,
    /// For an event, an answer, a time, a free worker or a budget.
    Waiting,
    /// It keeps its worktree, and a gate asks whether to try again.
    Failed,
    /// Its process came to its end, and it was reaped.
    Completed,
    /// It was reaped before its process ended.
    Stopped,
}

impl RunState {
    /// The state as `status --json` spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Completed => "completed",
            Self::Stopped => "stopped",
        }
    }
}

/// An assigned issue that has not started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssueStatus {
    pub project: String,
    pub iid: u64,
    pub title: String,
    pub url: String,
    pub waiting_for: String,
}

/// Who a worker is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerCard {
    /// New with each start.
    pub id: String,
    pub name: String,
    pub labels: Vec<String>,
    pub slots: usize,
}

/// A live worker on another machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerStatus {
    #[serde(flatten)]
    pub card: WorkerCard,
    /// The runs that it has a task of right now.
    pub runs: Vec<RunId>,
}
