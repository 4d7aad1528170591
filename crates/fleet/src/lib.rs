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

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use hub::Hub;
pub use link::{Address, Link, LinkError, Role};
pub use outpost::Outpost;
pub use purse::Purse;

/// None of these locks guards more than a map or a few numbers, which a panic cannot leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A name that nothing else has had, fit for a subject.
fn unique() -> String {
    nuid::next().to_string()
}
