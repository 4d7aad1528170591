//! What befalls the machine that the daemon runs on.

mod clock;
#[cfg(target_os = "linux")]
mod disk;
mod formats;
mod journal;
mod mirror;
mod stopping;
mod worktree;

use crate::world::{Estate, Plan};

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

/// An estate whose process writes work.txt, and then runs `check` after each approval.
async fn staged(check: &str) -> Estate {
    let estate = Estate::not_started(Plan { vigne: "process: stages", ..Plan::default() }).await;
    let process = STAGES.replace("SCRIPT", check).replace("HOME", estate.home.root().to_str().unwrap());
    estate.home.write("vignes/pricing/processes/stages.js", &process);
    estate
}

const RUN: &str = "pricing-stages-1";

/// Waits for the gate that follows that many checks, all of which must have succeeded.
async fn checked(estate: &Estate, times: usize) {
    let gates = async || estate.journal(RUN).starts().iter().filter(|task| **task == "breakpoint").count();
    estate.until("the next gate", async || (gates().await == times + 1).then_some(())).await;
    estate.run_shows(RUN, "waiting_for", "Go on?").await;
    let journal = estate.journal(RUN);
    let failed = journal.records("finished").find(|it| !it["error"].is_null() || it["result"]["success"] == false);
    assert_eq!(failed, None, "{}", estate.log());
}

async fn answer(estate: &Estate, option: &str) {
    estate.aoc(&["answer", RUN, option]).await.succeeds();
}

fn tally(estate: &Estate) -> String {
    estate.home.read("../tally").trim().replace('\n', " ")
}

async fn shows_problem(estate: &Estate, text: &str) {
    estate.until(text, async || estate.status().await["problems"].to_string().contains(text).then_some(())).await;
}

/// A script that waits until the story has made the file ~/go.
const WAIT: &str = "until [ -e HOME/go ]; do sleep 0.05; done";

async fn reaches_check(estate: &Estate, times: usize) {
    estate.until("the task", async || (tally(estate).matches("check").count() == times).then_some(())).await;
}
