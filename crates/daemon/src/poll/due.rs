//! Which items are due to be read. None of it is stored: after a restart everything is read once.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_policy::{Fingerprint, PollSchedule, Urgency};
use pinard_runner::{Context, InForce, Notice};
use pinard_types::{ItemRef, VigneName};
use tokio::sync::{mpsc, watch};

pub(super) struct Schedules(Mutex<State>);

struct State {
    entries: HashMap<(VigneName, ItemRef), Entry>,
    polled_at: Option<Timestamp>,
    notices: mpsc::UnboundedReceiver<Notice>,
    edits: watch::Receiver<Arc<InForce>>,
}

#[derive(Default)]
struct Entry {
    schedule: Option<PollSchedule>,
    /// It is due whatever its schedule, since something changed on our side.
    owed: bool,
    /// A read has begun and not succeeded.
    reading: bool,
    /// This poll has come across it.
    met: bool,
}

impl Schedules {
    pub fn new(context: &Context) -> Self {
        Self(Mutex::new(State {
            entries: HashMap::new(),
            polled_at: None,
            notices: context.subscribe(),
            edits: context.settings_edits(),
        }))
    }

    /// When the last whole poll began.
    pub fn polled_at(&self) -> Option<Timestamp> {
        self.0.lock().polled_at
    }

    /// Marks as due what others have asked for, and everything after an edit of the settings. An unknown item is due
    /// anyway.
    pub fn take_notices(&self) {
        let State { entries, notices, edits, .. } = &mut *self.0.lock();
        while let Ok(notice) = notices.try_recv() {
            if let Notice::Due(vigne, item) = notice {
                entries.entry((vigne, item)).and_modify(|entry| entry.owed = true);
            }
        }
        if edits.borrow_and_update().has_changed() {
            entries.values_mut().for_each(|entry| entry.owed = true);
        }
    }

    /// Whether to read the item now. It stays due until [`Self::finish`] is called.
    pub fn begin(&self, vigne: &VigneName, item: ItemRef, fingerprint: &Fingerprint, now: Timestamp) -> bool {
        self.take_notices();
        let mut state = self.0.lock();
        let entry = state.entries.entry((vigne.clone(), item)).or_default();
        entry.met = true;
        entry.reading |=
            std::mem::take(&mut entry.owed) || entry.schedule.as_ref().is_none_or(|it| it.is_due(fingerprint, now));
        entry.reading
    }

    pub fn finish(
        &self,
        vigne: &VigneName,
        item: ItemRef,
        fingerprint: Fingerprint,
        urgency: Urgency,
        began: Timestamp,
    ) {
        let State { entries, polled_at, .. } = &mut *self.0.lock();
        let entry = entries.entry((vigne.clone(), item)).or_default();
        entry.schedule =
            Some(PollSchedule::after(entry.schedule.as_ref(), fingerprint, urgency, began, polled_at.is_none()));
        entry.reading = false;
    }

    /// Ends a whole poll, and forgets the items that it did not come across.
    pub fn end_poll(&self, began: Timestamp) {
        let mut state = self.0.lock();
        state.polled_at = Some(began);
        state.entries.retain(|_, entry| std::mem::take(&mut entry.met));
    }
}
