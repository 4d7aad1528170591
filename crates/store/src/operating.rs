//! What operators read and leave for runs, and what is remembered of schedules.

use pinard_policy::schedule::Memory;
use pinard_types::{Attempt, Event, RunId};
use rusqlite::params;

use crate::{Result, Transaction, to_json};

impl Transaction<'_> {
    /// The newest events, of one run or of all, oldest first.
    pub fn last_events(&self, run: Option<&RunId>, count: u32) -> Result<Vec<Event>> {
        let mut events = match run {
            Some(run) => {
                let sql = "SELECT record FROM events WHERE record ->> 'run' = ? ORDER BY seq DESC LIMIT ?";
                self.records(sql, params![run.as_str(), count])?
            }
            None => self.records("SELECT record FROM events ORDER BY seq DESC LIMIT ?", [count])?,
        };
        events.reverse();
        Ok(events)
    }

    /// Takes a message out of the run's inbox for good, and gives it to a step. Several may get the same.
    pub fn hand_message(&mut self, at: &Attempt, event: &str, body: &str) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE run = ? AND event = ?", [at.run.as_str(), event])?;
        self.execute("INSERT INTO messages VALUES (?, ?, ?)", params![at.run.as_str(), at.step.cast_signed(), body])
            .map(drop)
    }

    /// The messages that a step has been given, oldest first.
    pub fn messages(&self, at: &Attempt) -> Result<Vec<String>> {
        let sql = "SELECT body FROM messages WHERE run = ? AND step = ? ORDER BY rowid";
        self.rows(sql, params![at.run.as_str(), at.step.cast_signed()], |row| row.get(0))
    }

    /// Whether Pinard is in the middle of assigning that issue to the bot.
    pub fn is_being_assigned(&self, vigne: &str, iid: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM outbox WHERE pending AND vigne = ? AND record ->> 'type' = 'assign' AND record ->> 'iid' = ?";
        Ok(!self.rows(sql, params![vigne, iid.cast_signed()], |_| Ok(()))?.is_empty())
    }

    /// What is remembered of a schedule.
    pub fn schedule(&self, name: &str) -> Result<Option<Memory>> {
        Ok(self.records("SELECT record FROM schedules WHERE name = ?", [name])?.pop())
    }

    /// Remembers that of a schedule.
    pub fn put_schedule(&mut self, name: &str, memory: &Memory) -> Result<()> {
        let sql = "INSERT INTO schedules VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2 WHERE record != ?2";
        self.execute(sql, params![name, to_json(memory)?]).map(drop)
    }

    /// Forgets a schedule, so that one of that name starts afresh.
    pub fn forget_schedule(&mut self, name: &str) -> Result<()> {
        self.execute("DELETE FROM schedules WHERE name = ?", [name]).map(drop)
    }
}
