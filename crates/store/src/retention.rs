//! Forgetting what old runs have left.
//!
//! A reaped run never makes another event or write, so the rows that kept it from repeating one can go. Those of its
//! issue stay, and so do the records that later decisions read.

use jiff::Timestamp;
use pinard_policy::Run;
use pinard_types::RunId;
use rusqlite::params;

use crate::{Result, Transaction, from_json};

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
            "UPDATE runs SET removed = 1, record = json_replace(record, '$.source', NULL, '$.prompt', '', \
             '$.args', json('{}'), '$.issue.description', '') WHERE id = ?1"
                .to_owned(),
        ];
        statements.iter().try_for_each(|sql| self.execute(sql, [run.as_str()]).map(drop))
    }
}
