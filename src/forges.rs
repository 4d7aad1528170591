//! The one place that chooses an adapter.

use std::sync::Arc;

use pinard_config::{Account, Provider};
use pinard_forge::{Forge, Result};
use pinard_forge_gitea::Gitea;
use pinard_forge_github::GitHub;
use pinard_forge_gitlab::GitLab;
use pinard_forge_http::Endpoint;
use pinard_types::Clock;
use secrecy::SecretString;

/// An account's forge, as the bot or as the holder of the `other` token.
pub fn connect(account: &Account, other: Option<&SecretString>, clock: Arc<dyn Clock>) -> Result<Arc<dyn Forge>> {
    let endpoint =
        Endpoint { url: &account.url, token: other.unwrap_or(&account.token), ca_file: account.ca_file.as_deref() };
    Ok(match (account.provider, &account.app) {
        (Provider::GitLab, _) => Arc::new(GitLab::new(endpoint, clock)?),
        (Provider::Gitea, _) => Arc::new(Gitea::new(endpoint, clock)?),
        (Provider::GitHub, Some(app)) if other.is_none() => {
            Arc::new(GitHub::as_app(endpoint, &app.id, &app.label, clock)?)
        }
        (Provider::GitHub, app) => Arc::new(GitHub::new(endpoint, app.as_ref().map(|app| &*app.label), clock)?),
    })
}
