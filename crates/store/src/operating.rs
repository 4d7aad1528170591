//! What operators read and leave for runs, and what is remembered of schedules.

use pinard_api::{Event, RunId};
use pinard_policy::schedule::Memory;
use rusqlite::params;

use crate::{Result, Transaction, to_json};

impl Transaction<'_> {
    /// The newest events, of one run or of all, oldest first.
    pub fn last_events(&self, run: Option<&RunId>, count: u32) -> Result<Vec<Event>> {
        let sql = "SELECT record FROM events WHERE ?1 IS NULL OR record ->> 'run' = ?1 ORDER BY seq DESC LIMIT ?2";
        let mut events = self.records(sql, params![run.map(RunId::as_str), count])?;
        events.reverse();
        Ok(events)
    }

    /// Takes an event out of an inbox for good, since it has reached the run by another way than its journal.
    pub fn withdraw_event(&mut self, run: &RunId, event: &str) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE run = ? AND event = ?", [run.as_str(), event]).map(drop)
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

    /// Forgets all schedules but these, so that one that is added again starts afresh.
    pub fn keep_schedules(&mut self, names: &[&str]) -> Result<()> {
        self.execute("DELETE FROM schedules WHERE name NOT IN (SELECT value FROM json_each(?))", [to_json(&names)?])
            .map(drop)
    }
}
