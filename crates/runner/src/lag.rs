//! Work on a forge that takes far longer than it should. It has not failed yet, so nothing else would tell of it.

use std::sync::{Arc, Weak};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

/// Clones share their list.
#[derive(Clone, Default)]
pub(crate) struct Lags(Arc<Mutex<Vec<Weak<Work>>>>);

/// The work counts as going on until this is dropped.
pub struct UnderWay(#[expect(dead_code, reason = "it is only held")] Arc<Work>);

struct Work {
    part: String,
    since: Timestamp,
}

impl Lags {
    pub fn begin(&self, part: &str, now: Timestamp) -> UnderWay {
        let (work, mut all) = (Arc::new(Work { part: part.into(), since: now }), self.0.lock());
        all.retain(|work| work.strong_count() > 0);
        all.push(Arc::downgrade(&work));
        UnderWay(work)
    }

    /// A line for each.
    pub fn problems(&self, forge: &str, now: Timestamp) -> Vec<String> {
        let all = self.0.lock();
        let late = all.iter().filter_map(Weak::upgrade).filter(|work| now.duration_since(work.since) > PATIENCE);
        late.map(|work| format!("{}: {forge} is slow, and it has gone on since {:.0}", work.part, work.since)).collect()
    }
}
