//! GitHub's two kinds of rate limit: the hour's budget, and the secondary limits on bursts.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

/// GitHub asks for a second between writes where there are many, and allows 80 in a minute.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const BURST: u32 = 15;
/// What GitHub asks for after a refusal that names no time.
const LEAST_PAUSE: Duration = Duration::from_mins(1);

/// How long to wait after a refusal for a rate limit, which was given at `now` by GitHub's clock.
pub(crate) fn pause(headers: &HeaderMap, now: Timestamp) -> Duration {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let until_the_reset = number("x-ratelimit-reset")
        .filter(|_| number("x-ratelimit-remaining") == Some(0))
        .map(|reset| reset.saturating_sub(now.as_second().cast_unsigned()) + 1);
    number("retry-after").or(until_the_reset).map_or(LEAST_PAUSE, Duration::from_secs)
}

/// Spreads writes out, but for a short burst.
#[derive(Default)]
pub(crate) struct WritePace {
    /// When those so far would have been sent, one a second.
    busy_until: Option<Instant>,
}

impl WritePace {
    /// How long the next one has to wait.
    pub fn delay(&mut self, now: Instant) -> Duration {
        let until = *self.busy_until.insert(self.busy_until.map_or(now, |until| until.max(now)) + BETWEEN_WRITES);
        (until - now).saturating_sub(BETWEEN_WRITES * BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_is_what_github_names_and_else_a_minute() {
        let seconds = |headers: &[(&'static str, u64)]| {
            let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.into())).collect();
            pause(&headers, Timestamp::from_second(1000).unwrap()).as_secs()
        };
        assert_eq!(seconds(&[("x-ratelimit-remaining", 0), ("x-ratelimit-reset", 1300)]), 301);
        assert_eq!(seconds(&[("x-ratelimit-remaining", 9), ("x-ratelimit-reset", 1300), ("retry-after", 7)]), 7);
        assert_eq!(seconds(&[("x-ratelimit-remaining", 9), ("x-ratelimit-reset", 1300)]), 60);
    }

    #[test]
    fn no_minute_has_more_writes_than_github_allows() {
        let (mut pace, now) = (WritePace::default(), Instant::now());
        let delays: Vec<_> = (0..200).map(|_| pace.delay(now).as_secs()).collect();
        assert_eq!((delays[14], delays[15], delays.iter().filter(|&&delay| delay <= 60).count()), (0, 1, 75));
        assert_eq!(pace.delay(now + Duration::from_mins(4)), Duration::ZERO);
    }
}
