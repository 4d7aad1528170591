//! The event log, and the runs' inboxes.

use std::collections::BTreeSet;

use pinard_types::{Event, EventPage, RunId};
use rusqlite::params;

use crate::{Result, Transaction, from_json, to_json};

impl Transaction<'_> {
    /// The next stretch of the log after the cursor `after`.
    pub fn events(&self, after: u64) -> Result<EventPage> {
        let sql = "SELECT record, seq FROM events WHERE seq > ? ORDER BY seq LIMIT 500";
        let rows = self.rows(sql, [after.cast_signed()], |row| Ok((from_json(row, 0)?, row.get::<_, i64>(1)?)))?;
        let cursor = rows.last().map_or(after, |(_, seq)| seq.cast_unsigned());
        Ok(EventPage { events: rows.into_iter().map(|(event, _)| event).collect(), cursor })
    }

    /// The first event that `reader` has yet to deal with. A new reader starts at the end of the log.
    pub fn next_event_for(&mut self, reader: &str) -> Result<Option<Event>> {
        self.execute("INSERT OR IGNORE INTO cursors SELECT ?, coalesce(max(seq), 0) FROM events", [reader])?;
        let sql =
            "SELECT record FROM events WHERE seq > (SELECT seq FROM cursors WHERE reader = ?) ORDER BY seq LIMIT 1";
        Ok(self.records(sql, [reader])?.pop())
    }

    /// Records that `reader` has dealt with the log up to that event.
    pub fn advance_reader(&mut self, reader: &str, event: &str) -> Result<()> {
        self.execute("UPDATE cursors SET seq = (SELECT seq FROM events WHERE id = ?) WHERE reader = ?", [event, reader])
            .map(drop)
    }

    /// Makes `reader` a new one again.
    pub fn forget_reader(&mut self, reader: &str) -> Result<()> {
        self.execute("DELETE FROM cursors WHERE reader = ?", [reader]).map(drop)
    }

    /// The events that wait for a run, oldest first.
    pub fn inbox(&self, run: &RunId) -> Result<Vec<Event>> {
        self.records(
            "SELECT record FROM inbox JOIN events ON id = event WHERE run = ? AND NOT taken ORDER BY seq",
            [run.as_str()],
        )
    }

    /// Takes an event out of an inbox, once the run's journal holds it.
    pub fn take_event(&mut self, run: &RunId, event: &str) -> Result<()> {
        self.execute("UPDATE inbox SET taken = 1 WHERE run = ? AND event = ?", [run.as_str(), event]).map(drop)
    }

    /// Leaves in a run's inbox exactly the events that are not among `taken`.
    pub fn set_taken_events(&mut self, run: &RunId, taken: &BTreeSet<String>) -> Result<()> {
        let sql =
            "UPDATE inbox SET taken = NOT taken WHERE run = ? AND taken != (event IN (SELECT value FROM json_each(?)))";
        self.execute(sql, params![run.as_str(), to_json(taken)?]).map(drop)
    }

    /// Puts a logged event in its run's inbox.
    pub(crate) fn queue_event(&mut self, event: &Event) -> Result<()> {
        let Some(run) = &event.run else { return Ok(()) };
        let head = event.sha.as_ref().filter(|_| event.kind.is_about_the_head());
        self.execute(
            "INSERT OR IGNORE INTO inbox (run, event, head) VALUES (?, ?, ?)",
            params![run.as_str(), event.id, head],
        )?;
        self.changes.woken.insert(run.clone());
        Ok(())
    }

    /// Whether the event is new.
    pub(crate) fn log(&mut self, event: &Event) -> Result<bool> {
        // An ignored insert would still advance the sequence, and so cost a sync.
        let sql = "INSERT INTO events (id, record) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM events WHERE id = ?1)";
        let is_new = self.execute(sql, params![event.id, to_json(event)?])?;
        if is_new {
            self.changes.events.push(event.clone());
        }
        Ok(is_new)
    }

    pub(crate) fn drop_stale(&self, run: &RunId, head: &str) -> Result<()> {
        self.execute("DELETE FROM inbox WHERE run = ? AND head != ?", [run.as_str(), head]).map(drop)
    }
}
