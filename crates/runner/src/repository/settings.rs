//! The settings that a repository carries on its default branch, which no agent can write to.

use pinard_config::RepositoryFile;

use super::Repository;
use crate::{Error, Result};

impl Repository {
    /// As they were last fetched. They are not even read if the operator's settings say all that they could.
    pub async fn own_settings(&self) -> Result<RepositoryFile> {
        if RepositoryFile::matters_to(&self.vigne) {
            let (mirror, tip) = (self.mirror().await?, self.default_tip().await?);
            for path in RepositoryFile::PATHS {
                if let Some(bytes) = mirror.read(&tip, path).await? {
                    let unusable = |error| Error::failed(format!("{error}. Fix that file on the default branch"));
                    return RepositoryFile::parse(path, bytes).map_err(unusable);
                }
            }
        }
        Ok(RepositoryFile::default())
    }
}
