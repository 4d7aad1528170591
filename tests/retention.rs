//! Old runs are removed, and nothing that they did is done again.

use serde_json::json;

use crate::world::{Plan, RUN, World};

const FOLDER: &str = "parcelles/pricing/runs/pricing-swe-1";

/// It leaves work that is not pushed, and its issue open and assigned. With the title Wait, it does not end.
const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const read = defineTask('read', () => ({ kind: 'action', action: { name: 'read_issue', args: {} } }));
const write = defineTask('write', () => ({ kind: 'shell', shell: { command: 'echo unpushed >work.txt' } }));
export async function process(inputs, ctx) {
  if ((await ctx.task(read)).title === 'Wait') await ctx.breakpoint({ question: 'Go on?' });
  await ctx.task(write);
}";

async fn with_an_ended_run(settings: &'static str) -> World {
    let mut world = World::not_started(Plan { settings, ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/swe.js", PROCESS);
    world.start().await;
    world.owners_issue().await;
    world.run_shows(RUN, "state", "completed").await;
    world
}

#[tokio::test]
async fn gc_says_what_goes_and_leaves_live_runs_unpushed_work_and_what_decisions_need() {
    let mut world = with_an_ended_run("").await;
    world.assigned_issue(&world.owner, "Wait").await;
    world.run_shows("pricing-swe-2", "waiting_for", "Go on?").await;
    world.settle().await;
    let said = world.aoc(&["gc"]).await.succeeds().stdout;
    assert!(said.starts_with("MIRROR") && said.ends_with("KiB\nThere is no run to remove.\n"), "{said}");
    assert!(world.aoc(&["gc", "--older-than", "soon"]).await.fails_with(2).contains("such as 30d"));
    let planned = world.aoc(&["gc", "--older-than", "0s", "--dry-run", "--json"]).await.succeeds().json();
    assert_eq!((&planned["runs"][0]["id"], &planned["runs"][1]), (&json!(RUN), &json!(null)));
    assert!(planned["bytes"].as_u64().unwrap() > world.home.read(&format!("{FOLDER}/journal.jsonl")).len() as u64);

    world.stop().await;
    world.home.sh(&format!("cd {FOLDER}/artifacts && ln -s ~/.config link && chmod 500 .")).await;
    let removed = world.aoc(&["gc", "--older-than", "0s"]).await.succeeds().stdout;
    assert!(removed.contains(RUN) && removed.contains("Removed 1 run, "), "{removed}");
    assert_eq!(world.home.sh("ls parcelles/pricing/runs").await, "pricing-swe-2\n");
    assert_eq!(
        (world.events_of("reaped").await.len(), world.unpushed(RUN, "work.txt").await),
        (0, "unpushed\n".into())
    );
    assert_eq!(world.status().await["runs"].as_array().unwrap().len(), 1);

    let told = world.gitlab.history().len();
    world.start().await;
    world.settle().await;
    assert_eq!(world.gitlab.history().len(), told);
    let again = world.aoc(&["spawn", "--project", "pricing", "--issue", "1", "--json"]).await.succeeds().json();
    assert_eq!(again["run"], "pricing-swe-1-2");
}

#[tokio::test]
async fn the_daemon_removes_old_runs_by_itself_unless_they_are_kept_forever() {
    let mut world = with_an_ended_run("retention: forever").await;
    world.settle().await;
    assert_eq!(world.aoc(&["gc", "--json"]).await.succeeds().json()["runs"], json!([]));
    world.stop().await;
    world.home.edit("vignes.yaml", "forever", "0s");
    world.start().await;
    world.until("the folder to go", async || (!world.home.path(FOLDER).exists()).then_some(())).await;
}
