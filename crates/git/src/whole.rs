//! Keeps back a push that would be incomplete: the content of a Git LFS file and the commits of a submodule live
//! outside the repository.

use std::collections::BTreeSet;

use crate::{GitError, Mirror, history::records, lfs::pointed_at};

/// A file or a submodule as a commit has it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    path: String,
    id: String,
}

impl Mirror {
    /// Why `sha` must not be pushed, with the remedy. None if it may be.
    pub(crate) async fn objection_to(&self, sha: &str) -> Result<Option<String>, GitError> {
        let listed = self.git(&["rev-list", "--boundary", sha, "--not", "--remotes", "--"]).text().await?;
        let published: Vec<_> = listed.lines().filter_map(|line| line.strip_prefix('-')).collect();
        // What a merge took from one of its sides is the server's already.
        let mut new: Option<BTreeSet<Entry>> = None;
        for commit in &published {
            let changed = self.changed_entries(commit, sha).await?;
            new = Some(match new {
                Some(so_far) => so_far.into_iter().filter(|entry| changed.contains(entry)).collect(),
                None => changed,
            });
        }
        let Some(new) = new.filter(|new| !new.is_empty()) else { return Ok(None) };

        let mut in_lfs = BTreeSet::new();
        for commit in published.into_iter().chain([sha]) {
            in_lfs.extend(self.in_lfs(commit, &new).await?);
        }
        let mut lacking = vec![];
        for Entry { path, id } in new.iter().filter(|entry| in_lfs.contains(&entry.path)) {
            let is_small = self.git(&["cat-file", "-s", id]).text().await?.parse().is_ok_and(|size: u64| size < 1024);
            let blob = if is_small { Some(self.git(&["cat-file", "blob", id]).bytes().await?) } else { None };
            // Git LFS leaves an empty file as it is.
            let is_whole = blob.is_some_and(|blob| {
                blob.is_empty() || pointed_at(&blob).is_some_and(|id| self.lfs_file(&id).is_some())
            });
            lacking.extend((!is_whole).then_some(path.as_str()));
        }
        if !lacking.is_empty() {
            return Ok(Some(format!(
                "These files belong in Git LFS, but this change has no pointer and content for them: {}. Install git-lfs \
                 where tasks run, and have them added again. Or have the change made without them, and commit them yourself",
                lacking.join(", ")
            )));
        }
        for submodule in self.submodules(sha).await? {
            let is_moved = new.iter().any(|entry| entry.path == submodule.path);
            if is_moved && submodule.mirror.is_dir() && !Self::at(&submodule.mirror).has(&submodule.commit).await? {
                return Ok(Some(format!(
                    "This change moves the submodule {} to {}, a commit that Pinard has not seen in {}. Pinard does \
                     not push to submodules: make that change in its own project first",
                    submodule.path, submodule.commit, submodule.url
                )));
            }
        }
        Ok(None)
    }

    /// What `to` adds or alters. A file that only moved is left out.
    async fn changed_entries(&self, from: &str, to: &str) -> Result<BTreeSet<Entry>, GitError> {
        let diff = records(&self.git(&["diff-tree", "-r", "-z", "--no-renames", from, to]).bytes().await?);
        // `:old-mode new-mode old-id new-id status`, then the path.
        let rows =
            diff.as_chunks().0.iter().filter_map(|[change, path]| match change.split(' ').collect::<Vec<_>>()[..] {
                [_, _, old, new, status] => Some((old, new, status, path)),
                _ => None,
            });
        let old_ids: BTreeSet<_> = rows.clone().map(|(old, ..)| old).collect();
        let is_new = |(_, id, status, _): &(&str, &str, &str, &String)| *status != "D" && !old_ids.contains(id);
        Ok(rows.filter(is_new).map(|(_, id, _, path)| Entry { path: path.clone(), id: id.into() }).collect())
    }

    /// The paths among `entries` that the commit's attributes give to Git LFS.
    async fn in_lfs(&self, sha: &str, entries: &BTreeSet<Entry>) -> Result<Vec<String>, GitError> {
        // `check-attr --source` would need git 2.40.
        let scratch = tempfile::tempdir().map_err(GitError::io(std::env::temp_dir()))?;
        let indexed = |args| self.git(args).env("GIT_INDEX_FILE", scratch.path().join("index"));
        let read_tree = ["read-tree", sha];
        indexed(&read_tree[..]).bytes().await?;
        let paths: String = entries.iter().map(|entry| format!("{}\0", entry.path)).collect();
        let found = indexed(&["check-attr", "--cached", "--stdin", "-z", "filter"][..]).input(paths).text().await?;
        let fields: Vec<_> = found.split('\0').collect();
        Ok(fields
            .as_chunks()
            .0
            .iter()
            .filter(|[_, _, value]| *value == "lfs")
            .map(|[path, ..]| (*path).into())
            .collect())
    }
}
