//! Forgetting what old runs have left.
//!
//! A reaped run never makes another event or write, so the rows that kept it from repeating one can go. So can those
//! of an issue that nothing more is happening on. The records that later decisions and the report read stay.

use std::path::Path;

use jiff::Timestamp;
use pinard_policy::Run;
use pinard_types::RunId;
use rusqlite::params;

use crate::{Result, Store, Transaction, from_json};

/// SQL for: `column` is in the scope of the run ?1, or of one of its merge requests.
fn of_the_run(column: &str) -> String {
    format!("({column} >= ?1 || '/' AND {column} < ?1 || '0' OR {column} >= ?1 || '!' AND {column} < ?1 || '\"')")
}

impl Transaction<'_> {
    /// Records when a run ended, which is where its retention starts.
    pub fn set_ended(&mut self, run: &RunId, at: Timestamp) -> Result<()> {
        self.execute("UPDATE runs SET ended = ? WHERE id = ?", params![at.as_second(), run.as_str()]).map(drop)
    }

    /// The reaped runs that had ended by `time` and still have their files, with their ends, oldest first.
    pub fn runs_ended_by(&self, time: Timestamp) -> Result<Vec<(Run, Timestamp)>> {
        let sql = "SELECT record, ended FROM runs WHERE reaped AND NOT removed AND ended <= ? ORDER BY seq";
        self.rows(sql, [time.as_second()], |row| {
            Ok((from_json(row, 0)?, Timestamp::from_second(row.get(1)?).unwrap_or(time)))
        })
    }

    /// The size of the run's events and writes. None while one of them has yet to reach the forge or a reader.
    pub fn spent_bytes(&self, run: &RunId) -> Result<Option<u64>> {
        let sql = format!(
            "SELECT octet_length(record), pending FROM outbox WHERE {} UNION ALL \
             SELECT octet_length(record), EXISTS (SELECT 1 FROM cursors c WHERE c.seq < e.seq) FROM events e WHERE {}",
            of_the_run("key"),
            of_the_run("id")
        );
        let rows = self.rows(&sql, [run.as_str()], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, bool>(1)?)))?;
        Ok(rows.into_iter().map(|(bytes, is_owed)| (!is_owed).then_some(bytes.cast_unsigned())).sum())
    }

    /// Removes a reaped run's events and sent writes, and the long texts in its record.
    pub fn remove_run(&mut self, run: &RunId) -> Result<()> {
        let statements = [
            "DELETE FROM inbox WHERE run = ?1".to_owned(),
            "DELETE FROM messages WHERE run = ?1".to_owned(),
            format!("DELETE FROM events WHERE {}", of_the_run("id")),
            format!("DELETE FROM outbox WHERE NOT pending AND {}", of_the_run("key")),
            "UPDATE merge_requests SET record = json_set(json_remove(record, '$.comments', '$.memo', '$.train', '$.sent_back'), \
             '$.handled_notes', json('[]'), '$.handled_failures', json('[]')) WHERE run = ?1 AND record ->> 'stage' IS NOT 'open'"
                .to_owned(),
            "UPDATE runs SET removed = 1, record = json_replace(json_remove(record, '$.branch_log', '$.objections', \
             '$.omissions', '$.account', '$.lessons'), '$.source', NULL, '$.prompt', '', '$.args', json('{}'), \
             '$.issue.description', '', '$.activity', json('{}')) WHERE id = ?1"
                .to_owned(),
        ];
        statements.iter().try_for_each(|sql| self.execute(sql, [run.as_str()]).map(drop))?;
        self.remove_issue_of(run)
    }

    /// A later run finds the status note by its marker.
    fn remove_issue_of(&mut self, run: &RunId) -> Result<()> {
        let sql = "SELECT vigne || '#' || issue FROM runs r WHERE id = ? AND issue IS NOT NULL \
                   AND NOT EXISTS (SELECT 1 FROM runs o WHERE o.vigne = r.vigne AND o.issue = r.issue AND NOT o.removed) \
                   AND NOT EXISTS (SELECT 1 FROM issues WHERE vigne = r.vigne AND iid = r.issue AND record ->> 'waiting_for' IS NOT NULL)";
        let Some(scope) = self.rows(sql, [run.as_str()], |row| row.get::<_, String>(0))?.pop() else { return Ok(()) };
        let statements = [
            "DELETE FROM events WHERE id >= ?1 || '/' AND id < ?1 || '0' AND NOT EXISTS (SELECT 1 FROM cursors c WHERE c.seq < events.seq)",
            "DELETE FROM outbox WHERE NOT pending AND key >= ?1 || '/' AND key < ?1 || '0'",
        ];
        statements.iter().try_for_each(|sql| self.execute(sql, [&scope]).map(drop))
    }
}

impl Store {
    /// Gives the disk back what removed rows have left, if that is a fifth of the file.
    ///
    /// A row that has been cut short frees no page, so `has_cut_rows` counts for that much.
    pub fn shrink(&self, has_cut_rows: bool) -> Result<()> {
        let db = self.0.lock();
        let pages = |which| db.pragma_query_value(None, which, |row| row.get::<_, i64>(0));
        if has_cut_rows || pages("freelist_count")? * 5 > pages("page_count")? {
            db.execute_batch("VACUUM")?;
        }
        Ok(db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }

    /// Writes the database as it is at one moment to a new file.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        Ok(self.0.lock().execute("VACUUM INTO ?", [path.to_string_lossy()]).map(drop)?)
    }
}
