//! Reading runs, and fixing them: edited files, upgrades and rewinds.

use serde_json::json;

use crate::world::{Estate, Home, Ran};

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
async fn staged() -> Estate {
    let estate = Estate::new().await;
    estate.home.write("vignes/pricing/processes/stages.js", STAGES);
    let issue = estate.owner.opens_issue(&estate.project, "Stages", "").await.unwrap();
    estate.aoc(&["spawn", "--project", "pricing", "--issue", "1", "--process", "stages"]).await.succeeds();
    estate.owner.comments_on(&issue, "@pinard carry on").await.unwrap();
    estate.run_shows(STAGED, "waiting_for", "Files: first second").await;
    estate
}

async fn a_rewind_restores_files_and_events(daemon_runs: bool) {
    let mut estate = staged().await;
    estate.home.write("vignes/pricing/processes/stages.js", &STAGES.replace("'second'", "'other'"));
    assert!(estate.aoc(&["runs", "upgrade", STAGED]).await.fails_with(1).contains("step 3 differs"));
    if !daemon_runs {
        estate.kill().await;
    }
    estate.aoc(&["runs", "rewind", STAGED, "--to", "hear"]).await.succeeds();
    if !daemon_runs {
        estate.aoc(&["runs", "upgrade", STAGED, "vignes/pricing/processes/stages.js"]).await.succeeds();
        estate.start().await;
    }
    // The event comes back, and the second file is written once, into a worktree that lacks it.
    let files = if daemon_runs { "Files: first second;" } else { "Files: first other;" };
    estate.until("the gate again", async || (estate.journal(STAGED).starts().len() == 5).then_some(())).await;
    estate.run_shows(STAGED, "waiting_for", files).await;
    assert_eq!(estate.journal(STAGED).records("rewound").count(), 1);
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
    let mut estate = staged().await;
    estate.home.write("vignes/pricing/processes/stages.js", &STAGES.replace("'old ending'", "'new ending'"));
    estate.stop().await;
    estate.start().await;
    assert_eq!(estate.journal(STAGED).records("upgraded").count(), 0);
    assert_eq!(estate.aoc(&["runs", "upgrade", STAGED, "--json"]).await.succeeds().json(), json!({"changed": true}));
    estate.aoc(&["answer", STAGED, "approve"]).await.succeeds();
    estate.run_shows(STAGED, "state", "completed").await;
    assert_eq!(estate.journal(STAGED).result(), Some(&json!("new ending")));
    assert!(estate.aoc(&["runs", "rewind", STAGED, "--to", "1"]).await.fails_with(1).contains("has ended"));
}

#[tokio::test]
async fn a_daemon_adopts_an_edited_process_file_when_it_starts() {
    let mut estate = Estate::not_started(Default::default()).await;
    estate.home.write("count.js", COUNT);
    estate.home.set("PINARD_PROCESS_FILE", "count.js");
    estate.start().await;
    estate.owners_issue().await;
    estate.run_shows(crate::world::RUN, "waiting_for", "Go on?").await;
    estate.home.write("callers.js", COUNT);
    estate.home.set("PINARD_PROCESS_FILE", "callers.js");
    estate.aoc(&["spawn", "--project", "pricing", "--run-id", "callers"]).await.succeeds();
    estate.home.set("PINARD_PROCESS_FILE", "count.js");
    estate.run_shows("callers", "waiting_for", "Go on?").await;
    estate.stop().await;

    estate.home.write("count.js", &COUNT.replace("verdict.response", "'edited'"));
    estate.aoc(&["answer", crate::world::RUN, "approve"]).await.succeeds();
    estate.start().await;
    estate.run_shows(crate::world::RUN, "state", "completed").await;
    assert_eq!(estate.journal(crate::world::RUN).result(), Some(&json!({"response": "edited"})));
    estate.settle().await;
    assert_eq!(estate.journal("callers").records("upgraded").count(), 0);
}

#[tokio::test]
async fn a_process_that_runs_away_fails_alone() {
    let estate = Estate::new().await;
    let bodies = [("spin", "for (;;);"), ("hoard", "const all = []; for (;;) all.push(new Array(1e6).fill(0));")];
    for (name, body) in bodies {
        estate
            .home
            .write(&format!("vignes/pricing/processes/{name}.js"), &format!("export function process() {{ {body} }}"));
        estate.aoc(&["spawn", "--project", "pricing", "--process", name, "--run-id", name]).await.succeeds();
    }
    estate.owners_issue().await;
    estate.green_mr().await;
    estate.run_shows("spin", "waiting_for", "a loop that never ends").await;
    estate.run_shows("hoard", "waiting_for", "memory").await;
}
