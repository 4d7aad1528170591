//! What the stories play in.

mod aoc;
pub mod audit;
mod clocked;
pub mod contract;
mod daemon;
pub mod fleet;
#[macro_use]
pub mod forge;
mod journal;
pub mod proxy;
mod settle;
mod simulated;
mod team;

use std::time::{Duration, Instant};

pub use aoc::{Home, Ran};
pub use clocked::Clocked;
pub use journal::Journal;
pub use simulated::{Plan, RUN, World, without_marker};
pub use team::{Team, vignes_file};

/// A story that waits for longer than this is stuck.
const PATIENCE: Duration = Duration::from_secs(90);

/// A port on loopback that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Waits until `probe` gives something, and says nothing of how long that should take.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let found = async {
        loop {
            let began = Instant::now();
            if let Some(found) = probe().await {
                return found;
            }
            // A probe that starts a program must not take the processor from what it is waiting for.
            let took = began.elapsed();
            tokio::time::sleep(
                (took * 10).clamp(Duration::from_millis(25), (took * 4).max(Duration::from_millis(500))),
            )
            .await;
        }
    };
    tokio::time::timeout(PATIENCE, found).await.ok()
}
