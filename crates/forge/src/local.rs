//! What the daemon keeps on an adapter's behalf: a memo for each merge request, and the repository's commits.

use async_trait::async_trait;
use pinard_types::{BranchName, Sha};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Error, ErrorKind, Result};

/// What an adapter wants to see again. Nothing else reads it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memo(Value);

impl Memo {
    pub fn of(contents: &impl Serialize) -> Self {
        Self(json!(contents))
    }

    /// The default if nothing has been put in it.
    pub fn read<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let unreadable =
            |error| Error::new(ErrorKind::Refused, format!("the state database has a damaged record: {error}"));
        Option::deserialize(&self.0).map(Option::unwrap_or_default).map_err(unreadable)
    }
}

/// The project's commits, for what a forge's API does not tell or cannot do.
#[async_trait]
pub trait LocalGit: Send + Sync {
    /// Fetches, and gives the tip of a branch.
    async fn fetch_tip(&self, branch: &BranchName) -> Result<Option<Sha>>;

    /// Whether `tip` is or descends from `commit`. False if either has not been fetched.
    async fn contains(&self, tip: &Sha, commit: &Sha) -> Result<bool>;

    /// Whether merging the two would stop at a conflict; none if that cannot be told. It fetches what is missing.
    async fn conflict(&self, one: &Sha, other: &Sha) -> Result<Option<bool>>;

    /// Deletes a branch on the forge, unless it has moved from `tip` or is protected.
    async fn delete_branch(&self, branch: &BranchName, tip: &Sha) -> Result<()>;
}
