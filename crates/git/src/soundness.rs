//! Checks a mirror that may be [damaged](crate::damage).

use std::{collections::BTreeSet, fs};

use crate::{
    GitError, Mirror,
    damage::{SUSPECT, suspect},
    names,
};

impl Mirror {
    /// Whether there is a reason to ask [`Self::is_sound`]. It runs no git.
    pub fn is_suspect(&self) -> bool {
        let has = |name: &str| self.path().join(name).exists();
        has(SUSPECT) || !["HEAD", "config", "objects", "refs"].into_iter().all(has)
    }

    /// Reads all that the refs lead to. Afterwards the mirror is suspect only if it is not sound.
    ///
    /// `git fsck` would also object to old mistakes in the project's history, which no rebuilding fixes.
    pub async fn is_sound(&self) -> Result<bool, GitError> {
        let ran = self.git(&["rev-list", "--objects", "--verify-objects", "--all", "--quiet"]).run().await?;
        if ran.code.is_none() {
            return Err(ran.failure());
        }
        let is_sound = ran.code == Some(0) && ran.stderr.is_empty() && self.path().join("config").exists();
        if is_sound {
            let _ = fs::remove_file(self.path().join(SUSPECT));
        } else {
            suspect(self.path());
        }
        Ok(is_sound)
    }

    /// Whether all that the commit adds to the remote's branches can be read. If not, the mirror is suspect.
    pub async fn has_intact(&self, sha: &str) -> Result<bool, GitError> {
        let args = ["rev-list", "--objects", "--verify-objects", "--quiet", names::sha(sha)?, "--not", "--remotes"];
        let ran = self.git(&args).run().await?;
        match ran.code {
            None => Err(ran.failure()),
            Some(0) if ran.stderr.is_empty() => Ok(true),
            Some(_) => {
                suspect(self.path());
                Ok(false)
            }
        }
    }

    /// Those of the commits that the mirror does not hold.
    pub async fn lacks(&self, commits: impl IntoIterator<Item = &String>) -> Result<BTreeSet<String>, GitError> {
        let lines: Result<String, GitError> =
            commits.into_iter().map(|sha| Ok(format!("{}\n", names::sha(sha)?))).collect();
        let found = self.git(&["cat-file", "--buffer", "--batch-check"]).input(lines?).text().await?;
        Ok(found.lines().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
    }
}
