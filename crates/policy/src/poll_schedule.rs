//! When an issue or a merge request is worth reading in detail.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Issue, MergeRequest};

/// GitLab drops a change of `updated_at` within 60 s of the last one, so a quiet list proves nothing for that long.
const THROTTLE_WINDOW: SignedDuration = SignedDuration::from_mins(2);
/// How far the forge's clock may be behind ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);
const WHILE_RUNNING: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_mins(10);
/// Some changes never show in a list. This leaves a poll the time to find them within the hour.
const SWEEP: SignedDuration = SignedDuration::from_mins(57);

/// What a list shows of one item.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fingerprint {
    id: u64,
    updated_at: Timestamp,
    rest: String,
}

impl From<&Issue> for Fingerprint {
    fn from(issue: &Issue) -> Self {
        let Issue { comment_count, labels, is_open, assignees, .. } = issue;
        let assignees: Vec<_> = assignees.iter().map(|user| user.id).collect();
        Self {
            id: issue.id,
            updated_at: issue.updated_at,
            rest: format!("{comment_count} {labels:?} {is_open} {assignees:?}"),
        }
    }
}

impl From<&MergeRequest> for Fingerprint {
    fn from(mr: &MergeRequest) -> Self {
        let MergeRequest { sha, comment_count, draft, merge_status, state, .. } = mr;
        Self {
            id: mr.id,
            updated_at: mr.updated_at,
            rest: format!("{sha} {comment_count} {draft} {merge_status} {state}"),
        }
    }
}

/// How soon something may change that no list will show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Settled,
    /// When a pipeline ends, which is asked for a whole vigne at once. Only what that hides needs a reading.
    WhileRunning,
    /// At some time, as when a person resolves a thread.
    BackingOff,
    /// Any moment, as when it is being merged.
    EveryPoll,
}

/// The last detailed read of one item.
#[derive(Debug, Clone)]
pub struct PollSchedule {
    fingerprint: Fingerprint,
    urgency: Urgency,
    read_at: Timestamp,
    /// When `updated_at` last moved, by our clock.
    touched_at: Timestamp,
    /// When anything last changed.
    changed_at: Timestamp,
}

impl PollSchedule {
    /// The schedule after a read that began at `now`. Only when `catching_up` after a start may a new item be an old one.
    pub fn after(
        previous: Option<&Self>,
        fingerprint: Fingerprint,
        urgency: Urgency,
        now: Timestamp,
        catching_up: bool,
    ) -> Self {
        let touched_at = match previous {
            Some(previous) if previous.fingerprint.updated_at == fingerprint.updated_at => previous.touched_at.min(now),
            None if catching_up && now.duration_since(fingerprint.updated_at) > CLOCK_SKEW => fingerprint.updated_at,
            _ => now,
        };
        let unchanged = previous.filter(|previous| previous.fingerprint == fingerprint && previous.urgency == urgency);
        let changed_at = unchanged.map_or(now, |previous| previous.changed_at.min(now));
        Self { fingerprint, urgency, read_at: now, touched_at, changed_at }
    }

    pub fn has_changed(&self, fingerprint: &Fingerprint) -> bool {
        *fingerprint != self.fingerprint
    }

    /// Whether to read the item again, given what it looks like now.
    pub fn is_due(&self, fingerprint: &Fingerprint, now: Timestamp) -> bool {
        let since_read = now.duration_since(self.read_at);
        let pause = match self.urgency {
            Urgency::EveryPoll => SignedDuration::ZERO,
            Urgency::BackingOff => (self.read_at.duration_since(self.changed_at) / 4).min(LONGEST_BACK_OFF),
            Urgency::WhileRunning => WHILE_RUNNING,
            Urgency::Settled => self.until_its_turn(),
        };
        self.has_changed(fingerprint)
            || self.read_at.duration_since(self.touched_at) < THROTTLE_WINDOW
            || since_read >= pause
            || since_read.is_negative()
    }

    /// Each item has its own moment in the sweep, or all that were read after a start would fall due together.
    fn until_its_turn(&self) -> SignedDuration {
        // Steps of the golden ratio spread consecutive ids evenly.
        let moment = (self.fingerprint.id % 1_000_000).cast_signed() * (SWEEP.as_secs() * 618 / 1000);
        SWEEP - SignedDuration::from_secs((self.read_at.as_second() - moment).rem_euclid(SWEEP.as_secs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::at;

    /// The seconds at which an unchanging item is read during `span` seconds of polls every 30 s.
    fn reads(updated: i64, urgency: Urgency, span: i64) -> Vec<i64> {
        let fingerprint = Fingerprint { id: 0, updated_at: at(updated), rest: String::new() };
        let mut schedule: Option<PollSchedule> = None;
        let is_read = |&second: &i64| {
            let due = schedule.as_ref().is_none_or(|schedule| schedule.is_due(&fingerprint, at(second)));
            if due {
                schedule = Some(PollSchedule::after(schedule.as_ref(), fingerprint.clone(), urgency, at(second), true));
            }
            due
        };
        (0..=span).step_by(30).filter(is_read).collect()
    }

    #[test]
    fn a_fresh_change_is_followed_for_two_minutes_and_then_once_an_hour() {
        assert_eq!(reads(0, Urgency::Settled, 3600), [0, 30, 60, 90, 120, 720]);
    }

    #[test]
    fn an_old_item_is_read_after_a_restart_and_then_at_its_own_moment_in_each_sweep() {
        assert_eq!(reads(-9000, Urgency::Settled, 7200), [0, 720, 4140]);
    }

    #[test]
    fn a_wait_for_people_backs_off_to_ten_minutes() {
        let reads = reads(-9000, Urgency::BackingOff, 7200);
        let pauses: Vec<_> = reads.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!(pauses.is_sorted(), "{pauses:?}");
        assert_eq!((pauses[0], pauses[pauses.len() - 1]), (30, 600));
    }

    #[test]
    fn a_clock_that_jumps_back_does_not_hide_an_item() {
        let fingerprint = Fingerprint { id: 0, updated_at: at(-9000), rest: String::new() };
        assert!(
            PollSchedule::after(None, fingerprint.clone(), Urgency::Settled, at(5000), true)
                .is_due(&fingerprint, at(0))
        );
    }
}
