//! Where a run stands with its budgets, and whether the vignoble is paused.

use jiff::Timestamp;
use pinard_policy::{
    Run,
    budget::{self, Budgets, Ledger},
};
use pinard_types::{Cost, Event, RunId};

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
    pub fn ledger(&self, id: &RunId, budgets: impl FnOnce(&Run) -> Budgets, now: Timestamp) -> Result<Option<Ledger>> {
        let Some(run) = self.run(id)? else { return Ok(None) };
        let (budgets, rounds) = (budgets(&run), budget::rounds(&self.taken_events(id)?, &self.inbox(id)?));
        let today = self.spending(budget::day(now), budget::day(now))?;
        let cost_today = today.iter().map(|it| it.cost).sum::<Cost>().usd;
        let own = today.iter().find(|it| it.vigne.as_deref() == Some(run.vigne()));
        let vignes_cost_today = own.map(|it| it.cost.usd).unwrap_or_default();
        let (tokens_today, paused, capsule) = (self.tokens_today(now)?, self.is_paused()?, self.capsule_of(&run)?);
        Ok(Some(Ledger { run, budgets, rounds, tokens_today, cost_today, vignes_cost_today, paused, capsule, now }))
    }

    /// The events that a live run has been handed.
    pub fn taken_events(&self, id: &RunId) -> Result<Vec<Event>> {
        self.records("SELECT record FROM inbox JOIN events ON id = event WHERE run = ? AND taken", [id.as_str()])
    }
}
