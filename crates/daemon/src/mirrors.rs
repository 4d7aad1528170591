//! Packing the mirrors, and dropping from them what no branch and no run needs.

use std::time::Duration;

use pinard_config::Vignoble;
use pinard_git::Mirror;
use pinard_runner::{Context, Error, Result};
use pinard_store::Store;
use pinard_types::action::{Collected, CollectedMirror};

const BETWEEN_LOOKS: Duration = Duration::from_hours(6);

/// Two collections of one mirror would remove each other's packs.
static ALONE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Which {
    All,
    Grown,
}

pub(crate) async fn forever(context: &Context) {
    loop {
        context.clock.sleep(BETWEEN_LOOKS).await;
        let mut collected = Collected::default();
        let done = collect(&context.vignoble, &context.store, Which::Grown, &mut collected).await;
        let problem = Some(collected.problems.join(". ")).filter(|it| !it.is_empty());
        context.report("packing the mirrors", done.and(problem.map_or(Ok(()), |it| Err(Error::failed(it)))));
    }
}

pub(crate) async fn collect(vignoble: &Vignoble, store: &Store, which: Which, collected: &mut Collected) -> Result<()> {
    if collected.dry_run {
        return Ok(());
    }
    let _alone = ALONE.lock().await;
    for (vigne, mirror) in Mirror::all_in(&vignoble.state("mirrors")) {
        if which == Which::Grown && !mirror.has_grown().await {
            continue;
        }
        let runs = store.read(|state| state.unreaped_runs())?;
        let may_drop = runs
            .iter()
            .filter(|run| *run.vigne() == *vigne && run.base().is_some())
            .all(|run| mirror.has_borrower(run.id().as_str()));
        let before = mirror.size().await;
        match mirror.collect(may_drop).await {
            Ok(is_pruned) => {
                collected.mirrors.push(CollectedMirror { vigne, before, after: mirror.size().await, is_pruned })
            }
            Err(error) => collected.problems.push(format!("the mirror of {vigne} is not packed: {error}")),
        }
    }
    Ok(())
}
