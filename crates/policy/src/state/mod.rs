//! The records that the store keeps. Their fields' names are the stored format, so a rename needs a migration.

mod gate;
mod issue;
mod mr;
mod push;
mod read_comments;
mod request;
mod restarts;
mod run;

pub use gate::{ClosedGate, GateKind, GivenAnswer, OpenGate};
pub(crate) use gate::{clearance_gate, failure_gate};
pub(crate) use issue::{GateMemory, LostStage, SentBack};
pub use issue::{IssueWatch, LostRun};
pub use mr::{Ci, MrWatch, Stage};
pub(crate) use mr::{Refusals, Retry, Ride, Train};
pub use push::{Objections, Omissions, objections_for_an_agent};
pub(crate) use read_comments::ReadComments;
pub(crate) use request::StandingReview;
pub use request::{Conversation, Request, RequestKind, RequestedMr};
pub use restarts::{Interruption, Restarts};
pub use run::{Account, Activity, Clearance, Ending, Lesson, Need, Phase, ProcessFrom, Run, RunIssue};
