//! When to try a model's provider again, and who is to.

use std::time::Duration;

use jiff::Timestamp;
use pinard_types::{
    Backoff, RunId,
    model::{PATIENCE, UNTIL_FURTHER_NOTICE},
};

const PAUSES: Backoff = Backoff::seconds(5, 300);
/// A provider that asks for longer is tried once a day.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);
/// How long a prober has before the next is sent. It is more than a task's patience, and covers one that was stopped.
const PROBING: Duration = Duration::from_mins(5);
/// A time that is further than this behind one already seen comes from a clock that was set back, not from a race.
const SET_BACK: Duration = Duration::from_mins(1);

/// A provider that is down, or whose quota is spent. All runs leave it alone, but for one prober at a time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outage {
    pub cause: String,
    pub since: Timestamp,
    pub next_try: Timestamp,
    /// The provider has said that it will be long, as when a quota is spent. People should know.
    pub is_refusal: bool,
    failed_tries: u32,
    /// When `next_try` was worked out.
    planned_at: Timestamp,
    prober: Option<RunId>,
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
            planned_at: now,
            prober: Some(run.clone()),
        };
        let mut outage = before.unwrap_or(fresh);
        outage.follow_clock(now);
        outage.planned_at = now;
        outage.is_refusal |= retry_after.is_some_and(|wait| wait > PATIENCE);
        // Any other task was under way when the outage began, and brings no news of how long it lasts.
        if outage.prober.take_if(|prober| prober == run).is_some() {
            let pause = PAUSES.pause(outage.failed_tries);
            (outage.cause, outage.next_try) = (cause.trim_end_matches('.').to_owned(), later(now, pause));
            outage.failed_tries = outage.failed_tries.saturating_add(1);
        }
        let asked = retry_after.filter(|wait| *wait != UNTIL_FURTHER_NOTICE).unwrap_or_default();
        outage.next_try = outage.next_try.max(later(now, asked.min(LONGEST_RETRY_AFTER)));
        outage
    }

    /// Whether `run` may try the provider. The first to ask once the time has come is the prober.
    pub fn admits(&mut self, run: &RunId, now: Timestamp) -> bool {
        self.follow_clock(now);
        if now >= self.next_try {
            (self.prober, self.next_try, self.planned_at) = (Some(run.clone()), later(now, PROBING), now);
        }
        self.prober.as_ref() == Some(run)
    }

    /// Once the clock is set back, nobody knows how much of the pause is left. One try too many costs little.
    fn follow_clock(&mut self, now: Timestamp) {
        if later(now, SET_BACK) < self.planned_at {
            self.next_try = now;
        }
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
