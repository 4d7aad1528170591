//! Whose task gets the next free worker.

use std::collections::{BTreeMap, HashMap};

/// The tasks that have a worker or wait for one, each known by its number.
#[derive(Debug, Default)]
pub struct Queue {
    /// Number to vigne, and so oldest first.
    waiting: BTreeMap<u64, String>,
    working: HashMap<u64, String>,
    /// When each vigne last got a worker, on the scale of `counter`.
    served: HashMap<String, u64>,
    counter: u64,
}

impl Queue {
    /// Adds a waiting task, and gives its number.
    pub fn join(&mut self, vigne: &str) -> u64 {
        self.counter += 1;
        self.waiting.insert(self.counter, vigne.to_owned());
        self.counter
    }

    /// Takes a task out, whether it waits or works.
    pub fn leave(&mut self, number: u64) {
        self.waiting.remove(&number);
        self.working.remove(&number);
    }

    /// Gives a worker to the task that is next, if fewer than `workers` are busy.
    ///
    /// The vigne with the fewest at work goes first, then the one that was served longest ago, and of its tasks the oldest.
    pub fn admit(&mut self, workers: usize) -> Option<u64> {
        if self.working.len() >= workers {
            return None;
        }
        let at_work = |vigne: &String| self.working.values().filter(|it| *it == vigne).count();
        let (&number, _) = self.waiting.iter().min_by_key(|(_, vigne)| (at_work(vigne), self.served.get(*vigne)))?;
        let vigne = self.waiting.remove(&number)?;
        self.counter += 1;
        self.served.insert(vigne.clone(), self.counter);
        self.working.insert(number, vigne);
        Some(number)
    }
}
