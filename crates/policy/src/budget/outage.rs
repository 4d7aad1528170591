//! When to try a model's provider again, and who is to.

use std::time::Duration;

use jiff::Timestamp;
use pinard_api::{
    RunId,
    model::{PATIENCE, UNTIL_FURTHER_NOTICE},
};

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// A provider that asks for longer is tried once a day.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);
/// How long a scout has before the next is sent. It is more than a task's patience, and covers one that was stopped.
const SCOUTING: Duration = Duration::from_mins(5);

/// A provider that is down, or whose quota is spent. All runs leave it alone, but for one scout at a time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outage {
    pub cause: String,
    pub since: Timestamp,
    pub next_try: Timestamp,
    /// The provider has said that it will be long, as when a quota is spent. People should know.
    pub is_refusal: bool,
    failed_tries: u32,
    scout: Option<RunId>,
}

impl Outage {
    /// The outage after a task of `run` was postponed.
    pub fn after_failure(
        before: Option<Self>,
        run: &RunId,
        cause: &str,
        retry_after: Option<Duration>,
        now: Timestamp,
    ) -> Self {
        let fresh = Self {
            cause: String::new(),
            since: now,
            next_try: now,
            is_refusal: false,
            failed_tries: 0,
            scout: Some(run.clone()),
        };
        let mut outage = before.unwrap_or(fresh);
        outage.is_refusal |= retry_after.is_some_and(|wait| wait > PATIENCE);
        // Any other task was under way when the outage began, and brings no news of how long it lasts.
        if outage.scout.take_if(|scout| scout == run).is_some() {
            let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(outage.failed_tries)).min(LONGEST_PAUSE);
            (outage.cause, outage.next_try) = (cause.trim_end_matches('.').to_owned(), later(now, pause));
            outage.failed_tries = outage.failed_tries.saturating_add(1);
        }
        let asked = retry_after.filter(|wait| *wait != UNTIL_FURTHER_NOTICE).unwrap_or_default();
        outage.next_try = outage.next_try.max(later(now, asked.min(LONGEST_RETRY_AFTER)));
        outage
    }

    /// Whether `run` may try the provider. The first to ask once the time has come is the scout.
    pub fn admits(&mut self, run: &RunId, now: Timestamp) -> bool {
        if now >= self.next_try {
            (self.scout, self.next_try) = (Some(run.clone()), later(now, SCOUTING));
        }
        self.scout.as_ref() == Some(run)
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
