//! Reading runs, and fixing them: edited files, upgrades and rewinds.

use serde_json::json;

use crate::world::{Home, Ran, World};

const COUNT: &str = include_str!("processes/count.js");

async fn run_count(home: &Home) -> Ran {
    home.aoc(&["run", "count.js", "--run-id", "r1", "--sandbox", "none"]).await
}

async fn waiting_at_the_gate() -> Home {
    let home = Home::new();
    home.write("count.js", COUNT);
    run_count(&home).await.fails_with(3);
    home
}

#[tokio::test]
async fn an_edit_below_the_gate_is_adopted() {
    let home = waiting_at_the_gate().await;
    home.write("count.js", &COUNT.replace("verdict.option", "'edited'"));
    assert_eq!(home.aoc(&["runs", "upgrade", "r1", "--json"]).await.succeeds().json(), json!({"changed": true}));
    home.write("count.js", &COUNT.replace("verdict.option", "'again'"));
    home.aoc(&["answer", "r1", "approve"]).await.succeeds();
    run_count(&home).await.succeeds();
    assert_eq!(home.read("tally.txt"), "one\nagain\n");
}

#[tokio::test]
async fn a_task_inserted_above_the_gate_is_refused_until_the_run_is_rewound() {
    let home = waiting_at_the_gate().await;
    home.write(
        "count.js",
        &COUNT.replace("  const verdict", "  await ctx.task(tally, { word: 'two' });\n  const verdict"),
    );
    let refusal = run_count(&home).await.fails_with(1);
    assert!(refusal.contains("step 2 differs") && refusal.ends_with("aoc runs rewind r1 --to 2"), "{refusal}");
    assert_eq!(home.aoc(&["runs", "upgrade", "r1"]).await.fails_with(1), refusal);

    let before = home.read(".pinard/runs/r1/journal.jsonl");
    home.aoc(&["runs", "rewind", "r1", "--to", "2"]).await.succeeds();
    run_count(&home).await.fails_with(3);
    assert_eq!(home.read("tally.txt"), "one\ntwo\n");
    assert_eq!(home.read(".pinard/runs/r1/journal.1.jsonl"), before);
}

#[tokio::test]
async fn a_run_that_failed_on_a_slip_goes_on_once_the_file_is_fixed() {
    let home = Home::new();
    home.write("count.js", &COUNT.replace("ctx.breakpoint", "ctx.brakepoint"));
    assert!(run_count(&home).await.fails_with(1).contains("count.js:9:"));
    home.write("count.js", COUNT);
    run_count(&home).await.fails_with(3);
    assert_eq!(home.read("tally.txt"), "one\n");
}

#[tokio::test]
async fn the_timeline_has_results_and_verdicts() {
    let home = waiting_at_the_gate().await;
    assert!(home.aoc(&["runs", "show", "r1"]).await.succeeds().stdout.contains("asks: Go on? (Approve | Reject)"));
    assert_eq!(home.aoc(&["runs", "list", "--json"]).await.succeeds().json()[0]["state"], "waiting");
    home.aoc(&["answer", "r1", "reject", "--response", "Too late"]).await.succeeds();
    run_count(&home).await.succeeds();

    let shown = home.aoc(&["runs", "show", "r1"]).await.succeeds().stdout;
    for text in ["r1: completed (count)", "exit 0", "Reject, by the operator: Too late"] {
        assert!(shown.contains(text), "{text:?} is missing from:\n{shown}");
    }
    let steps = home.aoc(&["runs", "show", "r1", "--json"]).await.succeeds().json()["steps"].take();
    assert_eq!((&steps[1]["result"]["approved"], steps[0]["duration_ms"].is_u64()), (&json!(false), true));
}

const STAGES: &str = include_str!("processes/stages.js");
const STAGED: &str = "pricing-stages-1";

/// A daemon's run that has written two files and taken one event, and waits at a gate.
async fn staged() -> World {
    let world = World::new().await;
    world.home.write("vignes/pricing/processes/stages.js", STAGES);
    let issue = world.owner.opens_issue(&world.project, "Stages", "").await.unwrap();
    world.aoc(&["spawn", "--project", "pricing", "--issue", "1", "--process", "stages"]).await.succeeds();
    world.owner.comments_on(&issue, "@pinard carry on").await.unwrap();
    world.run_shows(STAGED, "waiting_for", "Files: first second").await;
    world
}

