//! The runs that have ended: a page of them, their sums, and those that still need a person.

use std::collections::HashMap;

use jiff::Timestamp;
use pinard_policy::{Ending, Run};
use pinard_types::{Cost, Dollars, RunState, action::RunTotals};

use crate::{Result, Transaction};

impl Transaction<'_> {
    /// Those that retention has not removed, from the newest on.
    pub fn ended_runs(&self, skip: usize, take: usize) -> Result<Vec<Run>> {
        let sql = "SELECT record FROM runs INDEXED BY runs_ended WHERE reaped AND NOT removed ORDER BY seq DESC LIMIT ? OFFSET ?";
        self.records(sql, [take, skip].map(|count| i64::try_from(count).unwrap_or(i64::MAX)))
    }

    /// The sums of those.
    pub fn ended_totals(&self) -> Result<Vec<RunTotals>> {
        let sql = "SELECT vigne, parcelle, ending, runs, tokens, priced_tokens, cost FROM ended_totals WHERE runs > 0";
        self.rows(sql, [], |row| {
            let number = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
            // A stop's has more than its name.
            let ending = serde_json::from_value::<Ending>(row.get::<_, String>(2)?.into()).ok();
            Ok(RunTotals {
                project: row.get(0)?,
                parcelle: row.get(1)?,
                state: ending.as_ref().map_or(RunState::Stopped, Ending::state),
                is_merged: matches!(ending, Some(Ending::Merged | Ending::MergedButRed)),
                runs: number(3)? as usize,
                tokens: number(4)?,
                cost: Cost::new(Dollars::from_billionths(number(6)?), number(4)?, number(5)?),
            })
        })
    }

    /// Those that have ended badly since that time, unless a later run has taken up their issue or their branch, or has
    /// found their target green.
    pub fn runs_left_to_people(&self, since: Timestamp) -> Result<Vec<Run>> {
        let sql = "SELECT record FROM runs r INDEXED BY runs_left_to_people \
             WHERE is_left_to_people AND ended >= ? AND NOT removed AND NOT CASE WHEN left_red THEN \
                 EXISTS (SELECT 1 FROM runs l JOIN merge_requests m ON m.run = l.id \
                         WHERE vigne = r.vigne AND l.record ->> 'target' = r.record ->> 'target' AND ending = 'merged' \
                         AND ended >= r.ended AND julianday(m.record ->> 'merged_at') > \
                           (SELECT coalesce(max(julianday(record ->> 'merged_at')), 0) FROM merge_requests WHERE run = r.id)) \
               ELSE \
                 EXISTS (SELECT 1 FROM runs WHERE vigne = r.vigne AND issue = r.issue AND seq > r.seq) \
                 OR EXISTS (SELECT 1 FROM runs WHERE vigne = r.vigne AND record ->> 'branch' = r.record ->> 'branch' \
                            AND record ->> 'continued_from' IS NOT NULL AND seq > r.seq) \
               END";
        self.records(sql, [since.as_second()])
    }

    /// The runs that have started since that time, also those that retention has removed, oldest first.
    pub fn runs_since(&self, since: Timestamp) -> Result<Vec<Run>> {
        let sql = "SELECT record FROM runs WHERE coalesce(ended, ?1) >= ?1 ORDER BY seq";
        let mut runs: Vec<Run> = self.records(sql, [since.as_second()])?;
        runs.retain(|run| run.created_at() >= since);
        Ok(runs)
    }

    /// By a run's id, the model that has had most of its tokens since that time.
    pub fn main_models(&self, since: Timestamp) -> Result<HashMap<String, String>> {
        let sql = "SELECT run, model FROM model_calls WHERE at >= ? AND run NOT NULL AND model NOT NULL GROUP BY run, model \
                   ORDER BY total(uncached_input_tokens + cache_read_tokens + cache_write_tokens + output_tokens)";
        Ok(self.rows(sql, [since.as_second()], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
    }
}
