//! The part of a mirror that any task may read.
//!
//! The mirror itself has every run's snapshots, and a pack cannot be shown in part. So what the forge's branches and tags
//! lead to is copied into a repository of its own, and what else a run needs into a folder of that run's.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::Path,
};

use crate::{GitError, Mirror, names};

/// Each copying adds a pack, and each pack slows git.
const MOST_PACKS: usize = 40;

impl Mirror {
    /// The repository that [`Self::publish`] fills. It may not exist yet.
    pub fn published(&self) -> Self {
        Self::at(self.path().join("published.git"))
    }

    /// Adds what these commits and tags lead to, which has to be on the forge too. One that is damaged is made anew.
    pub async fn publish(&self, tips: &BTreeSet<String>) -> Result<(), GitError> {
        let (copy, _in_use) = (self.published(), self.in_use().await);
        if copy.has_all(tips).await {
            return Ok(());
        }
        let _alone = lock(self.path()).await.map_err(GitError::io(self.path()))?;
        if copy.has_all(tips).await {
            return Ok(());
        }
        if copy.path().exists() && copy.is_suspect() && !copy.is_sound().await? {
            fs::remove_dir_all(copy.path()).map_err(GitError::io(copy.path()))?;
        }
        let (copy, tips) = (Self::open(copy.path()).await?, tips - &self.lacks(tips).await?);
        self.copy_objects(&copy.path().join("objects"), &tips, &copy.held().await?).await?;
        copy.hold(&tips).await?;
        let packs = fs::read_dir(copy.path().join("objects/pack")).into_iter().flatten().flatten();
        if packs.filter(|file| file.path().extension().is_some_and(|it| it == "pack")).count() > MOST_PACKS {
            copy.repack().await?;
        }
        Ok(())
    }

    /// Makes `objects` a folder of objects that has the published ones, and what `commits` lead to. Of the
    /// former, it counts only on what `tips` lead to, since a [collection](Self::collect) may take the rest.
    pub async fn lend(
        &self,
        objects: &Path,
        commits: &BTreeSet<String>,
        tips: &BTreeSet<String>,
    ) -> Result<(), GitError> {
        let _in_use = self.in_use().await;
        let (copy, alternates) = (self.published(), objects.join("info/alternates"));
        let link = format!("{}\n", copy.path().join("objects").display());
        if fs::read_to_string(&alternates).ok().as_ref() != Some(&link) {
            let made = ["info", "pack"].iter().try_for_each(|name| fs::create_dir_all(objects.join(name)));
            made.and_then(|()| fs::write(&alternates, link)).map_err(GitError::io(objects))?;
        }
        if commits.is_empty() {
            return Ok(());
        }
        let asked: String =
            commits.iter().map(|sha| Ok(format!("{}\n", names::sha(sha)?))).collect::<Result<_, GitError>>()?;
        let found =
            copy.git(&["cat-file", "--batch-check"]).env("GIT_OBJECT_DIRECTORY", objects).input(asked).text().await?;
        let lacking: BTreeSet<_> =
            found.lines().filter_map(|line| line.strip_suffix(" missing")).map(Into::into).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        self.copy_objects(objects, &(&lacking - &self.lacks(&lacking).await?), tips).await
    }

    async fn has_all(&self, tips: &BTreeSet<String>) -> bool {
        !self.is_suspect() && self.lacks(tips).await.is_ok_and(|lacking| lacking.is_empty())
    }

    /// As one pack, which appears whole or not at all.
    async fn copy_objects(
        &self,
        objects: &Path,
        wanted: &BTreeSet<String>,
        known: &BTreeSet<String>,
    ) -> Result<(), GitError> {
        let pack =
            tempfile::Builder::new().prefix("tmp_").tempfile_in(objects.join("pack")).map_err(GitError::io(objects))?;
        self.export_pack(wanted, known, pack.path()).await?;
        let store = self.git(&["index-pack", "--stdin", "--fix-thin"]).env("GIT_OBJECT_DIRECTORY", objects);
        store.input_file(pack.reopen().map_err(GitError::io(objects))?).bytes().await.map(drop)
    }
}

async fn lock(folder: &Path) -> io::Result<File> {
    let file = File::open(folder)?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}
