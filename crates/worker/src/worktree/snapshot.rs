//! Brings a worktree's state into the mirror.

use std::{collections::BTreeSet, fs};

use pinard_git::GitError;
use pinard_sandbox::Command;
use pinard_types::{Snapshot, TaskError};
use tokio_util::sync::CancellationToken;

use super::{DESTROYED, Known, Worktree, destroyed};
use crate::task_environment::{failure, io_error};

const SNAPSHOT: &str = concat!(include_str!("prelude.sh"), include_str!("snapshot.sh"));

impl Worktree<'_> {
    /// Snapshots the worktree and pins the snapshot. It cannot be cancelled: a stopped task's work is kept too.
    pub async fn snapshot(&self, known: &mut Known) -> Result<Snapshot, TaskError> {
        // The work is kept in any case, and the next task reports what is wrong with the submodules.
        let _ = self.place_submodules(known).await;
        let snapshot = self.bundle_and_import(known).await;
        // One that stays is overwritten by the next.
        let _ = fs::remove_file(&self.layout.bundle);
        self.keep_lfs_objects(&snapshot.clone()?).await?;
        let Snapshot { head, state } = known.snapshot.insert(snapshot.clone()?);
        // One that is made with no sandbox may rest on any object of the mirror's.
        known.at_hand.extend([head.clone(), state.clone()].into_iter().filter(|_| self.lender().is_some()));
        snapshot
    }

    async fn bundle_and_import(&self, known: &Known) -> Result<Snapshot, TaskError> {
        let last = known.snapshot.as_ref();
        if !self.layout.dir.is_dir() {
            return Err(destroyed());
        }
        let unchanged = last.map(|last| format!("{} {}", last.head, last.state)).unwrap_or_default();
        let own = self.checkout.own_commits().filter(|sha| !known.lost.contains(*sha));
        let held: BTreeSet<_> = own.chain(last.map(|last| &last.state)).collect();
        let tips: String = self.checkout.remote_branches.values().map(|sha| format!("{sha}\n")).collect();
        let args: Vec<&str> = [&unchanged].into_iter().chain(held).map(String::as_str).collect();
        let (environment, bundle) = (self.offline(&self.layout.dir), &self.layout.bundle);
        let command =
            Command { output_limit: 4000, cancel: CancellationToken::new(), ..environment.script(SNAPSHOT, &args) };
        let output =
            environment.run(Command { stdin: Some(tips.into()), stdout_file: Some(bundle.clone()), ..command }).await?;
        if output.ending == DESTROYED {
            return Err(destroyed());
        } else if !output.success() {
            return Err(not_kept(failure("snapshot the worktree", &output)));
        }
        let is_empty = bundle.metadata().map_err(io_error(bundle))?.len() == 0;
        if let Some(last) = last.filter(|_| is_empty) {
            return Ok(last.clone());
        }
        self.import().await.map_err(|error| match error {
            GitError::BadBundle(why) => {
                not_kept(format!("the worktree's commits are unsound, and cannot be kept: {why}"))
            }
            other => TaskError::blocked(other),
        })
    }

    /// The bundle was made on hostile ground, so nothing that it says is taken on trust.
    async fn import(&self) -> Result<Snapshot, GitError> {
        let _in_use = self.mirror.in_use().await;
        let mut refs = self.mirror.import_bundle(&self.layout.bundle).await?;
        let (Some(head), Some(state)) = (refs.remove("HEAD"), refs.remove("refs/pinard/state")) else {
            return Err(GitError::BadBundle("it names no snapshot".into()));
        };
        self.mirror.keep_snapshot(self.run.as_str(), &head, &state).await?;
        Ok(Snapshot { head, state })
    }
}

/// What stands in a worktree is the task's doing, but a full disk is not.
fn not_kept(message: String) -> TaskError {
    let is_full = ["No space left", "quota exceeded"].iter().any(|sign| message.contains(sign));
    if is_full { TaskError::blocked(message) } else { TaskError::failed(message) }
}
