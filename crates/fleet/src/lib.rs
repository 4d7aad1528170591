//! Carries tasks, events and funded model calls between machines, over NATS JetStream.
//!
//! The daemon's end is the [`Coordinator`], a worker's is a [`WorkerClient`], and a funder's is a [`Funder`].
//! JetStream does the hard parts: a work queue hands out task leases, a key that expires says that a worker lives, and
//! the object store carries commits. The daemon alone says who holds a lease, and answers nobody else about it.

mod coordinator;
mod funder;
mod link;
mod names;
mod packs;
mod protocol;
mod rpc;
mod worker_client;

pub use coordinator::Coordinator;
pub use funder::Funder;
pub use link::{Address, Link, LinkError, Role};
pub use worker_client::WorkerClient;

/// A name that nothing else has had, fit for a subject.
fn unique() -> String {
    nuid::next().to_string()
}
