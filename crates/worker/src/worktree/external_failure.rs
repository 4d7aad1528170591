//! Tells a task's own failure from one from outside: a full disk, a deleted worktree, a damaged mirror.
//!
//! Those block the task, so that they never become its result.

use std::{fs::File, os::unix::fs::MetadataExt, time::Duration};

use pinard_git::{LEAST_ROOM, Mirror, free_bytes, hints_at_damage};
use pinard_types::{Snapshot, TaskError, TaskErrorKind, TaskOutcome, Work};

use super::{Known, Worktree};
use crate::task_environment::io_error;

/// A command that ran out of space often removes what it had half written, and so leaves some free.
const LITTLE_SPACE: u64 = 256 << 20;

impl Worktree<'_> {
    /// The worktree's folder, held open so that no later one can pass for it.
    pub fn hold(&self) -> Result<File, TaskError> {
        File::open(&self.layout.dir).map_err(io_error(&self.layout.dir))
    }

    /// Why the outcome of a task that has just worked in the `held` folder must not count.
    pub async fn external_failure(&self, held: &File, work: &Work, outcome: &TaskOutcome) -> Option<TaskError> {
        let said = match &outcome.result {
            Err(error) if error.kind != TaskErrorKind::Failed => return None,
            Err(error) => Some(error.message.clone()),
            Ok(output) if matches!(work, Work::Shell(_)) && output["success"] == false => Some(output.to_string()),
            Ok(_) => None,
        };
        let inode = |found: std::io::Result<std::fs::Metadata>| found.ok().map(|it| it.ino());
        if inode(held.metadata()) != inode(self.layout.dir.metadata()) {
            return Some(TaskError::blocked(
                "the worktree was deleted during the task. A retry runs the task again, from the last snapshot",
            ));
        }
        let said = said?;
        if self.free_space() < if said.contains("No space left") { LITTLE_SPACE } else { LEAST_ROOM } {
            let dir = self.layout.dir.display();
            return Some(TaskError::blocked(format!("the disk of {dir} ran full during the task. Free some space")));
        }
        if hints_at_damage(&said) { self.damage().await } else { None }
    }

    /// Holds a finished task back until its snapshot and its result can be written, so that it need not run again.
    pub async fn wait_for_room(&self) {
        while self.free_space() < LEAST_ROOM && !self.environment.cancel.is_cancelled() {
            self.environment.cancel.run_until_cancelled(tokio::time::sleep(Duration::from_millis(250))).await;
        }
    }

    /// A snapshot might then take the room that ending the run needs. The worktree keeps the work, as after a kill.
    pub fn is_stopped_on_a_full_disk(&self) -> bool {
        self.environment.cancel.is_cancelled() && self.free_space() < LITTLE_SPACE
    }

    /// Like [`Self::snapshot`], but a failure that is not the task's doing blocks it.
    pub async fn keep(&self, known: &mut Known) -> Result<Snapshot, TaskError> {
        match self.snapshot(known).await {
            Err(error) if self.free_space() < LEAST_ROOM => {
                Err(TaskError::blocked(format!("the disk is full: {error}")))
            }
            Err(error) => Err(self.damage().await.unwrap_or(error)),
            snapshot => snapshot,
        }
    }

    /// Fails if the mirror lacks a commit that came from the forge. Says whether it lacks the last snapshot.
    pub(super) async fn check_mirror(&self, known: &mut Known) -> Result<bool, TaskError> {
        let last = known.snapshot.iter().map(|last| &last.state);
        let wanted: Vec<_> = self.checkout.commits().chain(last).cloned().collect();
        let lost = self.mirror.lacks(&wanted).await.map_err(TaskError::blocked)?;
        if let Some(sha) =
            self.checkout.remote_branches.values().chain([&self.checkout.base]).find(|it| lost.contains(*it))
        {
            return Err(TaskError::blocked(format!(
                "the mirror {} has lost the commit {sha}. A retry fetches it, if a branch on the forge still has it",
                self.mirror.path().display()
            )));
        }
        known.snapshot.take_if(|last| lost.contains(&last.state));
        let lacks_snapshot = self.checkout.snapshot.as_ref().is_some_and(|it| lost.contains(&it.state));
        known.lost.extend(lost);
        Ok(lacks_snapshot)
    }

    /// The error for a mirror that is damaged, if it is.
    pub(super) async fn damage(&self) -> Option<TaskError> {
        let mut is_damaged = matches!(self.mirror.is_sound().await, Ok(false));
        if let Some(copy) = self.lender().map(Mirror::published).filter(|copy| copy.path().exists()) {
            is_damaged |= matches!(copy.is_sound().await, Ok(false));
        }
        let mirror = self.mirror.path().display();
        is_damaged.then(|| TaskError::blocked(format!("the mirror {mirror} is damaged. A retry rebuilds it")))
    }

    /// The least that is free where the task, its snapshot and its run's journal are written.
    fn free_space(&self) -> u64 {
        let folders = [self.layout.dir.as_path(), self.mirror.path()].into_iter().chain(self.artifacts.as_deref());
        folders.map(free_bytes).min().unwrap_or(u64::MAX)
    }
}
