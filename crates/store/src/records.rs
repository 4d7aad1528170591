//! Runs, and what is remembered of issues and merge requests.

use pinard_policy::{IssueWatch, MrWatch, Run, run::Input};
use pinard_types::RunId;
use rusqlite::params;

use crate::{Result, Transaction, to_json};

impl Transaction<'_> {
    /// The run with that id.
    pub fn run(&self, id: &RunId) -> Result<Option<Run>> {
        Ok(self.records("SELECT record FROM runs WHERE id = ?", [id.as_str()])?.pop())
    }

    /// Every run that retention has not removed, oldest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.records("SELECT record FROM runs WHERE NOT removed ORDER BY seq", [])
    }

    /// The runs that have not been reaped, oldest first.
    pub fn unreaped_runs(&self) -> Result<Vec<Run>> {
        self.records("SELECT record FROM runs INDEXED BY runs_unreaped WHERE NOT reaped ORDER BY seq", [])
    }

    /// The newest run on an issue.
    pub fn run_of_issue(&self, vigne: &str, iid: u64) -> Result<Option<Run>> {
        let sql = "SELECT record FROM runs WHERE vigne = ? AND issue = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.records(sql, params![vigne, iid.cast_signed()])?.pop())
    }

    /// Takes a run through a transition, commits what that asks for, and gives the run as it then is.
    pub fn transition(&mut self, id: &RunId, input: Input) -> Result<Option<Run>> {
        let Some(mut run) = self.run(id)? else { return Ok(None) };
        let effects = run.transition(input);
        let sql = "UPDATE runs SET reaped = ?1, record = ?2 WHERE id = ?3 AND record != ?2";
        if self.execute(sql, params![run.is_reaped(), to_json(&run)?, id.as_str()])? {
            self.changes.changed.insert(id.clone());
        }
        if run.is_reaped() {
            self.execute("DELETE FROM inbox WHERE run = ?", [id.as_str()])?;
        }
        self.apply(effects)?;
        Ok(Some(run))
    }

    pub(crate) fn insert_run(&mut self, run: &Run) -> Result<()> {
        let issue = run.assigned_issue().map(|issue| issue.iid.cast_signed());
        let request = run.request().map(|request| request.on.to_string());
        let sql = "INSERT INTO runs (id, vigne, issue, request, reaped, record) VALUES (?, ?, ?, ?, 0, ?)";
        self.execute(sql, params![run.id().as_str(), run.vigne().as_str(), issue, request, to_json(run)?])?;
        self.changes.changed.insert(run.id().clone());
        Ok(())
    }

    /// What is remembered of one issue.
    pub fn issue(&self, vigne: &str, iid: u64) -> Result<Option<IssueWatch>> {
        Ok(self
            .records("SELECT record FROM issues WHERE vigne = ? AND iid = ?", params![vigne, iid.cast_signed()])?
            .pop())
    }

    /// The issues that are assigned and have no run yet.
    pub fn waiting_issues(&self) -> Result<Vec<IssueWatch>> {
        self.records("SELECT record FROM issues WHERE record ->> 'waiting_for' IS NOT NULL ORDER BY vigne, iid", [])
    }

    pub(crate) fn put_issue(&self, watch: &IssueWatch) -> Result<()> {
        let sql = "INSERT INTO issues VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3 WHERE record != ?3";
        self.execute(sql, params![watch.vigne.as_str(), watch.iid.cast_signed(), to_json(watch)?]).map(drop)
    }

    /// A run's merge requests, oldest first.
    pub fn mrs_of(&self, run: &RunId) -> Result<Vec<MrWatch>> {
        self.records("SELECT record FROM merge_requests WHERE run = ? AND NOT aside ORDER BY iid", [run.as_str()])
    }

    /// A run's newest merge request.
    pub fn mr_of(&self, run: &RunId) -> Result<Option<MrWatch>> {
        Ok(self.mrs_of(run)?.pop())
    }

    /// The merge requests of the runs that have not been reaped.
    pub fn unreaped_mrs(&self) -> Result<Vec<MrWatch>> {
        self.records(
            "SELECT m.record FROM runs r INDEXED BY runs_unreaped JOIN merge_requests m ON r.id = m.run \
             WHERE NOT reaped AND NOT aside ORDER BY seq, iid",
            [],
        )
    }

    /// Hides a merge request from all else, or shows it again. Says whether the run has it at all.
    pub fn set_aside(&mut self, run: &RunId, iid: u64, aside: bool) -> Result<bool> {
        self.changes.changed.insert(run.clone());
        self.execute(
            "UPDATE merge_requests SET aside = ? WHERE run = ? AND iid = ?",
            params![aside, run.as_str(), iid.cast_signed()],
        )
    }

    pub(crate) fn put_mr(&mut self, watch: &MrWatch) -> Result<()> {
        let sql = "INSERT INTO merge_requests (run, iid, record) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3 WHERE record != ?3";
        if self.execute(sql, params![watch.run.as_str(), watch.iid.cast_signed(), to_json(watch)?])? {
            self.changes.changed.insert(watch.run.clone());
        }
        Ok(())
    }
}
