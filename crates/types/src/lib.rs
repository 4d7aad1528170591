//! The shared vocabulary: tasks, events, the catalogue of actions and the five interfaces.
//!
//! The interfaces are [`Executor`], [`Broker`], [`Model`], [`Control`] and [`Clock`]. What crosses them is
//! serialisable and names no folder of the sender, so either side may live on another machine. [`Fleet`] finds
//! the executors there.

pub mod action;
pub mod model;
pub mod patch;
pub mod text;

mod agent;
mod backoff;
mod branch;
mod broker;
mod broker_request;
mod clock;
mod control;
mod event;
mod fleet;
mod gate;
mod hosts;
mod ids;
mod inputs;
mod money;
mod names;
mod needs;
mod sandbox;
mod status;
mod task;
mod task_error;
mod usage;
mod webhook;

pub use agent::*;
pub use backoff::Backoff;
pub use branch::{BranchLog, BranchProgress, Move, Unpushed};
pub use broker::{ActionError, Broker, TranscriptEntry};
pub use broker_request::*;
pub use clock::{Clock, ManualClock, SystemClock};
pub use control::*;
pub use event::{Event, EventKind, FailedJob, ReviewNote};
pub use fleet::*;
pub use gate::{Gate, UnknownOption, Verdict, gate_flag};
pub use hosts::{HostPattern, allow_command};
pub use ids::{Attempt, BadName, RunId, check_branch, check_name};
pub use inputs::Inputs;
pub use model::{Model, Usage};
pub use money::{Cost, Dollars};
pub use names::{BranchName, ItemRef, Sha, VigneName};
pub use needs::{NeedKind, NeedStatus};
pub use sandbox::{Cache, Isolation, Network, ResourceLimits, SandboxSettings};
pub use status::*;
pub use task::{
    AgentSpec, AgentWork, Checkout, Earlier, Executor, GateResponse, Identity, Include, ShellOutput, ShellSpec,
    Snapshot, Task, TaskOutcome, Work,
};
pub use task_error::{TaskError, TaskErrorKind};
pub use usage::{ModelCall, ModelUsage};
pub use webhook::{Delivery, Webhooks};
