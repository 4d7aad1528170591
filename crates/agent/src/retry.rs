//! How long to wait for a provider that is unavailable.

use std::time::Duration;

use pinard_types::{Backoff, model::PATIENCE};

const PATIENCE_IF_UNREACHABLE: Duration = Duration::from_secs(4);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };

/// The pause before the next try, or None to give way, so that the run can wait without holding a worker.
///
/// `waited` counts from the first failure.
pub(crate) fn pause(
    retries: u32,
    waited: Duration,
    retry_after: Option<Duration>,
    unreachable: bool,
) -> Option<Duration> {
    let pause = BACKOFF.pause(retries).max(retry_after.unwrap_or_default());
    let patience = if unreachable { PATIENCE_IF_UNREACHABLE } else { PATIENCE };
    (waited.saturating_add(pause) <= patience).then_some(pause)
}
