//! Where a run stands with its budgets, and whether the vignoble is paused.

use jiff::Timestamp;
use pinard_policy::budget::{self, Budgets, Ledger};
use pinard_types::RunId;

use crate::{Result, Transaction};

impl Transaction<'_> {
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
        let rounds = budget::rounds(&taken, &self.inbox(id)?);
        let (tokens_today, paused, capsule) = (self.tokens_today(now)?, self.is_paused()?, self.capsule_of(&run)?);
        Ok(Some(Ledger { run, budgets, rounds, tokens_today, paused, capsule, now }))
    }
}
