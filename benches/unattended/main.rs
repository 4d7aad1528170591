//! Measures how soon a comment reaches the model, and what a year leaves behind. `scripts/bench-unattended` runs it, and
//! docs/reference/performance.md has the method.
#![allow(clippy::unwrap_used, reason = "it plays in the stories' world, which fails by panicking")]

mod comments;
mod soak;
mod soaked_daemon;
#[allow(dead_code, unused_imports, unused_macros, reason = "it needs little of that world")]
#[path = "../../tests/world/mod.rs"]
mod world;

use std::process::ExitCode;

/// A size that a variable can set.
fn size(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[tokio::main]
async fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let is_met = match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["latency", aoc] => Box::pin(comments::with_latency(aoc)).await,
        ["branches", aoc] => Box::pin(comments::with_branches(aoc)).await,
        ["soak", _] => Box::pin(soak::run()).await,
        [soaked_daemon::COMMAND, now] => Box::pin(soaked_daemon::serve(now.parse().unwrap())).await,
        // `cargo test --all-targets` only builds it.
        _ => true,
    };
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