async fn a_rewind_restores_files_and_events(daemon_runs: bool) {
    let mut world = staged().await;
    world.home.write("vignes/pricing/processes/stages.js", &STAGES.replace("'second'", "'other'"));
    assert!(world.aoc(&["runs", "upgrade", STAGED]).await.fails_with(1).contains("step 3 differs"));
    if !daemon_runs {
        world.kill().await;
    }
    world.aoc(&["runs", "rewind", STAGED, "--to", "hear"]).await.succeeds();
    if !daemon_runs {
        world.aoc(&["runs", "upgrade", STAGED, "vignes/pricing/processes/stages.js"]).await.succeeds();
        world.start().await;
    }
    // The event comes back, and the second file is written once, into a worktree that lacks it.
    let files = if daemon_runs { "Files: first second;" } else { "Files: first other;" };
    world.until("the gate again", async || (world.journal(STAGED).starts().len() == 5).then_some(())).await;
    world.run_shows(STAGED, "waiting_for", files).await;
    assert_eq!(world.journal(STAGED).records("rewound").count(), 1);
}

#[tokio::test]
async fn under_a_daemon_a_rewind_restores_files_and_events() {
    a_rewind_restores_files_and_events(true).await;
}

#[tokio::test]
async fn a_rewind_and_an_upgrade_with_no_daemon_are_followed_by_the_next_one() {
    a_rewind_restores_files_and_events(false).await;
}

#[tokio::test]
async fn a_daemons_run_keeps_its_source_until_it_is_upgraded() {
    let mut world = staged().await;
    world.home.write("vignes/pricing/processes/stages.js", &STAGES.replace("'old ending'", "'new ending'"));
    world.stop().await;
    world.start().await;
    assert_eq!(world.journal(STAGED).records("upgraded").count(), 0);
    assert_eq!(world.aoc(&["runs", "upgrade", STAGED, "--json"]).await.succeeds().json(), json!({"changed": true}));
    world.aoc(&["answer", STAGED, "approve"]).await.succeeds();
    world.run_shows(STAGED, "state", "completed").await;
    assert_eq!(world.journal(STAGED).result(), Some(&json!("new ending")));
    assert!(world.aoc(&["runs", "rewind", STAGED, "--to", "1"]).await.fails_with(1).contains("has ended"));
}

#[tokio::test]
async fn a_daemon_adopts_an_edited_process_file_when_it_starts() {
    let mut world = World::not_started(Default::default()).await;
    world.home.write("count.js", COUNT);
    world.home.set("PINARD_PROCESS_FILE", "count.js");
    world.start().await;
    world.owners_issue().await;
    world.run_shows(crate::world::RUN, "waiting_for", "Go on?").await;
    world.home.write("callers.js", COUNT);
    world.home.set("PINARD_PROCESS_FILE", "callers.js");
    world.aoc(&["spawn", "--project", "pricing", "--run-id", "callers"]).await.succeeds();
    world.home.set("PINARD_PROCESS_FILE", "count.js");
    world.run_shows("callers", "waiting_for", "Go on?").await;
    world.stop().await;

    world.home.write("count.js", &COUNT.replace("verdict.response", "'edited'"));
    world.aoc(&["answer", crate::world::RUN, "approve"]).await.succeeds();
    world.start().await;
    world.run_shows(crate::world::RUN, "state", "completed").await;
    assert_eq!(world.journal(crate::world::RUN).result(), Some(&json!({"response": "edited"})));
    world.settle().await;
    assert_eq!(world.journal("callers").records("upgraded").count(), 0);
}

#[tokio::test]
async fn a_process_that_runs_away_fails_alone() {
    let world = World::new().await;
    let bodies = [("spin", "for (;;);"), ("hoard", "const all = []; for (;;) all.push(new Array(1e6).fill(0));")];
    for (name, body) in bodies {
        world
            .home
            .write(&format!("vignes/pricing/processes/{name}.js"), &format!("export function process() {{ {body} }}"));
        world.aoc(&["spawn", "--project", "pricing", "--process", name, "--run-id", name]).await.succeeds();
    }
    world.owners_issue().await;
    world.green_mr().await;
    world.run_shows("spin", "waiting_for", "a loop that never ends").await;
    world.run_shows("hoard", "waiting_for", "memory").await;
}
