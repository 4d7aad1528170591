//! The one place that chooses an adapter.

use std::sync::Arc;

use pinard_config::{Account, Provider};
use pinard_forge::{Forge, Result};
use pinard_forge_gitea::Gitea;
use pinard_forge_gitlab::GitLab;
use pinard_forge_http::Endpoint;
use pinard_types::Clock;
use secrecy::SecretString;

/// An account's forge, as the holder of `token`.
pub fn connect(account: &Account, token: &SecretString, clock: Arc<dyn Clock>) -> Result<Arc<dyn Forge>> {
    let endpoint = Endpoint { url: &account.url, token, ca_file: account.ca_file.as_deref() };
    Ok(match account.provider {
        Provider::GitLab => Arc::new(GitLab::new(endpoint, clock)?),
        Provider::Gitea => Arc::new(Gitea::new(endpoint, clock)?),
    })
}
