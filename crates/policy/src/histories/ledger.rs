//! The store's part: an event's id and a write's key count once.

use std::collections::BTreeSet;

use serde::{Serialize, de::DeserializeOwned};

use crate::Effect;

#[derive(Default)]
pub struct Ledger(BTreeSet<String>);

impl Ledger {
    /// The effects less the events and writes that were committed before.
    pub fn commit(&mut self, mut effects: Vec<Effect>) -> Vec<Effect> {
        effects.retain(|effect| match effect {
            Effect::Log(event) | Effect::Deliver(event) => self.0.insert(event.id.clone()),
            Effect::Write(intent) => self.0.insert(intent.key.clone()),
            _ => true,
        });
        effects
    }

    pub fn entries(&self) -> usize {
        self.0.len()
    }
}

/// A record as a restarted daemon reads it.
pub fn stored<T: Serialize + DeserializeOwned>(record: &T) -> T {
    serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap()
}
