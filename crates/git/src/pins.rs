//! Refs that keep a run's commits: `refs/pinard/<run>/<name>`.

use std::collections::BTreeMap;

use crate::{GitError, Mirror, names};

impl Mirror {
    /// Points `refs/pinard/<run>/<name>` at a commit.
    pub async fn pin(&self, run: &str, name: &str, sha: &str) -> Result<(), GitError> {
        let reference = names::reference(&folder(run)?, name)?;
        let commit = format!("{}^{{commit}}", names::sha(sha)?);
        self.git(&["update-ref", &reference, &commit]).bytes().await.map(drop)
    }

    /// Pins a worktree's snapshot. It comes from hostile ground, so its shape is not taken on trust.
    pub async fn keep_snapshot(&self, run: &str, head: &str, state: &str) -> Result<(), GitError> {
        if head != state && !self.is_ancestor(head, state).await? {
            return Err(GitError::BadBundle("its state does not rest on its HEAD".into()));
        }
        self.pin(run, &format!("snapshots/{state}"), state).await
    }

    /// Removes the run's pins, but for those named.
    pub async fn unpin_except(&self, run: &str, keep: &[&str]) -> Result<(), GitError> {
        let folder = folder(run)?;
        let pins = self.pins(run).await?;
        let unwanted = pins.keys().filter(|name| !keep.contains(&name.as_str()));
        let orders: String = unwanted.map(|name| format!("delete {folder}/{name}\n")).collect();
        self.git(&["update-ref", "--stdin"]).input(orders).bytes().await.map(drop)
    }

    /// The pins of all runs, by their full names.
    pub async fn all_pins(&self) -> Result<BTreeMap<String, String>, GitError> {
        self.refs(&["refs/pinard"]).await
    }

    /// The run's pins: name to commit.
    pub async fn pins(&self, run: &str) -> Result<BTreeMap<String, String>, GitError> {
        let prefix = folder(run)? + "/";
        let refs = self.refs(&[&prefix]).await?;
        Ok(refs.into_iter().filter_map(|(name, sha)| Some((name.strip_prefix(&prefix)?.to_owned(), sha))).collect())
    }

    /// The refs of those names, or below them, by their full names.
    pub(crate) async fn refs(&self, prefixes: &[&str]) -> Result<BTreeMap<String, String>, GitError> {
        let text =
            self.git(&[&["for-each-ref", "--format=%(refname) %(objectname)"], prefixes].concat()).text().await?;
        Ok(text.lines().filter_map(|line| line.split_once(' ')).map(|(name, sha)| (name.into(), sha.into())).collect())
    }
}

fn folder(run: &str) -> Result<String, GitError> {
    names::reference("refs/pinard", run)
}
