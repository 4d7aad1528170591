//! Sparing a poll the many pages of a long merge request's threads, while one small request shows no change in them.
//!
//! A new note, an edit and a resolved thread all move some note's `updated_at`, and a deletion lowers the count. The
//! last look before a merge does not rely on that.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use pinard_forge::{Comments, Discussion, MergeRequest, Result};
use pinard_types::ItemRef;
use serde::Deserialize;

use crate::client::ProjectClient;

/// Up to this many comments, the threads take a request or two.
const LONG: u64 = 100;
const MOST_KEPT: usize = 16;
/// For what moves no time, such as a thread's place in the diff.
const LONGEST_USE: SignedDuration = SignedDuration::from_mins(30);

/// The one that was used last comes last.
#[derive(Default)]
pub(crate) struct LongThreads(Mutex<VecDeque<Kept>>);

struct Kept {
    mr: u64,
    probe: (Option<u64>, Vec<Touched>),
    read_at: Timestamp,
    threads: Vec<Discussion>,
}

#[derive(PartialEq, Deserialize)]
struct Touched {
    id: u64,
    updated_at: Timestamp,
}

impl ProjectClient {
    pub(crate) async fn threads_for_a_poll(&self, mr: &MergeRequest) -> Result<Vec<Discussion>> {
        if mr.comment_count <= LONG {
            return self.discussions(ItemRef::Mr(mr.iid)).await;
        }
        let route = self.route(format!("merge_requests/{}/notes?order_by=updated_at&sort=desc&per_page=5", mr.iid));
        let page = self.client.page(&route).await?;
        let (probe, now) = ((page.total, page.rows), self.client.http.answered_at().unwrap_or_default());
        let old = {
            let mut all = self.client.long_threads.0.lock();
            all.iter().position(|it| it.mr == mr.id).and_then(|place| all.remove(place))
        };
        let kept = match old.filter(|it| it.probe == probe && now.duration_since(it.read_at).abs() < LONGEST_USE) {
            Some(kept) => kept,
            None => Kept { mr: mr.id, probe, read_at: now, threads: self.discussions(ItemRef::Mr(mr.iid)).await? },
        };
        let (threads, mut all) = (kept.threads.clone(), self.client.long_threads.0.lock());
        all.push_back(kept);
        if all.len() > MOST_KEPT {
            all.pop_front();
        }
        Ok(threads)
    }
}
