//! The actions' arguments. The comments on fields are shown to models.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value};

use crate::RunId;

/// Arguments of `read_issue`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadIssue {
    /// The vigne's name. A run leaves it out, since it can reach only its own.
    pub project: Option<String>,
    /// The issue's number. A run leaves it out for its own, and can also read those that its own links to.
    #[serde(default, deserialize_with = "number", alias = "issue", alias = "issueId", alias = "issue_iid")]
    pub iid: Option<u64>,
}

/// Arguments of `update_issue`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UpdateIssue {
    /// The vigne's name. A run leaves it out, since it can reach only its own.
    pub project: Option<String>,
    /// The issue's number. Leave it out for the run's own.
    #[serde(deserialize_with = "number", alias = "issue", alias = "issueId", alias = "issue_iid")]
    pub iid: Option<u64>,
    /// A comment to post, in Markdown.
    pub comment: Option<String>,
    /// True if the comment asks for an answer: whoever asked for the work is then mentioned.
    pub question: bool,
    /// Labels to add.
    #[serde(alias = "add_labels")]
    pub labels: Vec<String>,
    /// Labels to remove.
    pub remove_labels: Vec<String>,
    /// The state to put the issue in.
    pub state: Option<IssueState>,
    /// The username to assign, or an empty string for nobody.
    pub assignee: Option<String>,
}

/// Open or closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IssueState {
    #[serde(alias = "open", alias = "reopen")]
    Opened,
    #[serde(alias = "close")]
    Closed,
}

/// Arguments of `create_issue`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CreateIssue {
    /// The vigne's name. A run leaves it out, since it can reach only its own.
    pub project: Option<String>,
    pub title: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub labels: Vec<String>,
}

/// Arguments of `push`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// The commit message for uncommitted changes.
    pub message: Option<String>,
    /// True to make one commit with that message of all that the forge does not have yet, as after a push rule's refusal.
    #[serde(default)]
    pub reword: bool,
}

/// Arguments of `open_mr`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenMr {
    /// Also the commit message for uncommitted changes. By default the issue's title.
    pub title: Option<String>,
    /// What changed and why, in Markdown.
    pub description: Option<String>,
    /// The `report` of `check_tests`. Only a process can give it.
    #[schemars(skip)]
    pub evidence: Option<String>,
    /// True to make one commit with that title of all that the forge does not have yet, as after a push rule's refusal.
    #[serde(default)]
    pub reword: bool,
}

/// Arguments of `update_mr`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UpdateMr {
    /// The new title. A draft stays a draft.
    pub title: Option<String>,
    /// The whole new description, in Markdown. Keep what people have added to it.
    pub description: Option<String>,
}

/// Arguments of `save_lesson`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SaveLesson {
    /// The lesson, in one sentence.
    pub title: String,
}

/// Arguments of `track_mr`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrackMr {
    /// The merge request's number. Leave it out for the one from the run's branch.
    #[serde(default, deserialize_with = "number", alias = "iid", alias = "mrIid", alias = "mr_iid")]
    pub mr: Option<u64>,
    /// The run that tends it. A run leaves this out.
    #[serde(default, alias = "session")]
    pub run: Option<RunId>,
}

/// Arguments of `untrack_mr`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UntrackMr {
    /// The merge request's number.
    pub mr: u64,
    pub run: RunId,
}

/// Arguments of `reply`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// The `discussion_id` of the comment to answer. Leave it out for the one that started the run, or for a plain comment.
    #[serde(default)]
    pub discussion_id: String,
    /// The answer, in Markdown.
    pub body: String,
    /// The `report` of `check_tests`. Only a process can give it.
    #[schemars(skip)]
    pub evidence: Option<String>,
}

/// Arguments of `retry_jobs`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RetryJobs {}

/// Arguments of `tidy`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tidy {}

/// Arguments of `sync_branch`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SyncBranch {
    /// True to take in the target branch as well.
    #[serde(default)]
    pub target: bool,
}

/// Arguments of `aoc_notify`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notify {
    #[serde(alias = "text")]
    pub message: String,
}

/// Arguments of `start_run`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spawn {
    /// The vigne's name.
    pub project: String,
    /// The number of the issue to work on.
    #[serde(default, deserialize_with = "number")]
    pub issue: Option<u64>,
    /// What to do, in words.
    pub prompt: Option<String>,
    /// The name of the process to run.
    pub process: Option<String>,
    /// Inputs, merged over the default ones.
    #[serde(default)]
    pub args: Map<String, Value>,
    pub parcelle: Option<String>,
    pub target_branch: Option<String>,
    pub run_id: Option<RunId>,
    /// The process itself, when the caller has it in a file.
    #[schemars(skip)]
    pub source: Option<ProcessSource>,
}

/// A process file with everything that it imports.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessSource {
    /// The key in `files` of the file to start from.
    pub entry: String,
    /// Text by relative path, with `/` between the parts and no `..`.
    pub files: BTreeMap<String, String>,
}

/// Arguments of `answer_breakpoint`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub run: RunId,
    /// One of the gate's options.
    pub option: String,
    /// Free text for the process.
    pub response: Option<String>,
    /// The gate's step, when several are open. By default the oldest.
    pub step: Option<u64>,
    /// The `gate_id` in the event or the status that showed the question. The answer then counts for no other gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate_id: Option<String>,
    /// Who answers. By default the owner.
    #[schemars(skip)]
    pub by: Option<String>,
}

/// Arguments of `create_cuvee`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CreateCuvee {
    /// The vigne's name. It may be left out if there is only one.
    pub project: Option<String>,
    /// With or without `cuvee/`.
    pub name: String,
}

/// Arguments of `open_cuvee_mr`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenCuveeMr {
    /// The vigne's name. It may be left out if there is only one.
    pub project: Option<String>,
    /// With or without `cuvee/`.
    pub name: String,
    pub title: Option<String>,
}

/// Arguments of `list_cuvees`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListCuvees {
    /// The vigne's name. Leave it out for all.
    pub project: Option<String>,
}

/// Arguments of `rewind_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rewind {
    pub run: RunId,
    /// The first step to run again.
    pub step: u64,
}

/// Arguments of `upgrade_run`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upgrade {
    pub run: RunId,
    /// The process itself, when the caller has it in a file.
    #[schemars(skip)]
    pub source: Option<ProcessSource>,
}

/// Arguments of `kill_worker`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub run: RunId,
}

/// Arguments of `pause`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {}

/// Arguments of `resume`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resume {}

/// A run's inputs are all text, and empty when unknown, so `12`, `"12"`, `"#12"` and `""` are all understood.
pub(super) fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = match &value {
        Value::Null => return Ok(None),
        Value::String(text) if text.trim().is_empty() => return Ok(None),
        Value::String(text) => text.trim().trim_start_matches(['#', '!']).parse().ok(),
        other => other.as_u64(),
    };
    number.map(Some).ok_or_else(|| D::Error::custom(format!("{value} is not a number")))
}
