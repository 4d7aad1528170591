//! The arguments and results of the actions by which operators watch and steer. The comments on fields are shown to models.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::inputs::number;
use crate::{Cost, Event, IssueStatus, ModelCall, ModelUsage, RunId, RunStatus, TranscriptEntry, WorkerStatus};

/// Arguments of `spawn_agent`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpawnAgent {
    /// The vigne's name.
    pub project: String,
    /// The number of the issue to work on. It takes no prompt, process or args.
    #[serde(default, deserialize_with = "number", alias = "iid")]
    pub issue: Option<u64>,
    /// What to do, in words.
    pub prompt: Option<String>,
    /// The name of the process to run.
    pub process: Option<String>,
    /// The process's inputs.
    #[serde(default)]
    pub args: Map<String, Value>,
    pub parcelle: Option<String>,
    pub target_branch: Option<String>,
}

/// The result of `spawn_agent`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentSpawned {
    /// Null for an issue, whose run starts once it has passed the owner gate.
    pub run: Option<RunId>,
    /// What happens next.
    pub message: String,
}

/// Arguments of `list_workers`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListWorkers {
    pub parcelle: Option<String>,
    /// True to list the runs that have ended too.
    pub all: bool,
}

/// The result of `list_workers`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workers {
    #[schemars(with = "Vec<Value>")]
    pub runs: Vec<RunStatus>,
    #[schemars(with = "Vec<Value>")]
    pub waiting_issues: Vec<IssueStatus>,
    /// The other machines that take tasks.
    #[serde(default)]
    #[schemars(with = "Vec<Value>")]
    pub workers: Vec<WorkerStatus>,
    pub paused: bool,
    pub problems: Vec<String>,
}

/// Arguments of `send_message`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SendMessage {
    pub run: RunId,
    pub message: String,
}

/// Arguments of `interrupt_worker`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Interrupt {
    pub run: RunId,
    /// What to tell the agent when it starts again.
    pub message: Option<String>,
}

/// Arguments of `comment_mr`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommentMr {
    /// The vigne's name. It may be left out if there is only one.
    pub project: Option<String>,
    /// The merge request's number.
    #[serde(alias = "iid")]
    pub mr: u64,
    /// The comment, in Markdown.
    pub body: String,
    /// The thread to answer in, if any.
    pub discussion_id: Option<String>,
}

/// Arguments of `list_parcelles`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListParcelles {}

/// The result of `list_parcelles`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Parcelles {
    pub parcelles: Vec<ParcelleInfo>,
    /// Each vigne's repository.
    pub vignes: BTreeMap<String, String>,
}

/// One workstream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParcelleInfo {
    pub name: String,
    /// The vigne that it belongs to, if to one.
    pub project: Option<String>,
    pub archived: bool,
    pub target_branch: Option<String>,
    /// The issues that it claims.
    pub issues: Vec<u64>,
    pub live_runs: Vec<RunId>,
}

/// Arguments of `get_agent_events`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GetEvents {
    /// Leave it out for the events of all runs.
    pub run: Option<RunId>,
    /// How many of the newest; 20 by default.
    pub limit: Option<u32>,
}

/// The result of `get_agent_events`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    #[schemars(with = "Vec<Value>")]
    pub events: Vec<Event>,
}

/// Arguments of `inspect_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inspect {
    pub run: RunId,
    /// To see earlier steps: only those with a lower number.
    pub before: Option<u64>,
    /// True to get each step's `output` too.
    #[serde(default)]
    pub output: bool,
}

impl Inspect {
    /// For the run's status and its newest steps.
    pub fn latest(run: RunId) -> Self {
        Self { run, before: None, output: false }
    }
}

/// The result of `inspect_run`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inspected {
    #[schemars(with = "Value")]
    pub status: RunStatus,
    /// The newest 200, oldest first.
    pub steps: Vec<StepInfo>,
    /// How many come before those.
    #[serde(default)]
    pub earlier_steps: usize,
    /// Who gave which answer at its last gate.
    pub last_answer: Option<String>,
}

/// One step of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepInfo {
    pub number: u64,
    pub title: String,
    /// `agent`, `shell`, `action`, `event`, `breakpoint`, `sleep` or `invalid`.
    pub kind: String,
    /// `pending`, `done`, `failed` or `cancelled`.
    pub state: String,
    pub attempts: u32,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    pub tokens: u64,
    /// The start of an agent's, a command's or an action's result, or the error.
    pub result: Option<String>,
    /// Of a step that is done, what went wrong in it, such as "exit code 1".
    pub trouble: Option<String>,
    /// The result as text for people, with its start and its end if it is long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

/// Arguments of `read_transcript`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadTranscript {
    pub run: RunId,
    /// The `cursor` of the page before.
    #[serde(default)]
    pub after: BTreeMap<String, u64>,
}

/// The result of `read_transcript`: about a megabyte at most. It is empty once the reader has caught up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptPage {
    #[schemars(with = "Vec<Value>")]
    pub lines: Vec<TranscriptLine>,
    pub cursor: BTreeMap<String, u64>,
}

/// An entry of a transcript, and where it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TranscriptLine {
    #[serde(default)]
    pub step: u64,
    #[serde(default)]
    pub attempt: u32,
    pub at: Timestamp,
    #[serde(flatten)]
    pub entry: TranscriptEntry,
}

/// Arguments of `diff_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiffRun {
    pub run: RunId,
    /// One of the `files`, to read it a page at a time.
    pub path: Option<String>,
    /// With a path, the `next_offset` of the page before.
    #[serde(default)]
    pub offset: usize,
}

/// The result of `diff_run`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// A unified diff of the run's last snapshot, uncommitted files included.
    pub patch: String,
    /// Whether anything was left out. The longest files go first.
    pub truncated: bool,
    /// Every changed file, whether `patch` has it or not.
    #[serde(default)]
    pub files: Vec<ChangedFile>,
    /// Where that one file goes on.
    pub next_offset: Option<usize>,
}

/// A file of a diff, with the numbers of its added and removed lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

/// Arguments of `get_spending`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GetSpending {
    /// How many days, up to today (UTC); 14 by default.
    pub days: Option<u16>,
}

/// The result of `get_spending`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    /// Every day, oldest first.
    pub days: Vec<DaySpending>,
}

/// One day's tokens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DaySpending {
    #[schemars(with = "String")]
    pub day: Date,
    pub by_vigne: BTreeMap<String, u64>,
    /// The conductor's, which belong to no vigne.
    #[serde(default)]
    pub conductor: u64,
    /// Of the vignes and the conductor together.
    #[serde(default)]
    pub cost: Cost,
    /// The tokens of the vignes and the conductor together.
    #[serde(default)]
    pub by_model: Vec<ModelUsage>,
}

/// Arguments of `record_usage`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordUsage {
    #[schemars(with = "Value")]
    pub call: ModelCall,
}
