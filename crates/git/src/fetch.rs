//! Bringing the mirror's refs in line with the remote's.
//!
//! No lock is held while the server is asked, so a fetch that hangs holds up no other. A ref is set only if it still is
//! where it was before the server listed it, so a slow fetch sets nothing back.

use std::collections::{BTreeMap, BTreeSet};

use crate::{GitError, Mirror, Remote, names, transfer::TRACKING};

/// A ref may move, or its commit vanish, between the list and its use.
const TRIES: u32 = 4;
/// Many loose refs slow every git command.
const MOST_LOOSE: usize = 50;

type Refs = BTreeMap<String, String>;

/// What a remote had, with what the mirror had just before.
pub struct Listing {
    remote: Remote,
    before: Refs,
    listed: Refs,
}

impl Mirror {
    /// Brings `refs/remotes/origin/*` in line with the remote's branches, and `refs/tags/*` with its tags.
    pub async fn fetch(&self, remote: &Remote) -> Result<(), GitError> {
        self.fetch_listed(self.list(remote).await?).await
    }

    /// Fetches from one repository's first address, or else from its second, and gives the one that worked.
    pub async fn fetch_either(&self, first: Remote, second: Option<Remote>) -> Result<Remote, GitError> {
        match (self.fetch(&first).await, second) {
            (Ok(()), _) => Ok(first),
            (Err(error), None) => Err(error),
            (Err(error), Some(second)) => match self.fetch(&second).await {
                Ok(()) => Ok(second),
                Err(other) => Err(GitError::Neither(error.into(), other.into())),
            },
        }
    }

    /// The first half of a fetch, which changes nothing.
    pub async fn list(&self, remote: &Remote) -> Result<Listing, GitError> {
        let before = self.fetched_refs().await?;
        let ran = remote.run(self.git(&["ls-remote", "--heads", "--tags", "--refs", "--", &remote.url])).await?;
        if ran.code != Some(0) {
            return Err(remote.failure(ran));
        }
        let here = |row: &str| {
            let (id, name) = row.split_once('\t')?;
            let name = match name.strip_prefix("refs/heads/") {
                Some(branch) => names::reference(TRACKING, branch),
                None => names::reference("refs/tags", name.strip_prefix("refs/tags/")?),
            };
            Some((name.ok()?, names::sha(id).ok()?.to_owned()))
        };
        Ok(Listing {
            remote: remote.clone(),
            before,
            listed: String::from_utf8_lossy(&ran.stdout).lines().filter_map(here).collect(),
        })
    }

    /// The second half.
    pub async fn fetch_listed(&self, mut listing: Listing) -> Result<(), GitError> {
        for tries_left in (0..TRIES).rev() {
            match self.follow(&listing).await {
                Ok(true) => break,
                Err(error) if tries_left == 0 || !is_about_a_lost_commit(&error) => return Err(error),
                _ => listing = self.list(&listing.remote).await?,
            }
        }
        Ok(())
    }

    /// False if a ref has been moved meanwhile, and not to where it was listed.
    async fn follow(&self, Listing { remote, before, listed }: &Listing) -> Result<bool, GitError> {
        let changed: BTreeSet<_> =
            before.keys().chain(listed.keys()).filter(|name| before.get(*name) != listed.get(*name)).collect();
        if changed.is_empty() {
            return Ok(true);
        }
        let _in_use = self.in_use().await;
        // Else each run that starts with a new mirror would download the whole repository.
        let _first = if before.is_empty() { Some(self.first_fetch.lock().await) } else { None };
        let wanted: BTreeSet<_> = changed.iter().filter_map(|name| listed.get(*name)).collect();
        if !wanted.is_empty() {
            // Git asks the server only if something is missing.
            let wanted: String = wanted.into_iter().map(|id| format!("{id}\n")).collect();
            let ran = remote.run(self.fetch_from(remote, &["--stdin"]).input(wanted)).await?;
            if ran.code != Some(0) {
                return Err(remote.failure(ran));
            }
        }
        let _alone = self.tracking.lock().await;
        let now = self.fetched_refs().await?;
        let (unmoved, moved): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|name| now.get(*name) == before.get(*name));
        let (mut removals, mut updates) = (String::new(), String::new());
        for name in &unmoved {
            match listed.get(*name) {
                Some(id) => updates += &format!("update {name} {id}\n"),
                None => removals += &format!("delete {name}\n"),
            }
        }
        // Git cannot turn a/b into a in one step.
        for orders in [removals, updates].into_iter().filter(|orders| !orders.is_empty()) {
            self.update_refs(orders).await?;
        }
        Ok(moved.into_iter().all(|name| now.get(name) == listed.get(name)))
    }

    pub(crate) async fn fetched_refs(&self) -> Result<Refs, GitError> {
        self.refs(&[TRACKING, "refs/tags"]).await
    }

    /// Carries out orders for `git update-ref`. Many are synced as one packed file, and not each by itself.
    pub(crate) async fn update_refs(&self, orders: String) -> Result<(), GitError> {
        let update = self.git(&["update-ref", "--stdin"]);
        if orders.lines().count() <= MOST_LOOSE {
            return update.input(orders).bytes().await.map(drop);
        }
        // Removals rewrite the packed file, which must never be lost.
        let only_adds = !orders.lines().any(|order| order.starts_with("delete "));
        let update = if only_adds { update.setting("core.fsync", "none") } else { update };
        update.input(orders).bytes().await?;
        self.pack_refs().await
    }

    pub(crate) async fn pack_refs(&self) -> Result<(), GitError> {
        self.git(&["pack-refs", "--all"]).bytes().await.map(drop)
    }
}

pub(crate) fn is_about_a_lost_commit(error: &GitError) -> bool {
    let said = error.to_string();
    ["not our ref", "unadvertised object"].iter().any(|sign| said.contains(sign))
}
