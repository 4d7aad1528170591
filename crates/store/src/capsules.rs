//! The issues that colleagues pay for.

use pinard_policy::{Run, capsule::Capsule};
use rusqlite::params;

use crate::{Result, Transaction, to_json};

impl Transaction<'_> {
    /// An issue's capsule, even if it was cancelled.
    pub fn capsule(&self, vigne: &str, iid: u64) -> Result<Option<Capsule>> {
        let sql = "SELECT record FROM capsules WHERE vigne = ? AND iid = ?";
        Ok(self.records(sql, params![vigne, iid.cast_signed()])?.pop())
    }

    /// The capsule that pays for a run.
    pub fn capsule_of(&self, run: &Run) -> Result<Option<Capsule>> {
        let Some(issue) = run.assigned_issue() else { return Ok(None) };
        Ok(self.capsule(run.vigne(), issue.iid)?.filter(Capsule::is_in_force))
    }

    /// Every capsule, oldest first.
    pub fn capsules(&self) -> Result<Vec<Capsule>> {
        self.records("SELECT record FROM capsules ORDER BY rowid", [])
    }

    /// Remembers a capsule, and has its issue's label follow. A run that is held looks again.
    pub fn put_capsule(&mut self, mut capsule: Capsule) -> Result<()> {
        self.apply(capsule.relabel())?;
        let sql = "INSERT INTO capsules VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3 WHERE record != ?3";
        if self.execute(sql, params![capsule.vigne, capsule.iid.cast_signed(), to_json(&capsule)?])? {
            let held = self.run_of_issue(&capsule.vigne, capsule.iid)?.filter(|run| run.held_for().is_some());
            self.changes.woken.extend(held.map(|run| run.id().clone()));
        }
        Ok(())
    }
}
