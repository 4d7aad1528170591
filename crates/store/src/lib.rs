//! The daemon's state in SQLite: runs, watches, inbox and outbox.
