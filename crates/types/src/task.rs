//! Work that needs a worktree, and the interface that carries it out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    AgentChoice, Attempt, Broker, RunId, SandboxSettings, TaskError, Usage, Verdict,
    action::{Entry, Tool, is_a_write, is_for_processes},
};

/// Carries out agent and shell tasks, here or on another machine.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Carries out one task. Once `cancel` fires, it ends the task's processes and returns soon.
    ///
    /// Tasks of one run may overlap, and an action that an agent calls may itself execute a task.
    async fn execute(&self, task: Task, broker: Arc<dyn Broker>, cancel: CancellationToken) -> TaskOutcome;

    /// Removes the run's worktree and whatever else was kept for it. Repeating it is harmless.
    async fn release(&self, run: &RunId) -> Result<(), TaskError>;
}

/// One attempt at an agent or shell step, with all that a worker needs for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub at: Attempt,
    /// The id given to `defineTask`.
    pub id: String,
    pub work: Work,
    /// The run's worktree. With none, the task works in the executor's own folder and is not snapshotted.
    pub checkout: Option<Checkout>,
    pub sandbox: SandboxSettings,
    /// Variables for every command of the task.
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
}

/// What a task does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    Agent(Box<AgentWork>),
    Shell(ShellSpec),
}

/// An agent task as the process defined it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    pub name: Option<String>,
    /// The prompt as text; the engine renders one that was given as an object.
    pub prompt: String,
    /// A valid JSON Schema for the result.
    pub output_schema: Value,
    /// The agent that the definition asks for, by name.
    pub harness: Option<String>,
    pub model: Option<String>,
    pub max_turns: Option<u32>,
    pub timeout: Option<Duration>,
    /// The names of the actions to offer as tools. With none, all.
    pub actions: Option<Vec<String>>,
    /// It gets no tool that writes a file, and may change nothing on the forge.
    pub read_only: bool,
    pub include: Include,
}

impl AgentChoice {
    /// The agent for a task, where this is the vigne's. A task can only name one, and an unknown name chooses nothing.
    pub fn for_task(&self, spec: &AgentSpec) -> Self {
        let named = spec.harness.as_deref().and_then(|name| name.parse().ok());
        Self {
            harness: named.unwrap_or_else(|| self.harness.clone()),
            service: self.service.clone(),
            named_model: spec.model.clone().or_else(|| self.named_model.clone()),
        }
    }
}

impl AgentSpec {
    /// Whether the agent gets that action as a tool.
    pub fn is_offered(&self, action: &Entry) -> bool {
        let is_named = self.actions.as_ref().is_none_or(|names| names.iter().any(|name| name == action.name));
        is_named && !is_for_processes(action.name) && !(self.read_only && is_a_write(action.name))
    }
}

/// What an agent is given besides its prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Include {
    /// The run's issue as it was approved, with its comments.
    pub issue: bool,
    /// The run's merge request, with its threads.
    pub mr: bool,
    /// The ids of the comments there that the task is about. They are marked, and their threads come first.
    pub comments: Vec<u64>,
    /// The results of earlier steps.
    pub results: bool,
}

impl Default for Include {
    fn default() -> Self {
        Self { issue: false, mr: false, comments: vec![], results: true }
    }
}

/// An agent task with its whole context: an agent remembers nothing else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentWork {
    pub spec: AgentSpec,
    /// The agent to use, with the spec's wish already weighed.
    pub agent: AgentChoice,
    /// The model to use, with the spec's wish already weighed.
    pub model: String,
    /// A colleague pays: the built-in agent asks the broker for each reply, and no key of this machine is used.
    pub funded: bool,
    /// The vignoble's instructions for this vigne. The worker adds the repository's instruction files.
    pub instructions: String,
    /// The run's inputs.
    pub inputs: Value,
    /// The issue and the merge request as Markdown, if the spec asks for them.
    pub background: String,
    /// What people wrote when they answered the run's gates, oldest first.
    pub responses: Vec<GateResponse>,
    /// A bounded digest of the run's results so far, oldest first.
    pub earlier: Vec<Earlier>,
    /// What earlier attempts at this step already did on the forge, a sentence each.
    pub already_done: Vec<String>,
    /// An index of what earlier runs saved that bears on this task, a line for each entry.
    pub memory: Vec<String>,
    /// The actions that the agent may call through the broker.
    pub actions: Vec<Tool>,
}

