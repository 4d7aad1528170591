//! Which items are due to be read. None of it is stored: after a restart everything is read once.

use std::{collections::HashMap, sync::Arc, time::Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_policy::{Fingerprint, PollSchedule, Urgency};
use pinard_runner::{Context, InForce, Notice};
use pinard_types::{ItemRef, VigneName};
use tokio::sync::{OwnedMutexGuard, mpsc, watch};

use super::queue::Priority;

pub(super) struct Schedules(Mutex<State>);

struct State {
    entries: HashMap<(VigneName, ItemRef), Entry>,
    /// No poll has been whole yet.
    is_catching_up: bool,
    notices: mpsc::UnboundedReceiver<Notice>,
    edits: watch::Receiver<Arc<InForce>>,
}

#[derive(Default)]
struct Entry {
    schedule: Option<PollSchedule>,
    /// It is due whatever its schedule, since something has changed that no list shows.
    owed: Option<Priority>,
    /// A read has begun and not succeeded.
    reading: bool,
    /// This poll has come across it.
    met: bool,
    /// The pipelines that ran when it was last read.
    running: Vec<u64>,
    /// It has the time at which it was last given back.
    lock: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// The right to decide about an issue, which its merge request's merge and requests need too.
pub(super) struct IssueLock(OwnedMutexGuard<Option<Instant>>);

impl IssueLock {
    /// Whether a decision may rest on a later view of the issue than one that was asked for then.
    pub fn was_held_since(&self, asked: Instant) -> bool {
        self.0.is_some_and(|given_back| given_back >= asked)
    }
}

impl Drop for IssueLock {
    fn drop(&mut self) {
        *self.0 = Some(Instant::now());
    }
}

impl Schedules {
    pub fn new(context: &Context) -> Self {
        Self(Mutex::new(State {
            entries: HashMap::new(),
            is_catching_up: true,
            notices: context.subscribe(),
            edits: context.settings_edits(),
        }))
    }

    /// Marks as due what others have asked for, and everything after an edit of the settings. An unknown item is due
    /// anyway.
    pub fn take_notices(&self) {
        let State { entries, notices, edits, .. } = &mut *self.0.lock();
        while let Ok(notice) = notices.try_recv() {
            if let Notice::Due(vigne, item) = notice {
                entries.entry((vigne, item)).and_modify(|entry| entry.owed = Some(Priority::News));
            }
        }
        if edits.borrow_and_update().has_changed() {
            entries.values_mut().for_each(|entry| _ = entry.owed.get_or_insert(Priority::Routine));
        }
    }

    pub fn mark_due(&self, vigne: &VigneName, item: ItemRef) {
        self.with(vigne, item, |entry| entry.owed = Some(Priority::News));
    }

    /// How soon to read an item that a poll has come across, if at all. `listed` is what a list shows of it.
    pub fn priority(
        &self,
        vigne: &VigneName,
        item: ItemRef,
        listed: Option<&Fingerprint>,
        now: Timestamp,
    ) -> Option<Priority> {
        let is_catching_up = self.0.lock().is_catching_up;
        self.with(vigne, item, |entry| {
            entry.met = true;
            let by_schedule = match (&entry.schedule, listed) {
                (None, _) if !is_catching_up => Some(Priority::News),
                (Some(schedule), Some(listed)) if schedule.has_changed(listed) => Some(Priority::News),
                (Some(schedule), Some(listed)) if !entry.reading && !schedule.is_due(listed, now) => None,
                _ => Some(Priority::Routine),
            };
            by_schedule.into_iter().chain(entry.owed).min()
        })
    }

    /// The pipelines whose end makes the item due.
    pub fn running(&self, vigne: &VigneName, item: ItemRef) -> Vec<u64> {
        self.with(vigne, item, |entry| entry.running.clone())
    }

    /// Whether to read the item now. It stays due until [`Self::finish`] is called.
    pub fn begin(&self, vigne: &VigneName, item: ItemRef, fingerprint: &Fingerprint, now: Timestamp) -> bool {
        self.take_notices();
        self.with(vigne, item, |entry| {
            entry.reading |=
                entry.owed.take().is_some() || entry.schedule.as_ref().is_none_or(|it| it.is_due(fingerprint, now));
            entry.reading
        })
    }

    pub fn finish(&self, vigne: &VigneName, item: ItemRef, read: Read) {
        let (Read { fingerprint, urgency, running, began }, is_catching_up) = (read, self.0.lock().is_catching_up);
        self.with(vigne, item, |entry| {
            entry.schedule =
                Some(PollSchedule::after(entry.schedule.as_ref(), fingerprint, urgency, began, is_catching_up));
            (entry.reading, entry.running) = (false, running);
        });
    }

    pub async fn lock_issue(&self, vigne: &VigneName, iid: u64) -> IssueLock {
        IssueLock(self.with(vigne, ItemRef::Issue(iid), |entry| entry.lock.clone()).lock_owned().await)
    }

    /// Forgets the items that a poll's lists did not come across.
    pub fn end_listing(&self) {
        self.0.lock().entries.retain(|_, entry| std::mem::take(&mut entry.met) || Arc::strong_count(&entry.lock) > 1);
    }

    pub fn has_caught_up(&self) {
        self.0.lock().is_catching_up = false;
    }

    fn with<T>(&self, vigne: &VigneName, item: ItemRef, act: impl FnOnce(&mut Entry) -> T) -> T {
        act(self.0.lock().entries.entry((vigne.clone(), item)).or_default())
    }
}

/// What a reading has found.
pub(super) struct Read {
    pub fingerprint: Fingerprint,
    pub urgency: Urgency,
    /// The ids of the pipelines that run.
    pub running: Vec<u64>,
    pub began: Timestamp,
}
