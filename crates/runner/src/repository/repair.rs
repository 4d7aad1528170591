//! Keeping a vigne's mirror usable, with what the forge has.

use std::sync::atomic::{AtomicU64, Ordering};

use pinard_git::{GitError, Mirror};
use pinard_policy::Run;

use super::Repository;
use crate::Result;

#[derive(Default)]
pub(super) struct Repair {
    alone: tokio::sync::Mutex<()>,
    repairs: AtomicU64,
}

impl Repository {
    /// The mirror. One that git has complained of is checked first, and rebuilt if it is damaged.
    pub async fn mirror(&self) -> Result<&Mirror> {
        let mirror = self.mirror.get_or_try_init(|| self.open_mirror()).await?;
        if mirror.is_suspect() {
            let _alone = self.repair.alone.lock().await;
            if mirror.is_suspect() && !mirror.is_sound().await? {
                Box::pin(self.rebuild(mirror)).await?;
            }
        }
        Ok(mirror)
    }

    /// How often the mirror has been repaired. What failed before a repair is worth another try.
    pub fn repairs(&self) -> u64 {
        self.repair.repairs.load(Ordering::SeqCst)
    }

    /// Repairs the mirror if it is damaged, or lacks the run's base, as a new one in the place of a deleted one does.
    pub async fn repair_for(&self, run: &Run) -> Result<()> {
        let mirror = self.mirror().await?;
        let Some(base) = run.base() else { return Ok(()) };
        let _alone = self.repair.alone.lock().await;
        if !mirror.has(base).await? {
            self.fetch_into(mirror).await?;
            if mirror.has(base).await? {
                tracing::warn!("{}: the mirror had lost commits, which have been fetched again", self.vigne.name);
                self.repair.repairs.fetch_add(1, Ordering::SeqCst);
            }
        }
        Ok(())
    }

    /// A restored mirror has the runs' own commits and no branch, which no step may take for a deleted one.
    pub async fn fetch_if_restored(&self, run: &Run) -> Result<()> {
        let is_unfetched = run.base().is_some() && self.remote.lock().is_none();
        if is_unfetched && self.tip(run.target()).await?.is_none() {
            self.fetch().await?;
        }
        Ok(())
    }

    async fn open_mirror(&self) -> Result<Mirror> {
        let unopened = Mirror::at(&self.mirror_path);
        match Mirror::open(&self.mirror_path).await {
            Err(GitError::Failed { .. }) if unopened.is_suspect() => Ok(unopened),
            opened => Ok(opened?),
        }
    }

    async fn rebuild(&self, mirror: &Mirror) -> Result<()> {
        let (name, successor) = (&self.vigne.name, mirror.successor().await?);
        self.fetch_into(&successor).await?;
        match mirror.replace_with(successor).await? {
            Some(aside) => tracing::warn!(
                "{name}: the mirror was damaged, and has been rebuilt. Remove {} once nobody misses unpushed work",
                aside.display()
            ),
            None => tracing::warn!("{name}: the mirror was gone, and has been rebuilt"),
        }
        self.repair.repairs.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}
