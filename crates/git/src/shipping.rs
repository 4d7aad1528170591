//! Carries commits from one mirror to another that it cannot reach, as a pack in a file.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use crate::{GitError, Mirror, bundle::Check, names, submodules::HELD};

impl Mirror {
    /// Writes all that `wanted` leads to, less what a mirror has that holds `known`.
    pub async fn export_pack(
        &self,
        wanted: &BTreeSet<String>,
        known: &BTreeSet<String>,
        file: &Path,
    ) -> Result<(), GitError> {
        let unknown_here = self.lacks(known).await?;
        let left_out = known.difference(&unknown_here).map(|sha| format!("^{sha}\n"));
        let revisions = lines(wanted)? + &left_out.collect::<String>();
        let pack = self.git(&["pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet"]);
        pack.input(revisions).output_file(File::create(file).map_err(GitError::io(file))?).bytes().await.map(drop)
    }

    /// Stores a pack, which has to make `tips` whole. It sets no ref.
    pub async fn import_pack(&self, file: &Path, tips: &BTreeSet<String>, check: Check) -> Result<(), GitError> {
        self.store_pack(File::open(file).map_err(GitError::io(file))?, tips, check).await
    }

    /// Whether the mirror has these commits with all that they lead to. A kill can leave a commit without its files.
    pub async fn has_whole(&self, commits: &BTreeSet<String>) -> Result<bool, GitError> {
        Ok(self.lacks(commits).await?.is_empty() && self.connectivity(commits)?.run().await?.code == Some(0))
    }

    /// The commits that were last [held](Self::hold), or that a submodule's mirror was asked for.
    pub async fn held(&self) -> Result<BTreeSet<String>, GitError> {
        Ok(self.pins(HELD).await?.into_values().collect())
    }

    /// Pins exactly these commits, which the mirror has whole.
    pub async fn hold(&self, commits: &BTreeSet<String>) -> Result<(), GitError> {
        let before = self.held().await?;
        let added =
            commits.difference(&before).map(|sha| Ok(format!("update refs/pinard/{HELD}/{0} {0}\n", names::sha(sha)?)));
        let removed = before.difference(commits).map(|sha| Ok(format!("delete refs/pinard/{HELD}/{sha}\n")));
        self.update_refs(added.chain(removed).collect::<Result<_, GitError>>()?).await
    }

    /// The mirrors of its submodules and of theirs, parents first.
    pub fn modules(&self) -> Vec<Self> {
        let entries = fs::read_dir(self.path().join("modules")).into_iter().flatten().flatten();
        let is_a_mirror = |path: &PathBuf| path.extension().is_some_and(|it| it == "git") && path.join("refs").is_dir();
        let children = entries.map(|entry| entry.path()).filter(is_a_mirror).map(Self::at);
        children.flat_map(|child| [vec![child.clone()], child.modules()].concat()).collect()
    }
}

fn lines(commits: &BTreeSet<String>) -> Result<String, GitError> {
    commits.iter().map(|sha| Ok(format!("{}\n", names::sha(sha)?))).collect()
}
