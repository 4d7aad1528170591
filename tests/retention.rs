//! Old runs are removed, and nothing that they did is done again.

use serde_json::json;

use crate::world::{Estate, Plan, RUN};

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

async fn with_an_ended_run(settings: &'static str) -> Estate {
    let mut estate = Estate::not_started(Plan { settings, ..Plan::default() }).await;
    estate.home.write("vignes/pricing/processes/swe.js", PROCESS);
    estate.start().await;
    estate.owners_issue().await;
    estate.run_shows(RUN, "state", "completed").await;
    estate
}

#[tokio::test]
async fn gc_says_what_goes_and_leaves_live_runs_unpushed_work_and_what_decisions_need() {
    let mut estate = with_an_ended_run("").await;
    estate.assigned_issue(&estate.owner, "Wait").await;
    estate.run_shows("pricing-swe-2", "waiting_for", "Go on?").await;
    estate.settle().await;
    assert_eq!(estate.aoc(&["gc"]).await.succeeds().stdout, "There is no run to remove.\n");
    assert!(estate.aoc(&["gc", "--older-than", "soon"]).await.fails_with(2).contains("such as 30d"));
    let planned = estate.aoc(&["gc", "--older-than", "0s", "--dry-run", "--json"]).await.succeeds().json();
    assert_eq!((&planned["runs"][0]["id"], &planned["runs"][1]), (&json!(RUN), &json!(null)));
    assert!(planned["bytes"].as_u64().unwrap() > estate.home.read(&format!("{FOLDER}/journal.jsonl")).len() as u64);

    estate.stop().await;
    estate.home.sh(&format!("cd {FOLDER}/artifacts && ln -s ~/.config link && chmod 500 .")).await;
    let removed = estate.aoc(&["gc", "--older-than", "0s"]).await.succeeds().stdout;
    assert!(removed.contains(RUN) && removed.contains("Removed 1 run, "), "{removed}");
    assert_eq!(estate.home.sh("ls parcelles/pricing/runs").await, "pricing-swe-2\n");
    assert_eq!(
        (estate.events_of("reaped").await.len(), estate.unpushed(RUN, "work.txt").await),
        (0, "unpushed\n".into())
    );
    assert_eq!(estate.status().await["runs"].as_array().unwrap().len(), 1);

    let told = estate.gitlab.history().len();
    estate.start().await;
    estate.settle().await;
    assert_eq!(estate.gitlab.history().len(), told);
    let again = estate.aoc(&["spawn", "--project", "pricing", "--issue", "1", "--json"]).await.succeeds().json();
    assert_eq!(again["run"], "pricing-swe-1-2");
}

#[tokio::test]
async fn the_daemon_removes_old_runs_by_itself_unless_they_are_kept_forever() {
    let mut estate = with_an_ended_run("retention: forever").await;
    estate.settle().await;
    assert_eq!(estate.aoc(&["gc", "--json"]).await.succeeds().json()["runs"], json!([]));
    estate.stop().await;
    estate.home.edit("vignes.yaml", "forever", "0s");
    estate.start().await;
    estate.until("the folder to go", async || (!estate.home.path(FOLDER).exists()).then_some(())).await;
}
