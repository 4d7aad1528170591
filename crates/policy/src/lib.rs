//! Decides, with no I/O and no clock: the owner gate, routing, watching, merging and budgets.
//!
//! Each decision takes what was remembered and what GitLab shows now, and gives what to remember next and the
//! [`Effect`]s to commit with it.

pub mod background;
pub mod budget;
pub mod capsule;
pub mod ci_config;
pub mod description;
pub mod issue;
pub mod labels;
pub mod links;
pub mod mr;
pub mod page;
pub mod place;
pub mod push;
pub mod route;
pub mod schedule;
pub mod texts;
pub mod visible;

mod effect;
mod gates;
mod instruction;
mod lesson;
mod pace;
mod people;
mod read_comments;
mod run;
mod system_note;
mod unread;

#[cfg(test)]
mod examples;
#[cfg(test)]
mod histories;

pub use effect::{Effect, Intent, IssueChange, MrUpdate, NewMr, Noteable, Origin, Write, digest};
pub use gates::{ClosedGate, GivenAnswer, OpenGate, clearance_gate, failure_gate};
pub use lesson::Lesson;
pub use pace::{Glance, Pace, Urgency};
pub use people::{AccessLevel, People, Roles};
pub use run::{Activity, Clearance, Ending, Phase, ProcessFrom, Run, RunIssue};
pub use unread::Unread;
