//! Opening the database, and bringing it up to this version's format.

use std::{path::Path, time::Duration};

use parking_lot::Mutex;
use rusqlite::{Connection, config::DbConfig};

use crate::{Result, Store, StoreError};

/// The format number is how many of these have run. A released one never changes.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
    include_str!("migrations/6.sql"),
    include_str!("migrations/7.sql"),
    include_str!("migrations/8.sql"),
];

impl Store {
    /// Opens the database at `path`, or makes it.
    pub fn open(path: &Path) -> Result<Self> {
        let had_log = Path::new(&format!("{}-wal", path.display())).exists();
        let mut db = Connection::open(path)?;
        db.busy_timeout(Duration::from_secs(10))?;
        let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            // Closing would fold the log that a killed daemon left into the database.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log)?;
            return Err(StoreError::Newer { path: path.to_owned(), found, known });
        }
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        db.set_prepared_statement_cache_capacity(64);
        for (format, migration) in (1_u32..).zip(MIGRATIONS).skip(found as usize) {
            let transaction = db.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", format)?;
            transaction.commit()?;
        }
        Ok(Self(Mutex::new(db)))
    }
}
