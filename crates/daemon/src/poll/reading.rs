//! Working through the queue, with a deadline for each reading.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream::FuturesUnordered};
use pinard_forge::Issue;
use pinard_policy::Fingerprint;
use pinard_runner::{Error, Notice, Repository, Result};
use pinard_types::ItemRef;
use tracing::Instrument;

use super::{
    Poller,
    queue::{Job, Key},
};
use crate::status;

/// Giving up does no more harm than a kill, and the item stays due.
const DEADLINE: Duration = Duration::from_mins(5);

/// What to read of an item, or of a vigne.
#[derive(Default)]
pub(super) struct Reading {
    pub watch: Option<Watch>,
    /// For the requests under it.
    pub look: Option<Look>,
    /// The merge requests of the vigne that wait for pipelines, each with its run's issue.
    pub awaiting: Vec<(u64, Option<u64>)>,
}

/// What a poll's list has shown of an item that is watched.
pub(super) enum Watch {
    Unlisted,
    /// With the time at which the list was asked for.
    Issue(Box<Issue>, Instant),
    Mr(Fingerprint),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Look {
    IfChanged,
    Whole,
}

impl Poller {
    pub(super) fn enqueue(&self, job: Job<Reading>) {
        let merge = |old: Reading, new: Reading| {
            // A webhook may be later than the list.
            let watch = if matches!(old.watch, Some(Watch::Unlisted)) { old.watch } else { new.watch.or(old.watch) };
            Reading { watch, look: new.look.max(old.look), awaiting: new.awaiting }
        };
        self.queue.lock().add(job, self.runner.clock.now(), merge);
        self.queued.notify_one();
    }

    pub(super) async fn read_forever(&self) {
        let mut under_way = FuturesUnordered::new();
        loop {
            let (now, has_ended_a_poll) = (Instant::now(), self.queue.lock().complete_polls());
            if has_ended_a_poll {
                self.schedules.has_caught_up();
                self.runner.report("mr-watcher.yaml", status::write_mr_view(&self.runner));
                // Status notes have waited for this, so that each is edited once a poll at most.
                self.runner.publish(Notice::Writes);
            }
            let next_turn = {
                let mut queue = self.queue.lock();
                under_way.extend(std::iter::from_fn(|| queue.start(now)).map(|job| Box::pin(self.read(job))));
                queue.next_turn(now)
            };
            tokio::select! {
                Some(key) = under_way.next() => self.queue.lock().finish(&key),
                () = self.queued.notified() => {}
                () = tokio::time::sleep_until(next_turn.unwrap_or(now).into()), if next_turn.is_some() => {}
            }
        }
    }

    async fn read(&self, Job { key, work, poll, .. }: Job<Reading>) -> Key {
        let Ok(repository) = self.runner.repository(&key.0) else { return key };
        let Some(item) = key.1 else {
            let read = self.poll_vigne(&repository, work.awaiting, poll.as_ref());
            self.within_the_deadline(&repository, format!("vigne {}", key.0), read).await;
            return key;
        };
        let [of_the_item, of_requests] = parts(&key.0, item);
        if let Some(watch) = work.watch {
            match item {
                ItemRef::Issue(iid) => {
                    self.within_the_deadline(&repository, of_the_item, self.poll_issue(&repository, iid, watch)).await
                }
                ItemRef::Mr(iid) => {
                    self.within_the_deadline(&repository, of_the_item, self.poll_mr(&repository, iid, watch)).await
                }
            }
        }
        // Last, since most mentions are for a run that has just been told.
        if let Some(look) = work.look {
            self.within_the_deadline(&repository, of_requests, self.look(&repository, item, look)).await;
        }
        key
    }

    /// Shows in `status` that it lags, and then that it has failed.
    fn within_the_deadline(
        &self,
        repository: &Repository,
        part: String,
        read: impl Future<Output = Result<()>>,
    ) -> impl Future<Output = ()> {
        let read = Box::pin(read.instrument(tracing::debug_span!("poll", forge = self.provider.key(), part)));
        async move {
            let _under_way = repository.session.begin(&part);
            let late = |_| {
                Err(Error::failed(format!("it took more than {} minutes, and is tried again", DEADLINE.as_secs() / 60)))
            };
            if self.runner.report(&part, tokio::time::timeout(DEADLINE, read).await.unwrap_or_else(late)).is_none() {
                self.failed.lock().insert(part);
            }
        }
    }
}

/// The parts of `status` for an item, and for the requests under it.
pub(super) fn parts(vigne: &str, item: ItemRef) -> [String; 2] {
    [format!("reading {vigne}{item}"), format!("reading the requests on {vigne}{item}")]
}
