//! The agent and shell tasks under way: what stops each, and the lock on its worktree.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use pinard_types::{Attempt, RunId};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Tasks {
    at_work: Mutex<Vec<(Attempt, CancellationToken)>>,
    /// By run, for as long as one of its tasks has a machine or looks for one.
    worktree_locks: Mutex<HashMap<RunId, Weak<WorktreeLock>>>,
}

#[derive(Default)]
pub(crate) struct WorktreeLock {
    /// Shared by the tasks at work, which have one worktree, and taken alone by a move.
    pub worktree: Arc<RwLock<()>>,
    /// Only its holder asks for a move. A second asker would wait for the first one's whole task.
    pub choosing: tokio::sync::Mutex<()>,
}

/// Lets a task be interrupted for as long as it lives.
pub(crate) struct AtWork<'a>(&'a Tasks, &'a Attempt);

impl Tasks {
    pub fn begin<'a>(&'a self, at: &'a Attempt, stop: CancellationToken) -> AtWork<'a> {
        self.at_work.lock().push((at.clone(), stop));
        AtWork(self, at)
    }

    /// What stops each of the run's tasks.
    pub fn stops_of(&self, run: &RunId) -> Vec<CancellationToken> {
        self.at_work.lock().iter().filter(|(at, _)| at.run == *run).map(|(_, stop)| stop.clone()).collect()
    }

    /// The run's other tasks.
    pub fn beside(&self, at: &Attempt) -> Vec<Attempt> {
        let all = self.at_work.lock();
        all.iter()
            .map(|(other, _)| other)
            .filter(|other| other.run == at.run && other.step != at.step)
            .cloned()
            .collect()
    }

    pub fn worktree_lock(&self, run: &RunId) -> Arc<WorktreeLock> {
        let mut locks = self.worktree_locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(run).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(run.clone(), Arc::downgrade(&lock));
        lock
    }
}

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        self.0.at_work.lock().retain(|(at, _)| at != self.1);
    }
}
