//! Writes to GitLab: recorded first, sent afterwards, and remembered.

use jiff::Timestamp;
use pinard_policy::{Intent, Write};
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use crate::{Result, Transaction, from_json, to_json};

/// A write in the outbox, and what became of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Letter {
    pub key: String,
    pub vigne: String,
    pub write: Write,
    pub pending: bool,
    /// When GitLab may last have seen it. If ever, look for its result before sending it again.
    pub tried_at: Option<Timestamp>,
    /// What it made. A rewritten letter keeps the receipt of its first sending.
    pub receipt: Option<Receipt>,
    /// Why GitLab refused it for good.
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
    /// The letter with that key.
    pub fn letter(&self, key: &str) -> Result<Option<Letter>> {
        Ok(self.letters("key = ?", [key])?.pop())
    }

    /// The letters that have yet to be sent, oldest first.
    pub fn pending_letters(&self) -> Result<Vec<Letter>> {
        self.letters("pending", [])
    }

    /// The letters whose keys start with `prefix`.
    pub fn letters_under(&self, prefix: &str) -> Result<Vec<Letter>> {
        self.letters("key >= ?1 AND key < ?1 || char(0x10ffff)", [prefix])
    }

    /// Records when the last request for the letter ended, and says whether the letter is still to be sent.
    pub fn mark_tried(&mut self, key: &str, at: Option<Timestamp>) -> Result<bool> {
        self.execute("UPDATE outbox SET tried = ? WHERE key = ? AND pending", [to_json(&at)?, key.to_owned()])
    }

    /// Gives up the pending letters whose keys start with `prefix`.
    pub fn withdraw_letters(&mut self, prefix: &str, reason: &str) -> Result<()> {
        let pending = self.letters_under(prefix)?.into_iter().filter(|letter| letter.pending);
        pending.into_iter().try_for_each(|letter| self.settle(&letter, Err(reason.to_owned())))
    }

    /// Records GitLab's last word on a letter. One that was rewritten meanwhile stays pending.
    pub fn settle(&mut self, letter: &Letter, outcome: std::result::Result<Receipt, String>) -> Result<()> {
        let receipt = outcome.as_ref().ok().map(to_json).transpose()?;
        let sql = "UPDATE outbox SET pending = record != ?, receipt = coalesce(?, receipt), error = ? WHERE key = ?";
        self.execute(sql, params![to_json(&letter.write)?, receipt, outcome.err(), letter.key]).map(drop)
    }

    /// Queues a write. With `rewrite` it replaces a different one with its key, and any that GitLab refused.
    pub(crate) fn post(&mut self, intent: &Intent, rewrite: bool) -> Result<()> {
        let sql = "INSERT INTO outbox (key, vigne, record) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE \
                   SET record = ?3, pending = 1, error = NULL WHERE ?4 AND (record != ?3 OR error IS NOT NULL)";
        self.changes.letters |=
            !rewrite & self.execute(sql, params![intent.key, intent.vigne, to_json(&intent.write)?, rewrite])?;
        Ok(())
    }

    fn letters(&self, condition: &str, params: impl Params) -> Result<Vec<Letter>> {
        let sql = format!(
            "SELECT key, vigne, record, pending, tried, receipt, error FROM outbox WHERE {condition} ORDER BY seq"
        );
        self.rows(&sql, params, |row| {
            Ok(Letter {
                key: row.get(0)?,
                vigne: row.get(1)?,
                write: from_json(row, 2)?,
                pending: row.get(3)?,
                tried_at: from_json(row, 4)?,
                receipt: from_json(row, 5)?,
                error: row.get(6)?,
            })
        })
    }
}
