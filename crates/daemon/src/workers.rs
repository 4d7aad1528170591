//! The slots for agent and shell tasks on the daemon's machine, handed out in the order that the policy's queue gives.

use std::{collections::HashMap, sync::Mutex};

use pinard_policy::budget::Queue;
use tokio_util::sync::CancellationToken;

use crate::estate::{Estate, lock};

#[derive(Default)]
pub(crate) struct Workers(Mutex<Line>);

#[derive(Default)]
struct Line {
    queue: Queue,
    /// By ticket, what fires when its turn comes.
    calls: HashMap<u64, CancellationToken>,
}

/// A place in the queue, and once it is called a worker. Dropping it gives up either.
pub(crate) struct Ticket<'a> {
    estate: &'a Estate,
    number: u64,
    call: CancellationToken,
}

impl<'a> Ticket<'a> {
    pub fn take(estate: &'a Estate, vigne: &str) -> Self {
        let call = CancellationToken::new();
        let number = {
            let mut line = lock(&estate.workers.0);
            let number = line.queue.join(vigne);
            line.calls.insert(number, call.clone());
            number
        };
        call_next(estate);
        Self { estate, number, call }
    }

    pub async fn called(&self) {
        self.call.cancelled().await;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut line = lock(&self.estate.workers.0);
        line.queue.leave(self.number);
        line.calls.remove(&self.number);
        drop(line);
        call_next(self.estate);
    }
}

/// Fills every free place.
pub(crate) fn call_next(estate: &Estate) {
    let (workers, mut line) = (estate.limits().workers, lock(&estate.workers.0));
    while let Some(number) = line.queue.admit(workers) {
        line.calls.remove(&number).inspect(|call| call.cancel());
    }
}
