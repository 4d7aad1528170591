//! Getting the content of a repository's Git LFS files for its worktrees.

use std::{collections::BTreeSet, sync::atomic::Ordering};

use super::Repository;
use crate::Result;

impl Repository {
    /// Downloads what the files of the forge's commits `pushed` point at. Gives the objects that the mirror then has for
    /// those and for the `snapshot`, or none if the repository uses no Git LFS.
    pub async fn fetch_lfs_objects(
        &self,
        pushed: &BTreeSet<String>,
        snapshot: Option<&String>,
    ) -> Result<Option<BTreeSet<String>>> {
        let mirror = self.mirror().await?;
        let mut wanted = None::<BTreeSet<String>>;
        for sha in pushed {
            if !self.uses_lfs(sha).await? {
                continue;
            }
            let ids = mirror.lfs_objects_at(&[sha.clone()].into()).await?;
            if ids.iter().any(|id| mirror.lfs_file(id).is_none()) {
                match mirror.fetch_lfs(&self.remote().await?, sha).await {
                    Ok(()) => self.lfs_failures.store(0, Ordering::Relaxed),
                    Err(error) if error.is_transient() && self.may_wait_for_lfs().await? => return Err(error.into()),
                    // The work may need none of them.
                    Err(error) => tracing::warn!("{}: some Git LFS files stay pointers: {error}", self.vigne.name),
                }
            }
            wanted.get_or_insert_default().extend(ids);
        }
        let Some(mut wanted) = wanted else { return Ok(None) };
        wanted.extend(mirror.lfs_objects_at(&snapshot.into_iter().cloned().collect()).await?);
        wanted.retain(|id| mirror.lfs_file(id).is_some());
        Ok(Some(wanted))
    }

    /// An outage of the forge is waited out. Its store of objects may be on a host that this machine never reaches.
    async fn may_wait_for_lfs(&self) -> Result<bool> {
        const MOST_TRIES: u32 = 6;
        self.fetch().await?;
        Ok(self.lfs_failures.fetch_add(1, Ordering::Relaxed) < MOST_TRIES)
    }

    /// Finding out reads every folder of the commit, and each task asks.
    async fn uses_lfs(&self, sha: &str) -> Result<bool> {
        const MOST_KEPT: usize = 256;
        if let Some(known) = self.lfs_users.lock().get(sha) {
            return Ok(*known);
        }
        let uses_lfs = self.mirror().await?.uses_lfs(sha).await?;
        let mut known = self.lfs_users.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(sha.into(), uses_lfs);
        Ok(uses_lfs)
    }
}
