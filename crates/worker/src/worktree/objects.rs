//! Which of the mirror's objects a worktree borrows. In the sandbox, those of other runs' snapshots are not among them.

use std::collections::BTreeSet;

use pinard_git::Mirror;
use pinard_sandbox::Kind;
use pinard_types::TaskError;

use super::{Known, Worktree};

impl Worktree<'_> {
    /// The mirror, if only a part of it is shown.
    pub fn lender(&self) -> Option<&Mirror> {
        (self.environment.confinement.kind == Kind::Bubblewrap).then_some(&self.mirror)
    }

    /// The folder for the worktree's `alternates`.
    pub(super) fn objects(&self) -> String {
        self.lender().map_or(self.mirror.path().join("objects"), |_| self.layout.objects.clone()).display().to_string()
    }

    /// Puts there what the checkout names.
    pub(super) async fn lend(&self, known: &Known) -> Result<(), TaskError> {
        let Some(mirror) = self.lender() else { return Ok(()) };
        let tips: BTreeSet<_> =
            self.checkout.remote_branches.values().chain(self.checkout.tags.values()).cloned().collect();
        let is_needed = |sha: &&String| !tips.contains(*sha) && !known.at_hand.contains(*sha);
        let own = self.checkout.commits().filter(is_needed).cloned().collect();
        mirror.publish(&tips).await.map_err(TaskError::blocked)?;
        mirror.lend(&self.layout.objects, &own, &tips).await.map_err(TaskError::blocked)
    }
}
