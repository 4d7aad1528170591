//! What the stories play in.

mod aoc;
pub mod audit;
mod clocked;
mod estate;
mod journal;
mod settle;

use std::time::Duration;

pub use aoc::{Home, Ran};
pub use clocked::Clocked;
pub use estate::{Estate, Plan, RUN, without_marker};
pub use journal::Journal;

/// A story that waits for longer than this is stuck.
const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `probe` gives something, and says nothing of how long that should take.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let mut looks = tokio::time::interval(Duration::from_millis(25));
    looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let found = async {
        loop {
            looks.tick().await;
            if let Some(found) = probe().await {
                return found;
            }
        }
    };
    tokio::time::timeout(PATIENCE, found).await.ok()
}
