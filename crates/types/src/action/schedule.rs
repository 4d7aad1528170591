//! The arguments and results of the actions on schedules. The comments on fields are shown to models.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::RunId;

/// An entry of schedules.yaml, and the arguments of `create_schedule`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    #[serde(default)]
    pub name: String,
    /// The vigne's name.
    pub project: String,
    /// Five fields, such as `0 6 * * MON`.
    pub cron: String,
    /// A name such as Europe/Paris. By default the daemon's own.
    pub timezone: Option<String>,
    /// What to do, in words.
    pub prompt: Option<String>,
    /// The name of the process to run.
    pub process: Option<String>,
    /// The process's inputs.
    pub args: Option<Map<String, Value>>,
    pub parcelle: Option<String>,
    /// True by default.
    pub enabled: Option<bool>,
    /// True to fire only the first time.
    pub once: Option<bool>,
}

/// Arguments of `get_schedules`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GetSchedules {}

/// Arguments of `remove_schedule`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RemoveSchedule {
    pub name: String,
}

/// The result of each action on schedules.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Schedules {
    pub schedules: Vec<ScheduleStatus>,
}

/// A schedule, and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleStatus {
    #[serde(flatten)]
    pub schedule: Schedule,
    /// Null if it will not fire again.
    #[schemars(with = "Option<String>")]
    pub next: Option<Timestamp>,
    pub last_run: Option<RunId>,
}
