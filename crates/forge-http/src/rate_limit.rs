//! The forge's last word on its rate limit, which holds for all callers.

use std::time::Duration;

use jiff::Timestamp;
use pinard_types::{Backoff, Clock};

const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// For a refusal that names no time.
const OWN_GUESS: Backoff = Backoff::seconds(1, 64);

#[derive(Default)]
pub(crate) struct RateLimit {
    paused_at: Timestamp,
    paused_until: Timestamp,
    refusals_in_a_row: u32,
}

impl RateLimit {
    /// A clock that is set back ends the pause. If that is too early, the forge says so again.
    pub fn pause(&mut self, now: Timestamp) -> Option<Timestamp> {
        if now < self.paused_at {
            (self.paused_at, self.paused_until) = (now, now);
        }
        Some(self.paused_until).filter(|&until| until > now)
    }

    pub fn accepted(&mut self) {
        self.refusals_in_a_row = 0;
    }

    pub fn refused(&mut self, retry_after: Option<Duration>, clock: &dyn Clock) {
        let pause = retry_after.unwrap_or(OWN_GUESS.pause(self.refusals_in_a_row));
        self.refusals_in_a_row += 1;
        let (now, until) = (clock.now(), clock.after(pause.min(LONGEST_PAUSE)));
        (self.paused_until, self.paused_at) = (self.pause(now).map_or(until, |old| old.max(until)), now);
    }
}
