//! What leaves the daemon's mirrors for a task, and what comes back to them.

use std::{collections::BTreeSet, path::Path};

use pinard_git::{Check, GitError, Mirror};
use pinard_types::{Snapshot, Task, TaskError, check_name};

use crate::{
    Link, packs,
    protocol::{Load, Order, Snag},
};

/// The commits and tags of the task's checkout, and every submodule's commits. What the mirror has lost is left out,
/// and the worker then says what that means for the task.
pub(super) async fn loads(mirrors: &Path, task: &Task) -> Result<Vec<Load>, TaskError> {
    let checkout = task.checkout.as_ref().ok_or_else(|| TaskError::blocked("a worker needs a repository"))?;
    check_name("mirror's name", &checkout.mirror).map_err(TaskError::failed)?;
    let name = format!("{}.git", checkout.mirror);
    let mirror = Mirror::at(mirrors.join(&name));
    let named: BTreeSet<_> = checkout.commits().chain(checkout.tags.values()).cloned().collect();
    let lost = mirror.lacks(&named).await.map_err(TaskError::blocked)?;
    let mut loads = vec![Load { mirror: name.clone(), commits: &named - &lost }];
    for module in mirror.modules() {
        let Ok(within) = module.path().strip_prefix(mirror.path()) else { continue };
        let commits = module.held().await.map_err(TaskError::blocked)?;
        loads.push(Load { mirror: format!("{name}/{}", within.display()), commits });
    }
    Ok(loads)
}

/// Packs the project's branches and tags as the mirror has them now. Other runs' snapshots stay behind.
pub(super) async fn latest(link: &Link, mirror: &Mirror, known: &BTreeSet<String>) -> Result<String, Snag> {
    let branches = mirror.remote_branches().await.map_err(Snag::blocked)?;
    let tags = mirror.tags().await.map_err(Snag::blocked)?;
    packs::send(link, mirror, &branches.into_values().chain(tags.into_values()).collect(), known).await
}

/// Takes a worker's snapshot into the mirror, with the checks that a local worktree's gets.
pub(super) async fn unload(
    link: &Link,
    mirrors: &Path,
    order: &Order,
    Snapshot { head, state }: &Snapshot,
    pack: Option<&str>,
) -> Result<(), Snag> {
    let load = order.loads.first().ok_or_else(|| Snag::blocked("the task has no repository"))?;
    let (mirror, tips) = (Mirror::at(mirrors.join(&load.mirror)), BTreeSet::from([head.clone(), state.clone()]));
    let not_kept = |error: GitError| Snag::blocked(format!("the worker's snapshot cannot be kept: {error}"));
    if let Some(name) = pack {
        let pack = packs::receive(link, &mirror, name).await?;
        mirror.import_pack(pack.path(), &tips, Check::Strict).await.map_err(not_kept)?;
    } else if !load.commits.contains(state) {
        return Err(not_kept(GitError::BadBundle("it did not come".into())));
    }
    mirror.keep_snapshot(order.task.at.run.as_str(), head, state).await.map_err(not_kept)
}
