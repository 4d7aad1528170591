//! The people of a history, and its ids and times.

use jiff::Timestamp;
use pinard_forge::{Change, Note};

use crate::examples::{at, user};

pub const OWNER: &str = "alice";
pub const BOT: &str = "pinard";
pub const ANYONE: &[&str] = &[OWNER, OWNER, "bob", "mallory", BOT];

pub fn is_trusted(name: &str) -> bool {
    matches!(name, OWNER | "bob")
}

#[derive(Default)]
pub struct Counter {
    pub second: i64,
    last_id: u64,
}

impl Counter {
    pub fn now(&self) -> Timestamp {
        at(self.second)
    }

    pub fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn comment(&mut self, by: &str, body: &str) -> Note {
        let (id, now) = (self.id(), self.now());
        Note { id, body: body.into(), author: user(by), created_at: now, ..Note::default() }
    }

    pub fn record(&mut self, by: &str, change: Change) -> Note {
        Note { change: Some(change), ..self.comment(by, "") }
    }
}
