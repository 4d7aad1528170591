//! Watchers, run supervision, action handlers and the broker's rules.
