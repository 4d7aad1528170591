//! What has been spent, and whether the vignoble is paused.

use jiff::{Timestamp, civil::Date};
use pinard_api::RunId;
use pinard_policy::budget::{self, Budgets, Ledger};
use rusqlite::params;

use crate::{Result, Transaction, from_json};

/// An agent reports its own usage, and no report may overflow a column.
const MOST_TOKENS: u64 = 1 << 53;

/// What one vigne spent on one day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spending {
    pub day: Date,
    pub vigne: String,
    pub tokens: u64,
}

impl Transaction<'_> {
    /// Adds to a run's tokens, and to those of its vigne on that day.
    pub fn spend(&mut self, run: &RunId, tokens: u64, now: Timestamp) -> Result<()> {
        let Some(run) = self.update_run(run, |run| run.tokens = run.tokens.saturating_add(tokens))? else {
            return Ok(());
        };
        let sql = "INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tokens = min(tokens + ?3, ?4)";
        let (day, tokens) = (budget::day(now).to_string(), tokens.min(MOST_TOKENS).cast_signed());
        self.execute(sql, params![day, run.vigne, tokens, MOST_TOKENS.cast_signed()]).map(drop)
    }

    /// What was spent from `first` to `last`, by day and vigne.
    pub fn spending(&self, first: Date, last: Date) -> Result<Vec<Spending>> {
        let sql = "SELECT json_quote(day), vigne, tokens FROM spending WHERE day BETWEEN ? AND ? ORDER BY day, vigne";
        self.rows(sql, [first.to_string(), last.to_string()], |row| {
            Ok(Spending { day: from_json(row, 0)?, vigne: row.get(1)?, tokens: row.get::<_, i64>(2)?.cast_unsigned() })
        })
    }

    /// What all vignes have spent on the day of `now`.
    pub fn tokens_today(&self, now: Timestamp) -> Result<u64> {
        let today = budget::day(now);
        Ok(self.spending(today, today)?.iter().map(|spent| spent.tokens).fold(0, u64::saturating_add))
    }

    /// Whether an operator has paused the vignoble.
    pub fn is_paused(&self) -> Result<bool> {
        Ok(!self.rows("SELECT 1 FROM switches WHERE name = 'paused'", [], |_| Ok(()))?.is_empty())
    }

    /// Pauses the vignoble, or resumes it.
    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        let sql = if paused {
            "INSERT OR IGNORE INTO switches VALUES ('paused')"
        } else {
            "DELETE FROM switches WHERE name = 'paused'"
        };
        self.execute(sql, []).map(drop)
    }

    /// Where a run stands against `budgets`; none if there is no such run.
    pub fn ledger(&self, id: &RunId, budgets: Budgets, now: Timestamp) -> Result<Option<Ledger>> {
        let Some(run) = self.run(id)? else { return Ok(None) };
        let taken =
            self.records("SELECT record FROM inbox JOIN events ON id = event WHERE run = ? AND taken", [id.as_str()])?;
        let rounds = taken.into_iter().filter(budget::is_a_round).count() as u64;
        let (tokens_today, paused, capsule) = (self.tokens_today(now)?, self.is_paused()?, self.capsule_of(&run)?);
        Ok(Some(Ledger { run, budgets, rounds, tokens_today, paused, capsule, now }))
    }
}
