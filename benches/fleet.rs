//! Measures how much faster four workers are than one. `scripts/bench-fleet` runs it, and docs/reference/performance.md has the method.
#![allow(clippy::unwrap_used, reason = "it plays in the stories' world, which fails by panicking")]

#[allow(dead_code, unused_imports, unused_macros, reason = "it needs little of that world")]
#[path = "../tests/world/mod.rs"]
mod world;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use pinard_sim::{Latch, Script, Turn};
use serde_json::json;
use world::{Plan, World, fleet::Nats};

const RUNS: usize = 24;
const THINKING: Duration = Duration::from_secs(2);
const TARGET: f64 = 3.5;

const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const think = defineTask('think', () => ({ kind: 'agent', agent: { prompt: 'Think.', outputSchema: { type: 'object' } } }));
export async function process(inputs, ctx) {
  await ctx.task(think);
  await ctx.task(think);
}";

fn slowly(turn: Turn) -> Turn {
    Turn::with(move |_| {
        let latch = Latch::new();
        let held = turn.clone().held_by(&latch);
        tokio::spawn(async move {
            tokio::time::sleep(THINKING).await;
            latch.release();
        });
        held
    })
}

/// From `aoc resume`, with all runs queued and all workers ready, to the last process's end.
async fn time_with(count: usize) -> Duration {
    let turns = [Turn::bash("echo thought >>notes"), Turn::submit(json!({}))].map(slowly);
    let plan = Plan { script: Script::new().task("think", turns), settings: "limits: {workers: 0}", ..Plan::default() };
    let nats = Nats::start().await;
    let world = World::on(&nats, Plan { sandbox: "bubblewrap", ..plan }, "").await;
    world.home.write("vignes/pricing/processes/think.js", PROCESS);
    let mut workers = vec![];
    for number in 0..count {
        workers.push(nats.worker(&world, &format!("w{number}"), "--slots 1").await);
    }
    world.aoc(&["pause"]).await.succeeds();
    let runs: Vec<_> = (0..RUNS).map(|number| format!("run{number}")).collect();
    for run in &runs {
        world.aoc(&["spawn", "--project", "pricing", "--process", "think", "--run-id", run]).await.succeeds();
    }
    world.settle().await;

    let began = Instant::now();
    world.aoc(&["resume"]).await.succeeds();
    let ended = || runs.iter().filter(|run| world.journal(run).records("ended").count() > 0).count();
    while let before @ ..RUNS = ended() {
        world.until("one more run to end", async || (ended() > before).then_some(())).await;
    }
    let time = began.elapsed();
    world.settle().await;
    assert_eq!((world.model.tasks().len(), world.events_of("process_completed").await.len()), (2 * RUNS, RUNS));
    time
}

#[tokio::main]
async fn main() -> ExitCode {
    // `cargo test --all-targets` runs it too.
    if !std::env::args().any(|argument| argument == "--measure") {
        eprintln!("Nothing was measured: run scripts/bench-fleet.");
        return ExitCode::SUCCESS;
    }
    let (one, four) = (time_with(1).await, time_with(4).await);
    let ratio = one.div_duration_f64(four);
    println!(
        "One worker: {one:.1?}. Four workers: {four:.1?}. That is {ratio:.2} times as fast; the target is {TARGET}."
    );
    if ratio >= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
