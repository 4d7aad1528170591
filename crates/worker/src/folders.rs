//! Where a worker works.

use std::path::PathBuf;

/// Where a worker works.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Folders {
    Managed(Managed),
    InPlace(InPlace),
}

/// A worktree for each run, which is snapshotted after each task. Every task must have a checkout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Managed {
    /// Holds `<mirror>.git`, which the daemon has opened and fetched.
    pub mirrors: PathBuf,
    /// Holds `<run-id>/`.
    pub worktrees: PathBuf,
    /// Holds each run's private home, and what the worker notes about the run.
    pub homes: PathBuf,
    /// The vignoble and the credentials: invisible even if they lie in a folder that is shown.
    pub hidden: Vec<PathBuf>,
}

/// The user's own folder, which is never snapshotted or reset. No task may have a checkout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InPlace {
    pub dir: PathBuf,
    /// More folders that tasks may write, if they exist.
    pub writable: Vec<PathBuf>,
    /// Invisible even if they lie in `dir`.
    pub hidden: Vec<PathBuf>,
}
