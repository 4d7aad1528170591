//! What a worker knows of one lease, and how its task is ended.

use std::sync::OnceLock;

use pinard_types::RunId;
use tokio_util::sync::CancellationToken;

pub(super) struct Job {
    pub lease: String,
    /// Known once the lease is claimed.
    pub run: OnceLock<RunId>,
    /// Ends the task.
    pub cancel: CancellationToken,
    /// Fires when the daemon wants to hear no more of it.
    pub over: CancellationToken,
    /// Fires when it has left the worktree for good.
    pub done: CancellationToken,
}

impl Job {
    pub fn abandon(&self) {
        self.cancel.cancel();
        self.over.cancel();
    }
}
