//! What befalls the machine that the daemon runs on.

mod clock;
#[cfg(target_os = "linux")]
mod disk;
mod formats;
mod journal;
mod mirror;
mod stopping;
mod worktree;

use crate::world::{Plan, World};

/// Each shell task leaves a line in ~/tally, outside all that is damaged. Only `write` changes the worktree.
const STAGES: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const shell = (id, script) =>
  defineTask(id, () => ({ kind: 'shell', shell: { command: `echo ${id} >>'HOME/tally'; ${script}` } }));
const [write, check] = [shell('write', 'echo unpushed >work.txt'), shell('check', 'SCRIPT')];
export async function process(inputs, ctx) {
  await ctx.task(write);
  for (;;) {
    await ctx.breakpoint({ question: 'Go on?' });
    await ctx.task(check);
  }
}";

/// A world whose process writes work.txt, and then runs `check` after each approval.
async fn staged(check: &str) -> World {
    let world = World::not_started(Plan { vigne: "process: stages", ..Plan::default() }).await;
    let process = STAGES.replace("SCRIPT", check).replace("HOME", world.home.root().to_str().unwrap());
    world.home.write("vignes/pricing/processes/stages.js", &process);
    world
}

const RUN: &str = "pricing-stages-1";

/// Waits for the gate that follows that many checks, all of which must have succeeded.
async fn checked(world: &World, times: usize) {
    let gates = async || world.journal(RUN).starts().iter().filter(|task| **task == "breakpoint").count();
    world.until("the next gate", async || (gates().await == times + 1).then_some(())).await;
    world.run_shows(RUN, "waiting_for", "Go on?").await;
    let journal = world.journal(RUN);
    let failed = journal.records("finished").find(|it| !it["error"].is_null() || it["result"]["success"] == false);
    assert_eq!(failed, None, "{}", world.log());
}

async fn answer(world: &World, option: &str) {
    world.aoc(&["answer", RUN, option]).await.succeeds();
}

fn tally(world: &World) -> String {
    world.home.read("../tally").trim().replace('\n', " ")
}

async fn shows_problem(world: &World, text: &str) {
    world.until(text, async || world.status().await["problems"].to_string().contains(text).then_some(())).await;
}

/// A script that waits until the story has made the file ~/go.
const WAIT: &str = "until [ -e HOME/go ]; do sleep 0.05; done";

async fn reaches_check(world: &World, times: usize) {
    world.until("the task", async || (tally(world).matches("check").count() == times).then_some(())).await;
}
