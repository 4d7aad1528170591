//! The daemon's state in SQLite: runs, watches, inbox and outbox.
//!
//! Calls block, for one sync at most, which is short enough to make them from async code.

mod bindings;
mod budgets;
mod capsules;
mod conversations;
mod effects;
mod ended;
mod events;
mod memory;
mod open;
mod operating;
mod outbox;
mod records;
mod retention;
mod usage;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use bindings::Binding;
pub use conversations::Listening;
pub use effects::Changes;
pub use outbox::{OutboxEntry, Receipt};
use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row, types::Type};
use serde::{Serialize, de::DeserializeOwned};
pub use usage::{Caller, Spending};

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, StoreError>;

/// Why the store could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} has format {found}, and this version reads up to {known}; it is untouched, so upgrade Pinard", path.display())]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("the state database failed: {0}; check that the disk has room and that .state/ can be written")]
    Sqlite(#[from] rusqlite::Error),
}

/// The state database.
pub struct Store(Mutex<Connection>);

/// A consistent view of the state. What it changes is committed together, or not at all.
pub struct Transaction<'a> {
    db: &'a Connection,
    changes: Changes,
}

impl Store {
    /// Runs `read` on one consistent view.
    pub fn read<T>(&self, read: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.write(|transaction| read(transaction)).map(|(value, _)| value)
    }

    /// Runs `write`, commits if it succeeds, and says whom that concerns.
    pub fn write<T>(&self, write: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<(T, Changes)> {
        // A panic rolls its transaction back, so the connection is sound afterwards.
        let mut connection = self.0.lock();
        let db = connection.transaction()?;
        let mut transaction = Transaction { db: &db, changes: Changes::default() };
        let value = write(&mut transaction)?;
        let changes = transaction.changes;
        db.commit()?;
        Ok((value, changes))
    }
}

impl Transaction<'_> {
    /// Whether the statement changed a row.
    fn execute(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.execute(params)? > 0)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// The first column of each row, as JSON.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| from_json(row, 0))
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?)
}

/// A NULL reads as JSON's null.
fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    let text = row.get_ref(column)?.as_str_or_null()?.unwrap_or("null");
    serde_json::from_str(text)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
