//! A commit's submodules. Each has a mirror inside its parent's, so whoever can read the one can read the other.

use std::{collections::BTreeMap, path::PathBuf};

use sha2::{Digest, Sha256};

use crate::{GitError, Mirror, Remote, fetch::is_about_a_lost_commit, history::records, names};

/// The pins of the commits that a submodule's mirror holds whole.
pub(crate) const HELD: &str = "held";

/// A repository within a repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Submodule {
    pub name: String,
    pub path: String,
    /// As .gitmodules has it, so perhaps relative.
    pub url: String,
    pub commit: String,
    /// Where its mirror is, or will be.
    pub mirror: PathBuf,
}

impl Mirror {
    /// The submodules that a commit both describes and holds, without those set to `update = none`.
    pub async fn submodules(&self, sha: &str) -> Result<Vec<Submodule>, GitError> {
        let Some(text) = self.read(sha, ".gitmodules").await? else { return Ok(vec![]) };
        let listed = self.git(&["config", "--no-includes", "--file", "-", "--list", "-z"]).input(text).run().await?;
        if listed.code != Some(0) {
            return Err(GitError::BadGitmodules { sha: sha.into(), said: listed.stderr });
        }
        let entries = records(&listed.stdout);
        let settings: BTreeMap<_, _> = entries.iter().filter_map(|entry| entry.split_once('\n')).collect();
        let mut found = Vec::new();
        for (key, path) in &settings {
            let Some(name) = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path")) else { continue };
            let setting = |key: &str| settings.get(format!("submodule.{name}.{key}").as_str()).copied();
            let path = path.trim_end_matches('/');
            if let Some(url) = setting("url").filter(|_| setting("update") != Some("none"))
                && let Some(commit) = self.submodule_commit(sha, path).await?
            {
                let mirror = self.path().join(format!("modules/{}.git", hex::encode(&Sha256::digest(url)[..8])));
                found.push(Submodule { name: name.into(), path: path.into(), url: url.into(), commit, mirror });
            }
        }
        Ok(found)
    }

    /// The commit that `sha` wants of the submodule at `path`. None if there is no submodule.
    pub async fn submodule_commit(&self, sha: &str, path: &str) -> Result<Option<String>, GitError> {
        Ok(self.entry(sha, path).await?.filter(|(mode, _)| mode == "160000").map(|(_, id)| id))
    }

    /// Whether [`Self::fetch_commit`] has brought this commit.
    pub async fn holds(&self, sha: &str) -> Result<bool, GitError> {
        Ok(self.path().join("refs").is_dir() && self.pins(HELD).await?.contains_key(sha))
    }

    /// Makes sure of one commit after a fetch of the branches. It may be on none: say, on a merge request's ref.
    pub async fn fetch_commit(&self, remote: &Remote, sha: &str) -> Result<(), GitError> {
        // Git asks the server only if the commit or some of its objects are missing.
        let ran = remote.run(self.fetch_from(remote, &[]).arg(names::sha(sha)?)).await?;
        if ran.code == Some(0) {
            return self.pin(HELD, sha, sha).await;
        }
        match remote.failure(ran) {
            error if is_about_a_lost_commit(&error) => {
                Err(GitError::NoCommit { url: remote.url.clone(), sha: sha.into() })
            }
            error => Err(error),
        }
    }
}
