//! Runs a JavaScript process against a journal.
