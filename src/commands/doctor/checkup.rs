//! What the checks of a vigne work with.

use pinard_config::{Config, Credentials, Environment, Vignoble};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

/// One examination of a vignoble.
pub struct Checkup<'a> {
    pub vignoble: &'a Vignoble,
    pub environment: &'a Environment,
    pub config: &'a Config,
    pub credentials: &'a Credentials,
    /// Stands in for `.state/`.
    pub scratch: TempDir,
    pub stop: &'a CancellationToken,
}
