//! Writes to the forge: recorded first, sent afterwards, and remembered.

use jiff::Timestamp;
use pinard_policy::{Intent, Write};
use pinard_types::VigneName;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use crate::{Result, Transaction, from_json, to_json};

/// A write in the outbox, and what became of it.
#[derive(Debug, Clone, PartialEq)]
pub struct OutboxEntry {
    pub key: String,
    pub vigne: VigneName,
    pub write: Write,
    pub pending: bool,
    /// When the forge may last have seen it. If ever, look for its result before sending it again.
    pub tried_at: Option<Timestamp>,
    /// What it made. A rewritten entry keeps the receipt of its first sending.
    pub receipt: Option<Receipt>,
    /// Why the forge refused it for good.
    pub error: Option<String>,
}

/// What a write made or changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// A note's or a pipeline's id, or an issue's or a merge request's number.
    pub id: Option<u64>,
    pub url: String,
}

impl Transaction<'_> {
    /// The entry with that key.
    pub fn entry(&self, key: &str) -> Result<Option<OutboxEntry>> {
        Ok(self.entries("key = ?", [key])?.pop())
    }

    /// The entries that have yet to be sent, oldest first.
    pub fn pending_entries(&self) -> Result<Vec<OutboxEntry>> {
        self.entries("pending", [])
    }

    /// The entries whose keys start with `prefix`.
    pub fn entries_under(&self, prefix: &str) -> Result<Vec<OutboxEntry>> {
        self.entries("key >= ?1 AND key < ?1 || char(0x10ffff)", [prefix])
    }

    /// The keys of all entries of a vigne.
    pub fn keys_of(&self, vigne: &str) -> Result<Vec<String>> {
        self.rows("SELECT key FROM outbox WHERE vigne = ?", [vigne], |row| row.get(0))
    }

    /// Records when the last request for the entry ended, and says whether the entry is still to be sent.
    pub fn mark_tried(&mut self, key: &str, at: Option<Timestamp>) -> Result<bool> {
        self.execute("UPDATE outbox SET tried = ? WHERE key = ? AND pending", [to_json(&at)?, key.to_owned()])
    }

    /// Gives up the pending entries whose keys start with `prefix`.
    pub fn withdraw_entries(&mut self, prefix: &str, reason: &str) -> Result<()> {
        let pending = self.entries_under(prefix)?.into_iter().filter(|entry| entry.pending);
        pending.into_iter().try_for_each(|entry| self.settle(&entry, Err(reason.to_owned())))
    }

    /// Records the forge's last word on an entry. One that was rewritten meanwhile stays pending.
    pub fn settle(&mut self, entry: &OutboxEntry, outcome: std::result::Result<Receipt, String>) -> Result<()> {
        let receipt = outcome.as_ref().ok().map(to_json).transpose()?;
        let sql = "UPDATE outbox SET pending = record != ?, receipt = coalesce(?, receipt), error = ? WHERE key = ?";
        self.execute(sql, params![to_json(&entry.write)?, receipt, outcome.err(), entry.key]).map(drop)
    }

    /// Queues a write. With `rewrite` it replaces a different one with its key, and any that the forge refused.
    pub(crate) fn post(&mut self, intent: &Intent, rewrite: bool) -> Result<()> {
        let sql = "INSERT INTO outbox (key, vigne, record) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE \
                   SET record = ?3, pending = 1, error = NULL WHERE ?4 AND (record != ?3 OR error IS NOT NULL)";
        self.changes.has_new_writes |= !rewrite
            & self.execute(sql, params![intent.key, intent.vigne.as_str(), to_json(&intent.write)?, rewrite])?;
        Ok(())
    }

    fn entries(&self, condition: &str, params: impl Params) -> Result<Vec<OutboxEntry>> {
        let sql = format!(
            "SELECT key, vigne, record, pending, tried, receipt, error FROM outbox WHERE {condition} ORDER BY seq"
        );
        self.rows(&sql, params, |row| {
            Ok(OutboxEntry {
                key: row.get(0)?,
                vigne: row.get::<_, String>(1)?.into(),
                write: from_json(row, 2)?,
                pending: row.get(3)?,
                tried_at: from_json(row, 4)?,
                receipt: from_json(row, 5)?,
                error: row.get(6)?,
            })
        })
    }
}
