//! Carries tasks, events and funded model calls between machines, over NATS JetStream.
//!
//! The daemon's end is the [`Hub`], a worker's is an [`Outpost`], and a funder's is a [`Purse`]. JetStream does the hard
//! parts: a work queue hands out tickets, a key that expires says that a worker lives, and the object store carries
//! commits. The daemon alone says who holds a ticket, and answers nobody else about it.

mod hub;
mod link;
mod names;
mod outpost;
mod packs;
mod protocol;
mod purse;
mod rpc;

pub use hub::Hub;
pub use link::{Address, Link, LinkError, Role};
pub use outpost::Outpost;
pub use purse::Purse;

/// A name that nothing else has had, fit for a subject.
fn unique() -> String {
    nuid::next().to_string()
}
