//! The forge's own API, as a task's programs may use it through the broker.
//!
//! No request is forwarded. The adapter matches each against a list of routes, and then has it carried out as an
//! action, or answers it from a read that it words itself.

pub mod rest;

use std::collections::BTreeMap;

use async_trait::async_trait;
use pinard_types::{
    ActionError, ApiReply, ApiRequest, BranchName, ItemRef,
    action::{CreateIssue, OpenMr, UpdateIssue, UpdateMr},
};
use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, Note};

/// All that a run may reach.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The project's path now, and when the run began.
    pub path: String,
    pub first_path: String,
    pub issue: Option<u64>,
    /// The issue's title and description as they were approved.
    pub approved_text: (String, String),
    /// Oldest first.
    pub mrs: Vec<u64>,
    pub branch: BranchName,
    pub target: BranchName,
}

/// Why a task's request gave nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TaskApiError {
    #[error(transparent)]
    Action(#[from] ActionError),
    #[error(transparent)]
    Forge(#[from] Error),
}

/// The result of a task's request.
pub type TaskResult<T> = std::result::Result<T, TaskApiError>;

impl TaskApiError {
    pub fn invalid(why: impl ToString) -> Self {
        ActionError::Invalid(why.to_string()).into()
    }

    pub fn refused(why: impl ToString) -> Self {
        ActionError::Refused(why.to_string()).into()
    }
}

impl From<TaskApiError> for ApiReply {
    /// As a forge would word it, so that its clients show the reason.
    fn from(error: TaskApiError) -> Self {
        let status = match &error {
            TaskApiError::Action(ActionError::Invalid(_)) => 400,
            TaskApiError::Action(ActionError::Refused(_)) => 403,
            TaskApiError::Forge(error) if error.kind == ErrorKind::NotFound => 404,
            // Clients repeat a request after a 5xx, and a write must not be made twice.
            _ => 422,
        };
        Self { status, body: json!({"message": format!("Pinard: {error}")}) }
    }
}

/// A change that a task asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum TaskWrite {
    Comment { on: ItemRef, body: String },
    Reply { mr: u64, discussion_id: String, body: String },
    UpdateIssue(UpdateIssue),
    CreateIssue(CreateIssue),
    OpenMr(OpenMr),
    UpdateMr(UpdateMr),
    RetryJobs,
}

/// What such a change has made or changed.
#[derive(Debug, Default)]
pub struct Written {
    /// A note's id, or an issue's or a merge request's number.
    pub id: Option<u64>,
    pub url: String,
}

/// The task that asks, with the rules that hold for it on every forge.
#[async_trait]
pub trait Requester: Send + Sync {
    fn scope(&self) -> &Scope;

    /// Makes a change as the run's own action.
    async fn write(&self, write: TaskWrite) -> TaskResult<Written>;

    /// Those of the notes that the task may read, by id, each with the text to show.
    async fn readable(&self, notes: Vec<Note>) -> TaskResult<BTreeMap<u64, String>>;

    /// The title and the description of one of its merge requests, as far as the task may read them.
    async fn mr_text(&self, iid: u64) -> TaskResult<[String; 2]>;
}

/// Answers a task's calls of the forge's API.
#[async_trait]
pub trait TaskApi: Send + Sync {
    async fn serve(&self, request: &ApiRequest, task: &dyn Requester) -> TaskResult<ApiReply>;
}

/// The parameters of a task's request, which clients send in many shapes.
#[derive(Clone, Copy)]
pub struct Params<'a>(pub &'a Map<String, Value>);

impl Params<'_> {
    pub fn has(self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.0.get(name).and_then(as_text)
    }

    pub fn required(self, name: &str) -> TaskResult<String> {
        let given = self.text(name).filter(|text| !text.trim().is_empty());
        given.ok_or_else(|| TaskApiError::invalid(format!("{name} is missing")))
    }

    /// A list, or a text with commas.
    pub fn list(self, name: &str) -> Vec<String> {
        let items = self.0.get(name).map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let joined = items.unwrap_or_default().iter().filter_map(as_text).collect::<Vec<_>>().join(",");
        joined.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// Refuses any parameter but these. `whose` is such as "an issue's".
    pub fn only(self, whose: &str, open: &[&str]) -> TaskResult<()> {
        let refusal = |name| format!("a task cannot set {whose} {name}; it can set {}", open.join(", "));
        self.0
            .keys()
            .find(|name| !open.contains(&name.as_str()))
            .map(refusal)
            .map(TaskApiError::refused)
            .map_or(Ok(()), Err)
    }

    /// Whether it asks for a later page of a list whose first page held it all.
    pub fn is_past_the_end(self) -> bool {
        self.text("page").is_some_and(|page| page != "1")
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The number in a route, if it is among the run's `own`.
pub fn own_number<'a>(given: &str, kind: &str, own: impl IntoIterator<Item = &'a u64>) -> TaskResult<u64> {
    let found = own.into_iter().find(|iid| iid.to_string() == given);
    found.copied().ok_or_else(|| TaskApiError::refused(format!("{kind} {given} is not this run's own")))
}

/// An object with only these fields, which are set apart by white space.
pub fn only_fields(mut value: Value, fields: &str) -> Value {
    if let Value::Object(map) = &mut value {
        map.retain(|name, _| fields.split_whitespace().any(|field| field == name));
    }
    value
}

/// Leaves those of a forge's comments that are [readable](Requester::readable), each with the text that was judged.
pub fn keep_readable(comments: &mut Vec<Value>, readable: &BTreeMap<u64, String>) {
    comments.retain_mut(|comment| {
        let text = comment["id"].as_u64().and_then(|id| readable.get(&id));
        text.inspect(|text| comment["body"] = json!(text)).is_some()
    });
}

/// What a forge says of a merge request, with any title and description [as they were judged](Requester::mr_text).
pub async fn with_judged_text(mut mr: Value, iid: u64, task: &dyn Requester) -> TaskResult<Value> {
    if let Some(fields) = mr.as_object_mut().filter(|fields| fields.contains_key("title")) {
        let [title, description] = task.mr_text(iid).await?;
        for (name, text) in [("title", &title), ("description", &description), ("body", &description)] {
            fields.entry(name).and_modify(|field| *field = json!(text));
        }
    }
    Ok(mr)
}

/// Cuts each account in a forge's answer down to its id and its username, which is under `key`. The rest of a profile
/// is text that its owner can change at any time, and that nobody has approved.
pub fn without_profiles(value: Value, key: &str) -> Value {
    match value {
        Value::Object(map) if map.contains_key(key) => only_fields(map.into(), &format!("id {key}")),
        Value::Object(map) => map.into_iter().map(|(name, inner)| (name, without_profiles(inner, key))).collect(),
        Value::Array(items) => items.into_iter().map(|item| without_profiles(item, key)).collect(),
        plain => plain,
    }
}