/// A finished step, shortened for a prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earlier {
    pub task: String,
    pub result: String,
}

/// An answer to a gate that came with words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResponse {
    /// The first line of what was asked.
    pub question: String,
    pub option: String,
    pub response: String,
    pub by: String,
}

impl GateResponse {
    /// None if the answer has no words.
    pub fn new(question: &str, verdict: &Verdict) -> Option<Self> {
        let question = question.lines().next().unwrap_or_default().chars().take(300).collect();
        let Verdict { option, response, responded_by: by, .. } = verdict.clone();
        (!response.trim().is_empty()).then_some(Self { question, option, response, by })
    }
}

impl fmt::Display for GateResponse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { question, option, response, by } = self;
        write!(f, "Asked \"{question}\", {by} chose {option} and wrote:\n{}", response.trim())
    }
}

/// A command to run in the worktree.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellSpec {
    pub command: String,
    /// With none, `command` is a script for `sh -c`.
    pub args: Option<Vec<String>>,
    /// Relative to the worktree.
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
    /// The exit code that counts as success.
    pub expected_exit_code: i32,
}

/// The result of a shell task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShellOutput {
    pub success: bool,
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// What a run's worktree is made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// The name of the mirror that holds the commits.
    pub mirror: String,
    /// The repository's address as people know it. The worktree shows it as `origin`, and never contacts it.
    pub origin: String,
    /// There, `gh` goes through the broker. Elsewhere it is whatever the machine has.
    #[serde(default)]
    pub is_on_github: bool,
    /// The branch to be on when the worktree is made.
    pub branch: String,
    /// The commit to start from when there is no snapshot.
    pub base: String,
    /// Branch name to commit: what the worktree sees as `origin/<name>` during this task.
    pub remote_branches: BTreeMap<String, String>,
    /// Tag name to id: the project's tags, as the worktree has them during this task.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// The newest snapshot, restored only if the worktree is missing.
    pub snapshot: Option<Snapshot>,
    /// Other commits that the worktree has to be able to read, such as those that people took off the branch.
    #[serde(default)]
    pub remembered: Vec<String>,
    /// The Git LFS objects in the mirror that the worktree needs. None if the repository uses no Git LFS.
    #[serde(default)]
    pub lfs_objects: Option<BTreeSet<String>>,
    /// A command to run once in each new worktree.
    pub setup: Option<String>,
    /// It is the operator's, so the hosts that it reaches are allowed. A repository cannot allow itself any.
    pub setup_adds_hosts: bool,
    /// The worktree has somebody's unmerged change, so instruction files are read from the default branch.
    pub has_foreign_code: bool,
    /// The one branch whose code `setup` may run with the open network.
    pub default_branch: String,
    /// The vigne's. What it is given is a secret in every task.
    pub agent: AgentChoice,
    /// Look for secrets in the commits that the forge lacks afterwards. The result then lists them under `secrets`.
    pub scans_for_secrets: bool,
    pub identity: Identity,
}

/// Who commits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Checkout {
    /// The commits that it names.
    pub fn commits(&self) -> impl Iterator<Item = &String> {
        self.remote_branches.values().chain(self.own_commits())
    }

    /// Those that it names besides the forge's branches.
    pub fn own_commits(&self) -> impl Iterator<Item = &String> {
        let of_snapshot = self.snapshot.iter().flat_map(|snapshot| [&snapshot.head, &snapshot.state]);
        [&self.base].into_iter().chain(of_snapshot).chain(&self.remembered)
    }
}

/// A worktree's state, kept in the mirror.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The commit that was checked out.
    pub head: String,
    /// A commit on top of `head` with the uncommitted files and any merge in progress; `head` if there are none.
    pub state: String,
}

impl Snapshot {
    /// Whether everything was committed.
    pub fn is_clean(&self) -> bool {
        self.head == self.state
    }
}

/// How a task ended. A failed task may still have changed files and spent tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskOutcome {
    pub result: Result<Value, TaskError>,
    pub snapshot: Option<Snapshot>,
    pub usage: Usage,
}

impl From<Result<Value, TaskError>> for TaskOutcome {
    fn from(result: Result<Value, TaskError>) -> Self {
        Self { result, snapshot: None, usage: Usage::default() }
    }
}
