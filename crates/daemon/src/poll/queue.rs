//! The order in which items are read. One that is slow holds up nothing but its own next reading.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use pinard_types::{ItemRef, VigneName};

/// Work that has gone on for this long gives up its place to the next.
pub(crate) const TURN: Duration = Duration::from_secs(2);
/// How many readings may go on at a time, however slow they are.
const MOST_AT_ONCE: usize = 64;

/// An item of a vigne, or else the vigne itself.
pub(super) type Key = (VigneName, Option<ItemRef>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// It is known to have changed.
    News,
    Routine,
}

impl Priority {
    /// It starts only while fewer than this many are within their [`TURN`].
    fn places(self) -> usize {
        match self {
            Self::News => 16,
            Self::Routine => 4,
        }
    }
}

/// A poll is whole once no reading holds this.
#[derive(Clone, Default)]
pub(super) struct Poll(Arc<()>);

/// One reading to make.
pub(super) struct Job<T> {
    pub key: Key,
    pub priority: Priority,
    /// This item is read first, if it is as pressing.
    pub after: Option<Key>,
    pub poll: Option<Poll>,
    pub work: T,
}

struct Waiting<T> {
    job: Job<T>,
    number: u64,
    since: Timestamp,
}

pub(super) struct Queue<T> {
    order: BTreeMap<(Priority, u64), Key>,
    waiting: HashMap<Key, Waiting<T>>,
    running: HashMap<Key, (Priority, Instant)>,
    count: u64,
    /// Those that have been listed and are not whole yet, with their beginnings.
    polls: VecDeque<(Poll, Timestamp)>,
    polled_at: Option<Timestamp>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        let (order, waiting, running, count, polls, polled_at) = Default::default();
        Self { order, waiting, running, count, polls, polled_at }
    }
}

impl<T> Queue<T> {
    /// An item waits only once. It keeps its place, and `merge` makes one of the older and the newer work.
    pub fn add(&mut self, mut job: Job<T>, now: Timestamp, merge: fn(T, T) -> T) {
        self.count += 1;
        let (mut number, mut since) = (self.count, now);
        if let Some(Waiting { job: old, number: place, since: first }) = self.waiting.remove(&job.key) {
            self.order.remove(&(old.priority, place));
            (number, since) = (place, first);
            job = Job {
                key: job.key,
                priority: job.priority.min(old.priority),
                after: job.after.or(old.after),
                poll: old.poll.or(job.poll),
                work: merge(old.work, job.work),
            };
        }
        self.order.insert((job.priority, number), job.key.clone());
        self.waiting.insert(job.key.clone(), Waiting { job, number, since });
    }

    /// The next job that may start.
    pub fn start(&mut self, now: Instant) -> Option<Job<T>> {
        let has_its_turn = |(_, since): &&(Priority, Instant)| now.duration_since(*since) < TURN;
        let taken = self.running.values().filter(has_its_turn).count();
        let is_ahead = |key: &Key, of: Priority| match self.running.get(key) {
            Some(running) => has_its_turn(&running) && running.0 <= of,
            None => self.waiting.get(key).is_some_and(|it| it.job.priority <= of),
        };
        let is_free = |key: &Key| {
            let job = self.waiting.get(key).map(|it| &it.job).filter(|_| !self.running.contains_key(key));
            job.is_some_and(|job| !job.after.as_ref().is_some_and(|after| is_ahead(after, job.priority)))
        };
        let has_a_place = |priority: Priority| taken < priority.places() && self.running.len() < MOST_AT_ONCE;
        let (&place, _) = self.order.iter().take_while(|(it, _)| has_a_place(it.0)).find(|(_, key)| is_free(key))?;
        let key = self.order.remove(&place)?;
        self.running.insert(key.clone(), (place.0, now));
        self.waiting.remove(&key).map(|it| it.job)
    }

    pub fn finish(&mut self, key: &Key) {
        self.running.remove(key);
    }

    /// When a turn is next over, if anything waits for that.
    pub fn next_turn(&self, now: Instant) -> Option<Instant> {
        let ends = self.running.values().map(|(_, since)| *since + TURN);
        ends.filter(|end| *end > now && !self.waiting.is_empty()).min()
    }

    /// Records that a poll has queued all that it found due.
    pub fn listed(&mut self, poll: Poll, began: Timestamp) {
        self.polls.push_back((poll, began));
    }

    /// Says whether a poll has become whole since the last call.
    pub fn complete_polls(&mut self) -> bool {
        let before = self.polls.len();
        while let Some((_, began)) = self.polls.pop_front_if(|(poll, _)| Arc::strong_count(&poll.0) == 1) {
            self.polled_at = Some(began);
        }
        self.polls.len() < before
    }

    /// When the last whole poll began.
    pub fn polled_at(&self) -> Option<Timestamp> {
        self.polled_at
    }

    /// How many readings go on or wait.
    pub fn unread(&self) -> usize {
        self.running.len() + self.waiting.len()
    }

    /// Since when the one that has waited longest for a place has done so.
    pub fn oldest(&self) -> Option<Timestamp> {
        self.waiting.values().filter(|it| !self.running.contains_key(&it.job.key)).map(|it| it.since).min()
    }
}

#[cfg(test)]
mod tests {
    use super::{Priority::*, *};

    fn key(number: u64) -> Key {
        ("v".into(), Some(ItemRef::Mr(number)))
    }

    fn add(queue: &mut Queue<()>, number: u64, priority: Priority, after: Option<u64>, poll: Option<&Poll>) {
        let job = Job { key: key(number), priority, after: after.map(key), poll: poll.cloned(), work: () };
        queue.add(job, Timestamp::UNIX_EPOCH, |(), ()| ());
    }

    fn started(queue: &mut Queue<()>, now: Instant) -> Vec<u64> {
        std::iter::from_fn(|| queue.start(now)).map(|job| job.key.1.unwrap().number()).collect()
    }

    #[test]
    fn news_passes_the_routine_and_what_hangs_gives_up_its_place() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        (1..=10).for_each(|number| add(&mut queue, number, Routine, None, None));
        assert_eq!(started(&mut queue, now), [1, 2, 3, 4]);
        [9, 1].into_iter().for_each(|number| add(&mut queue, number, News, None, None));
        assert_eq!(started(&mut queue, now), [9]);
        assert_eq!(queue.next_turn(now), Some(now + TURN));
        assert_eq!(started(&mut queue, now + TURN), [5, 6, 7, 8]);
        queue.finish(&key(1));
        assert_eq!(started(&mut queue, now + TURN), [1]);
    }

    #[test]
    fn a_merge_request_waits_one_turn_for_the_news_of_its_issue() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        add(&mut queue, 2, News, Some(1), None);
        add(&mut queue, 1, News, None, None);
        assert_eq!([now, now + TURN].map(|now| started(&mut queue, now)), [[1], [2]]);
    }

    #[test]
    fn a_poll_is_whole_when_all_that_it_and_those_before_it_found_is_read() {
        let (mut queue, at) = (Queue::default(), |second| Timestamp::from_second(second).unwrap());
        for second in [1, 2] {
            let poll = Poll::default();
            add(&mut queue, 1, Routine, None, Some(&poll));
            queue.listed(poll, at(second));
        }
        let job = queue.start(Instant::now());
        assert!(!queue.complete_polls());
        drop(job);
        assert!(queue.complete_polls());
        assert_eq!(queue.polled_at(), Some(at(2)));
    }
}
