//! The slots for agent and shell tasks on the daemon's machine, handed out in the order that the policy's queue gives.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use pinard_policy::budget::Queue;
use tokio_util::sync::CancellationToken;

use crate::Context;

pub(crate) struct Slots {
    context: Arc<Context>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    queue: Queue,
    /// By permit, what fires when its turn comes.
    turns: HashMap<u64, CancellationToken>,
}

/// A place in the queue, and once it is granted a slot. Dropping it gives up either.
pub(crate) struct SlotPermit<'a> {
    slots: &'a Slots,
    number: u64,
    turn: CancellationToken,
}

impl Slots {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, waiting: Mutex::default() }
    }

    pub fn request(&self, vigne: &str) -> SlotPermit<'_> {
        let (turn, mut waiting) = (CancellationToken::new(), self.waiting.lock());
        let number = waiting.queue.join(vigne);
        waiting.turns.insert(number, turn.clone());
        drop(waiting);
        self.fill();
        SlotPermit { slots: self, number, turn }
    }

    /// Grants every free slot.
    pub fn fill(&self) {
        let (workers, mut waiting) = (self.context.limits().workers, self.waiting.lock());
        while let Some(number) = waiting.queue.admit(workers) {
            waiting.turns.remove(&number).inspect(|turn| turn.cancel());
        }
    }
}

impl SlotPermit<'_> {
    pub async fn granted(&self) {
        self.turn.cancelled().await;
    }
}

impl Drop for SlotPermit<'_> {
    fn drop(&mut self) {
        let mut waiting = self.slots.waiting.lock();
        waiting.queue.leave(self.number);
        waiting.turns.remove(&self.number);
        drop(waiting);
        self.slots.fill();
    }
}
