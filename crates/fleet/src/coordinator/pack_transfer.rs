//! What leaves the daemon's mirrors for a task, and what comes back to them.

use std::{collections::BTreeSet, path::Path};

use pinard_git::{Check, GitError, Mirror};
use pinard_types::{Snapshot, Task, TaskError, check_name};

use crate::{
    Link, packs,
    protocol::{ClaimedTask, Transfer, TransferError},
};

/// The commits and tags of the task's checkout, and every submodule's commits. What the mirror has lost is left out,
/// and the worker then says what that means for the task.
pub(super) async fn transfers(mirrors: &Path, task: &Task) -> Result<Vec<Transfer>, TaskError> {
    let checkout = task.checkout.as_ref().ok_or_else(|| TaskError::blocked("a worker needs a repository"))?;
    check_name("mirror's name", &checkout.mirror).map_err(TaskError::failed)?;
    let name = format!("{}.git", checkout.mirror);
    let mirror = Mirror::at(mirrors.join(&name));
    let named: BTreeSet<_> = checkout.commits().chain(checkout.tags.values()).cloned().collect();
    let lost = mirror.lacks(&named).await.map_err(TaskError::blocked)?;
    let mut transfers = vec![Transfer { mirror: name.clone(), commits: &named - &lost }];
    for module in mirror.modules() {
        let Ok(within) = module.path().strip_prefix(mirror.path()) else { continue };
        let commits = module.held().await.map_err(TaskError::blocked)?;
        transfers.push(Transfer { mirror: format!("{name}/{}", within.display()), commits });
    }
    Ok(transfers)
}

/// Packs the project's branches and tags as the mirror has them now. Other runs' snapshots stay behind.
pub(super) async fn latest(link: &Link, mirror: &Mirror, known: &BTreeSet<String>) -> Result<String, TransferError> {
    let branches = mirror.remote_branches().await.map_err(TransferError::blocked)?;
    let tags = mirror.tags().await.map_err(TransferError::blocked)?;
    packs::send(link, mirror, &branches.into_values().chain(tags.into_values()).collect(), known).await
}

/// Takes a worker's snapshot into the mirror, with the checks that a local worktree's gets.
pub(super) async fn import_snapshot(
    link: &Link,
    mirrors: &Path,
    claim: &ClaimedTask,
    Snapshot { head, state }: &Snapshot,
    pack: Option<&str>,
) -> Result<(), TransferError> {
    let transfer = claim.transfers.first().ok_or_else(|| TransferError::blocked("the task has no repository"))?;
    let (mirror, tips) = (Mirror::at(mirrors.join(&transfer.mirror)), BTreeSet::from([head.clone(), state.clone()]));
    let not_kept = |error: GitError| TransferError::blocked(format!("the worker's snapshot cannot be kept: {error}"));
    let _in_use = mirror.in_use().await;
    if let Some(name) = pack {
        let pack = packs::receive(link, &mirror, name).await?;
        mirror.import_pack(pack.path(), &tips, Check::Strict).await.map_err(not_kept)?;
    } else if !transfer.commits.contains(state) {
        return Err(not_kept(GitError::BadBundle("it did not come".into())));
    }
    mirror.keep_snapshot(claim.task.at.run.as_str(), head, state).await.map_err(not_kept)
}
