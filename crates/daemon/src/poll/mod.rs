//! The polling cycle: two lists, then the details of what is due.

mod after_merge;
mod failures;
mod issues;
mod merge;
mod mrs;
mod pipelines;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use futures::{StreamExt, stream};
pub(crate) use issues::{Observed, observe as observe_issue};
use jiff::Timestamp;
use pinard_policy::{Glance, Noteable, Pace, Urgency};
pub(crate) use pipelines::of_head as pipelines_of_head;

use crate::{
    error::Result,
    estate::{Estate, lock},
    status,
};

/// How many items are read at a time.
const CONCURRENCY: usize = 4;
/// The most intervals between two polls during an outage.
const MAX_BACK_OFF: u32 = 8;
/// How the name of a problem with one item starts.
const READING: &str = "reading ";

pub(crate) async fn forever(estate: &Arc<Estate>) {
    let mut patience = 1;
    loop {
        let (began, mut edits) = (estate.clock.now(), estate.current.subscribe());
        cycle(estate, began).await;
        // While GitLab cannot be read, the pause doubles.
        patience = if estate.paces.polled_at() == Some(began) { 1 } else { (patience * 2).min(MAX_BACK_OFF) };
        let pause = estate.current().config.poll_interval.saturating_mul(patience);
        // If the clock is set back meanwhile, the pause still ends.
        tokio::select! {
            () = estate.clock.sleep_until(began.checked_add(pause).unwrap_or(Timestamp::MAX)) => {}
            () = estate.clock.sleep(pause) => {}
            _ = edits.changed() => {}
        }
    }
}

async fn cycle(estate: &Arc<Estate>, began: Timestamp) {
    for (name, site) in &estate.current().sites {
        estate.report(&format!("vigne {name}"), site.project().await);
    }
    // Issues come first, so that a stop or a discard is known before a merge is considered.
    if estate.report("polling issues", issues::poll(estate).await).is_some()
        && estate.report("polling merge requests", mrs::poll(estate).await).is_some()
    {
        *lock(&estate.paces.polled_at) = Some(began);
        estate.paces.forget_the_gone();
        // An item that is no longer polled is no longer a problem.
        let unreadable = std::mem::take(&mut *lock(&estate.paces.unreadable));
        estate.forget_problems(|part| part.starts_with(READING) && !unreadable.contains(part));
    }
    estate.report("mr-watcher.yaml", status::write_mr_view(estate));
    // Status notes have waited for this, so that each is edited once a poll at most.
    estate.letters.notify_one();
}

/// Polls each item. One that fails is reported, and holds up no other.
///
/// A future is many times the size of its item, so each is made only when its turn comes.
async fn each<T, F: Future<Output = Result<()>>>(estate: &Estate, items: Vec<(String, T)>, poll_one: impl Fn(T) -> F) {
    let poll_one = &poll_one;
    let poll = |(name, item): (String, T)| async move {
        let part = format!("{READING}{name}");
        if estate.report(&part, poll_one(item).await).is_none() {
            lock(&estate.paces.unreadable).insert(part);
        }
    };
    stream::iter(items).for_each_concurrent(CONCURRENCY, poll).await;
}

/// When each item was last read. It is not stored: after a restart everything is read once.
#[derive(Default)]
pub(crate) struct Paces {
    entries: Mutex<HashMap<(String, Noteable), Entry>>,
    polled_at: Mutex<Option<Timestamp>>,
    /// The problems of this poll.
    unreadable: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Entry {
    pace: Option<Pace>,
    /// It is due whatever its pace, since something changed on our side.
    owed: bool,
    /// A read has begun and not succeeded.
    reading: bool,
    /// This poll has come across it.
    met: bool,
}

impl Paces {
    /// When the last whole poll began.
    pub fn polled_at(&self) -> Option<Timestamp> {
        *lock(&self.polled_at)
    }

    /// Has the item read at the next poll.
    pub fn hasten(&self, vigne: &str, item: Noteable) {
        self.with(vigne, item, |entry| entry.owed = true);
    }

    /// Has every item read at the next poll.
    pub fn hasten_all(&self) {
        lock(&self.entries).values_mut().for_each(|entry| entry.owed = true);
    }

    /// Whether to read the item now. It stays due until [`Paces::finish`] is called.
    fn begin(&self, vigne: &str, item: Noteable, glance: &Glance, now: Timestamp) -> bool {
        self.with(vigne, item, |entry| {
            entry.met = true;
            entry.reading |=
                std::mem::take(&mut entry.owed) || entry.pace.as_ref().is_none_or(|it| it.is_due(glance, now));
            entry.reading
        })
    }

    fn finish(&self, vigne: &str, item: Noteable, glance: Glance, urgency: Urgency, began: Timestamp) {
        self.with(vigne, item, |entry| {
            entry.pace = Some(Pace::after(entry.pace.as_ref(), glance, urgency, began, self.polled_at().is_none()));
            entry.reading = false;
        });
    }

    /// Ends a whole poll. Forgetting loses nothing, since an unknown item is due.
    fn forget_the_gone(&self) {
        lock(&self.entries).retain(|_, entry| std::mem::take(&mut entry.met));
    }

    fn with<T>(&self, vigne: &str, item: Noteable, change: impl FnOnce(&mut Entry) -> T) -> T {
        change(lock(&self.entries).entry((vigne.to_owned(), item)).or_default())
    }
}
