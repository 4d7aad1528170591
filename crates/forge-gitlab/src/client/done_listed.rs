//! When to list the to-dos that are done.

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// When the to-dos that are done were last listed; none if the account has written since.
#[derive(Default)]
pub(crate) struct DoneListed(Mutex<Option<Timestamp>>);

impl DoneListed {
    pub fn forget(&self) {
        *self.0.lock() = None;
    }

    /// Whether they are to be listed now, which it then counts on.
    pub fn take_turn(&self, now: Timestamp) -> bool {
        let mut listed = self.0.lock();
        let is_due = listed.is_none_or(|at| now.duration_since(at).abs() >= DONE_INTERVAL);
        if is_due {
            *listed = Some(now);
        }
        is_due
    }
}

/// Less than [`pinard_forge::Mention::LATEST`].
const DONE_INTERVAL: SignedDuration = SignedDuration::from_mins(20);
