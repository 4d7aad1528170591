//! Limits on workers, time, tokens and review rounds.
