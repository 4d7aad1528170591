//! The calls of models, and the counters of tokens that follow from them.

use jiff::{Timestamp, civil::Date};
use pinard_policy::{budget, prices::Prices, run::Input};
use pinard_types::{Attempt, Cost, Dollars, ModelCall, ModelUsage, RunId};
use rusqlite::{Row, params};

use crate::{Result, Transaction, from_json};

/// An agent reports its own usage, and no report may overflow a column.
const MOST_TOKENS: u64 = 1 << 53;

/// The columns that [`sums`] reads. `total` cannot overflow, as `sum` can.
const SUMS: &str = "model, count(*), sum(estimated), total(uncached_input_tokens), total(cache_read_tokens), \
                    total(cache_write_tokens), total(output_tokens)";

/// Who called a model, and on whose key.
#[derive(Debug, Clone, Copy)]
pub enum Caller<'a> {
    Task(&'a Attempt),
    FundedTask { at: &'a Attempt, funder: &'a str },
    Conductor,
}

/// What one vigne spent on one day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spending {
    pub day: Date,
    /// None for the conductor.
    pub vigne: Option<String>,
    pub tokens: u64,
    pub cost: Cost,
}

impl Transaction<'_> {
    /// Records a call, and adds it to its run's tokens and, if the owner paid, to the day's.
    ///
    /// False, with nothing changed, if the call is on record already or its run is not.
    pub fn record_call(&mut self, caller: Caller, call: &ModelCall, prices: &Prices, now: Timestamp) -> Result<bool> {
        let (at, funder) = match caller {
            Caller::Task(at) => (Some(at), None),
            Caller::FundedTask { at, funder } => (Some(at), Some(funder)),
            Caller::Conductor => (None, None),
        };
        let vigne = match at.map(|at| self.run(&at.run)).transpose()? {
            Some(None) => return Ok(false),
            run => run.flatten().map(|run| run.vigne().to_string()),
        };
        let (usage, column) = (call.usage, |tokens: u64| tokens.min(MOST_TOKENS).cast_signed());
        let row = params![
            call.id,
            now.as_second(),
            vigne,
            at.map(|at| at.run.as_str()),
            at.map(|at| at.step.cast_signed()),
            at.map(|at| at.attempt),
            funder,
            call.model,
            call.estimated,
            column(usage.uncached_input_tokens()),
            column(usage.cache_read_tokens),
            column(usage.cache_write_tokens),
            column(usage.output_tokens),
        ];
        let sql = "INSERT INTO model_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING";
        if !self.execute(sql, row)? {
            return Ok(false);
        }
        if let Some(at) = at {
            self.transition(&at.run, Input::Spent(usage.total()))?;
        }
        if funder.is_none() {
            let sql = "INSERT INTO spending (day, vigne, tokens) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tokens = min(tokens + ?3, ?4)";
            let (day, vigne) = (budget::day(now).to_string(), vigne.unwrap_or_default());
            self.execute(sql, params![day, vigne, column(usage.total()), MOST_TOKENS.cast_signed()])?;
        }
        if let Some(cost) = prices.of_call(call) {
            self.set_cost(&call.id, cost)?;
        }
        Ok(true)
    }

    /// Prices the calls whose model has had no price until now. The others keep the price of their time.
    pub fn price_calls(&mut self, prices: &Prices) -> Result<()> {
        let sql = "SELECT DISTINCT model FROM model_calls WHERE cost IS NULL AND model NOT NULL";
        for model in self.rows(sql, [], |row| row.get::<_, String>(0))?.into_iter().filter(|model| prices.has(model)) {
            let sql = format!("SELECT {SUMS}, id FROM model_calls WHERE cost IS NULL AND model = ? GROUP BY id");
            for (call, id) in self.rows(&sql, [model], |row| Ok((sums(row)?, row.get::<_, String>(7)?)))? {
                prices.of(&call).map(|cost| self.set_cost(&id, cost)).transpose()?;
            }
        }
        Ok(())
    }

    /// Adds a call's cost wherever its tokens have gone.
    fn set_cost(&mut self, call: &str, cost: Dollars) -> Result<()> {
        let (column, most) = (cost.billionths().min(MOST_TOKENS).cast_signed(), MOST_TOKENS.cast_signed());
        let sql = "UPDATE model_calls SET cost = ? WHERE id = ? RETURNING json_quote(run), \
                   uncached_input_tokens + cache_read_tokens + cache_write_tokens + output_tokens, \
                   iif(funder IS NULL, date(at, 'unixepoch'), NULL), coalesce(vigne, '')";
        let read = |row: &Row| {
            Ok((
                from_json::<Option<RunId>>(row, 0)?,
                row.get::<_, i64>(1)?,
                row.get::<_, Option<String>>(2)?,
                row.get::<_, String>(3)?,
            ))
        };
        for (run, tokens, day, vigne) in self.rows(sql, params![column, call], read)? {
            run.map(|run| self.transition(&run, Input::Priced(tokens.cast_unsigned(), cost))).transpose()?;
            let sql = "UPDATE spending SET priced_tokens = min(priced_tokens + ?1, ?3), cost = min(cost + ?2, ?3) \
                       WHERE day = ?4 AND vigne = ?5";
            self.execute(sql, params![tokens, column, most, day, vigne])?;
        }
        Ok(())
    }

    /// What all attempts at a step have cost, whoever paid.
    pub fn usage_of_step(&self, run: &RunId, step: u64) -> Result<Vec<ModelUsage>> {
        let sql = format!("SELECT {SUMS} FROM model_calls WHERE run = ? AND step = ? GROUP BY model ORDER BY model");
        self.rows(&sql, params![run.as_str(), step.cast_signed()], sums)
    }

    /// What the owner paid for from `first` to `last`, by day and model.
    pub fn usage_by_day(&self, first: Date, last: Date) -> Result<Vec<(Date, ModelUsage)>> {
        let sql = format!(
            "SELECT {SUMS}, json_quote(date(at, 'unixepoch')) AS day FROM model_calls WHERE funder IS NULL \
             AND at >= unixepoch(?) AND at < unixepoch(?, '+1 day') GROUP BY day, model ORDER BY day, model"
        );
        self.rows(&sql, [first.to_string(), last.to_string()], |row| Ok((from_json(row, 7)?, sums(row)?)))
    }

    /// What the owner paid for from `first` to `last`, by day and vigne.
    pub fn spending(&self, first: Date, last: Date) -> Result<Vec<Spending>> {
        let sql = "SELECT json_quote(day), nullif(vigne, ''), tokens, priced_tokens, cost FROM spending \
                   WHERE day BETWEEN ? AND ? ORDER BY day, vigne";
        self.rows(sql, [first.to_string(), last.to_string()], |row| {
            let number = |column| row.get::<_, i64>(column).map(i64::cast_unsigned);
            let cost = Cost::new(Dollars::from_billionths(number(4)?), number(2)?, number(3)?);
            Ok(Spending { day: from_json(row, 0)?, vigne: row.get(1)?, tokens: number(2)?, cost })
        })
    }

    /// What all vignes and the conductor have spent on the day of `now`.
    pub fn tokens_today(&self, now: Timestamp) -> Result<u64> {
        let today = budget::day(now);
        Ok(self.spending(today, today)?.iter().map(|spent| spent.tokens).fold(0, u64::saturating_add))
    }
}

fn sums(row: &Row) -> rusqlite::Result<ModelUsage> {
    let number = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
    Ok(ModelUsage {
        model: row.get(0)?,
        calls: number(1)?,
        estimated_calls: number(2)?,
        uncached_input_tokens: number(3)?,
        cache_read_tokens: number(4)?,
        cache_write_tokens: number(5)?,
        output_tokens: number(6)?,
    })
}
