//! The `limits` setting.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::forms::Span;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct LimitsSection {
    workers: Option<usize>,
    task_timeout: Option<Span>,
}

/// Bounds on the work done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How many agent and shell tasks run at once.
    pub workers: usize,
    pub task_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { workers: 4, task_timeout: Duration::from_mins(30) }
    }
}

impl LimitsSection {
    /// The limits with their defaults filled in, or what is wrong with them.
    pub fn check(self) -> Result<Limits, String> {
        let default = Limits::default();
        let limits = Limits {
            workers: self.workers.unwrap_or(default.workers),
            task_timeout: self.task_timeout.map_or(default.task_timeout, |span| span.0),
        };
        let zeros = [("workers", limits.workers == 0), ("task_timeout", limits.task_timeout.is_zero())];
        match zeros.iter().find(|(_, is_zero)| *is_zero) {
            Some((key, _)) => Err(format!("limits.{key} must be more than 0")),
            None => Ok(limits),
        }
    }
}
