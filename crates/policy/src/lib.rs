//! Every rule, with no I/O and no clock: the owner gate, routing, watching, merging, budgets and a run's lifecycle.
//!
//! Each decision takes what was remembered and what the forge shows now, and gives what to remember next and the
//! [`Effect`]s to commit with it. What is remembered is defined in one place, `state`, and changed only by the rules.

pub mod background;
pub mod budget;
pub mod capsule;
pub mod ci_config;
pub mod description;
pub mod evidence;
pub mod expiry;
pub mod issue;
pub mod labels;
pub mod links;
pub mod mr;
pub mod page;
pub mod placement;
pub mod prices;
pub mod quotes;
pub mod recovery;
pub mod report;
pub mod request;
pub mod review;
pub mod route;
pub mod run;
pub mod schedule;
pub mod texts;
pub mod visible;

mod ask;
mod effect;
mod instruction;
mod orders;
mod people;
mod poll_schedule;
mod state;
mod unread;
mod write;

#[cfg(test)]
mod examples;
#[cfg(test)]
mod histories;

pub use effect::{Effect, Origin};
pub use orders::{AskedGate, Gates};
pub use people::{People, Requester, owner_of_work};
pub use poll_schedule::{Fingerprint, PollSchedule, Urgency};
pub use state::*;
pub use unread::Unread;
pub use write::{Intent, IssueChange, MrUpdate, NewMr, Write, digest};
