//! Rate limits. All the tokens of one account share them.

use jiff::{SignedDuration, Timestamp};

use crate::world::World;

const HOURLY_LIMIT: u64 = 5000;

/// What has a primary rate limit of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    /// The REST API, counted in requests.
    Core,
    /// Counted in points.
    GraphQl,
}

#[derive(Default)]
pub(crate) struct Limits {
    budgets: [Budget; 2],
    /// Until when a secondary limit refuses everything, and with which status.
    pub secondary: Option<(Timestamp, u16)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub limit: u64,
    pub used: u64,
    pub reset: Timestamp,
    /// What has counted in all windows together.
    pub total: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: HOURLY_LIMIT, used: 0, reset: Timestamp::UNIX_EPOCH, total: 0 }
    }
}

impl Budget {
    pub fn remaining(&self) -> u64 {
        self.limit.saturating_sub(self.used)
    }

    pub fn spend(&mut self, cost: u64) {
        (self.used, self.total) = ((self.used + cost).min(self.limit), self.total + cost);
    }
}

impl World {
    /// An hour begins with the first request after the last one has ended.
    pub fn budget(&mut self, user: &str, resource: Resource) -> &mut Budget {
        let now = self.now();
        let budget = &mut self.github.limits.entry(user.into()).or_default().budgets[resource as usize];
        if now.as_second() >= budget.reset.as_second() {
            (budget.used, budget.reset) = (0, now + SignedDuration::from_hours(1));
        }
        budget
    }

    /// The status and the seconds to wait, while a secondary limit holds.
    pub fn secondary_limit(&self, user: &str) -> Option<(u16, i64)> {
        let (until, status) = self.github.limits.get(user)?.secondary?;
        let left = until.as_millisecond() - self.now().as_millisecond();
        (left > 0).then_some((status, (left + 999) / 1000))
    }
}
