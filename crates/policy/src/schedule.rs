//! When a schedule fires.

use chrono::NaiveDateTime;
use croner::Cron;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use pinard_types::RunId;
use serde::{Deserialize, Serialize};

/// A clock that was wrong by more than this has been put right, and is not waited for.
const LONGEST_SETBACK: SignedDuration = SignedDuration::from_hours(24);

/// A cron expression in its time zone.
///
/// It follows the wall clock. A time that a change to summer time skips fires an hour late, and one that comes twice
/// fires the first time.
#[derive(Debug, Clone)]
pub struct Timing {
    cron: Cron,
    zone: TimeZone,
    once: bool,
}

/// What is remembered of a schedule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// The timing that the rest is about.
    timing: String,
    /// Every firing up to this time has been dealt with.
    seen_through: Timestamp,
    has_fired: bool,
    pub last_run: Option<RunId>,
}

impl Timing {
    /// The timing, or what is wrong with the expression.
    pub fn new(cron: &str, zone: TimeZone, once: bool) -> Result<Self, String> {
        let wrong = |why: &dyn std::fmt::Display| {
            format!(
                "{cron:?} is not a cron expression ({why}); write minute, hour, day, month and weekday, as in \"0 6 * * MON\""
            )
        };
        let timing = Self { cron: cron.trim().parse().map_err(|error| wrong(&error))?, zone, once };
        timing.after(Timestamp::UNIX_EPOCH).map(|_| timing.clone()).ok_or_else(|| wrong(&"that time never comes"))
    }

    /// What to remember now. A schedule that is new, or has new times, has missed nothing.
    pub fn recall(&self, memory: Option<Memory>, now: Timestamp) -> Memory {
        let timing = format!("{} {}", self.cron, self.zone.iana_name().unwrap_or_default());
        match memory {
            Some(memory) if memory.timing == timing && memory.seen_through.duration_since(now) > LONGEST_SETBACK => {
                Memory { seen_through: now, ..memory }
            }
            Some(memory) if memory.timing == timing => memory,
            other => Memory { timing, seen_through: now, has_fired: false, last_run: other.and_then(|it| it.last_run) },
        }
    }

    /// The first firing that has not been dealt with. If it is past, it stands for all that were missed.
    pub fn next(&self, memory: &Memory) -> Option<Timestamp> {
        self.after(memory.seen_through).filter(|_| !(self.once && memory.has_fired))
    }

    fn after(&self, time: Timestamp) -> Option<Timestamp> {
        const FORMAT: &str = "%Y-%m-%dT%H:%M:%S";
        let wall = self.zone.to_datetime(time).strftime(FORMAT).to_string();
        let mut wall = NaiveDateTime::parse_from_str(&wall, FORMAT).ok()?;
        loop {
            wall = self.cron.find_next_occurrence(&wall, false).ok()?;
            let next = self.zone.to_timestamp(wall.format(FORMAT).to_string().parse().ok()?).ok()?;
            if next > time {
                return Some(next);
            }
        }
    }
}

impl Memory {
    /// The memory once all firings up to `now` have been dealt with.
    pub fn fired(self, now: Timestamp) -> Self {
        Self { seen_through: now, has_fired: true, ..self }
    }

    /// The same, when no run was started for them.
    pub fn passed_over(self, now: Timestamp) -> Self {
        Self { seen_through: now, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    fn paris(cron: &str, once: bool) -> Timing {
        Timing::new(cron, TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), once).unwrap()
    }

    /// The firings after `start`, each dealt with on time.
    fn firings(timing: &Timing, start: &str, count: usize) -> Vec<String> {
        let memories =
            std::iter::successors(Some(timing.recall(None, at(start))), |it| Some(it.clone().fired(timing.next(it)?)));
        memories.skip(1).take(count).map(|memory| memory.seen_through.to_string()).collect()
    }

    #[test]
    fn a_daily_time_fires_once_on_the_days_when_the_clocks_change() {
        let nightly = paris("30 2 * * *", false);
        assert_eq!(firings(&nightly, "2027-03-27T12:00Z", 2), ["2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]);
        assert_eq!(firings(&nightly, "2027-10-30T12:00Z", 2), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
    }

    #[test]
    fn a_missed_week_is_one_firing() {
        let hourly = paris("0 * * * *", false);
        let (before, now) = (hourly.recall(None, at("2027-01-01T00:10Z")), at("2027-01-08T00:10Z"));
        assert!(hourly.next(&before).unwrap() < now);
        assert_eq!(hourly.next(&before.fired(now)), Some(at("2027-01-08T01:00Z")));
    }

    #[test]
    fn once_means_once_until_the_times_are_changed() {
        let (once, now) = (paris("0 6 * * *", true), at("2027-01-02T00:00Z"));
        let memory = once.recall(None, now).fired(now);
        assert_eq!(once.next(&memory), None);
        let later = paris("0 7 * * *", true);
        assert_eq!(later.next(&later.recall(Some(memory), now)), Some(at("2027-01-02T06:00Z")));
    }

    #[test]
    fn a_clock_that_is_set_back_repeats_nothing_and_one_that_was_far_ahead_is_not_waited_for() {
        let hourly = paris("0 * * * *", false);
        let memory = hourly.recall(None, at("2027-06-01T12:00Z"));
        let next = |now| hourly.next(&hourly.recall(Some(memory.clone()), at(now)));
        assert_eq!(next("2027-06-01T09:30Z"), Some(at("2027-06-01T13:00Z")));
        assert_eq!(next("2027-01-01T09:30Z"), Some(at("2027-01-01T10:00Z")));
    }

    #[test]
    fn a_time_that_never_comes_is_refused() {
        for cron in ["0 0 30 2 *", "daily", "61 * * * *", ""] {
            assert!(Timing::new(cron, TimeZone::UTC, false).unwrap_err().contains("is not a cron expression"));
        }
    }
}
