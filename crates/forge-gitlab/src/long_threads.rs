//! Sparing a poll the many pages of a long merge request's threads, while one small request shows no change in them.
//!
//! A new note, an edit and a resolved thread all move some note's `updated_at`, and a deletion lowers the count. The
//! last look before a merge does not rely on that.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use pinard_forge::Discussion;
use serde::Deserialize;

/// Up to this many comments, the threads take a request or two.
pub(crate) const LONG: u64 = 100;
const MOST_KEPT: usize = 16;
/// For what moves no time, such as a thread's place in the diff.
const LONGEST_USE: SignedDuration = SignedDuration::from_mins(30);

/// The one that was used last comes last.
#[derive(Default)]
pub(crate) struct LongThreads(Mutex<VecDeque<Kept>>);

/// The number of notes, and those that were touched last.
type Probe = (Option<u64>, Vec<Touched>);

struct Kept {
    mr: u64,
    probe: Probe,
    read_at: Timestamp,
    threads: Vec<Discussion>,
}

#[derive(PartialEq, Deserialize)]
pub(crate) struct Touched {
    id: u64,
    updated_at: Timestamp,
}

impl LongThreads {
    /// Gives the threads of the merge request with that id, and calls `read` unless it has them as `probe` shows them.
    pub async fn get_or<E>(
        &self,
        mr: u64,
        probe: Probe,
        now: Timestamp,
        read: impl Future<Output = Result<Vec<Discussion>, E>>,
    ) -> Result<Vec<Discussion>, E> {
        let old = {
            let mut all = self.0.lock();
            all.iter().position(|it| it.mr == mr).and_then(|place| all.remove(place))
        };
        let kept = match old.filter(|it| it.probe == probe && now.duration_since(it.read_at).abs() < LONGEST_USE) {
            Some(kept) => kept,
            None => Kept { mr, probe, read_at: now, threads: read.await? },
        };
        let (threads, mut all) = (kept.threads.clone(), self.0.lock());
        all.push_back(kept);
        if all.len() > MOST_KEPT {
            all.pop_front();
        }
        Ok(threads)
    }
}
