//! An operator's commands against a running daemon.

use pinard_sim::{Latch, Turn};
use serde_json::{Value, json};

use crate::world::{Plan, RUN, World};

#[tokio::test]
async fn a_prompt_is_one_agent_task_and_then_a_tended_merge_request() {
    let world = World::new().await;
    let spawned =
        world.aoc(&["spawn", "--project", "pricing", "--prompt", "Write notes", "--json"]).await.succeeds().json();
    let (id, mr) = (spawned["run"].as_str().unwrap(), world.green_mr().await);
    assert_eq!(mr.view().source_branch, format!("pinard/{id}"));
    assert_eq!(world.run_shows(id, "waiting_for", "an approval").await["mr"], 1);
    let view = world
        .until("the view", async || Some(world.home.read(".state/mr-watcher.yaml")).filter(|it| it.contains(id)))
        .await;
    assert!(view.contains("state: opened") && view.contains("repo: cellar/pricing"), "{view}");

    world.reviewer.approves(&mr).await.unwrap();
    world.run_shows(id, "ending", "merged").await;
    assert_eq!(world.model.tasks(), ["implement"]);
}

#[tokio::test]
async fn spawn_needs_no_approval_and_refuses_what_it_cannot_do() {
    let world = World::new().await;
    world.stranger.opens_issue(&world.project, "Please", "").await.unwrap();
    world.home.write("vignes/pricing/processes/broken.js", "export function process( {\n");
    let spawn = async |args: &[&str]| world.aoc(&[&["spawn", "--project", "pricing"], args].concat()).await;
    assert_eq!(spawn(&["--issue", "1"]).await.succeeds().stdout.trim(), RUN);
    world.green_mr().await;

    let refusals = [
        spawn(&["--issue", "1"]).await.fails_with(1),
        spawn(&["--prompt", "x", "--run-id", RUN]).await.fails_with(1),
        spawn(&[]).await.fails_with(2),
        spawn(&["--issue", "9"]).await.fails_with(2),
        spawn(&["--process", "nope"]).await.fails_with(2),
        spawn(&["--process", "broken"]).await.fails_with(2),
        spawn(&["--prompt", "x", "--target-branch", "next"]).await.fails_with(2),
        spawn(&["--prompt", "x", "--parcelle", "../x"]).await.fails_with(2),
        world.aoc(&["spawn", "--project", "api", "--prompt", "x"]).await.fails_with(2),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[tokio::test]
async fn stop_ends_a_task_and_keeps_its_work_in_the_mirror() {
    let mid_task = Latch::new();
    let script =
        World::script().task("implement", [Turn::write("half.txt", "Half\n"), Turn::say("...").held_by(&mid_task)]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.until("the task", async || (mid_task.arrivals() > 0).then_some(())).await;
    world.aoc(&["stop", RUN]).await.succeeds();

    assert_eq!(world.run_shows(RUN, "state", "stopped").await["ending"], "alice stopped it");
    world.until("the label to go", async || issue.view().labels.is_empty().then_some(())).await;
    assert_eq!(world.unpushed(RUN, "half.txt").await, "Half\n");
}

#[tokio::test]
async fn a_failed_run_keeps_its_work_and_tries_the_failed_step_again_on_retry() {
    let script = World::script()
        .task(
            "implement",
            [Turn::write("NOTES.md", "Notes\n"), Turn::say("Done"), Turn::say("Done"), Turn::say("Done")],
        )
        .then("implement", [Turn::submit(json!({"title": "Add notes", "summary": "Notes."}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    let failed = world.run_shows(RUN, "state", "failed").await;
    assert!(failed["gate"]["question"].as_str().unwrap().contains("swe.js:"), "{failed}");

    world.aoc(&["answer", RUN, "retry"]).await.succeeds();
    world.green_mr().await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "implement"]);
}

#[tokio::test]
async fn a_vignoble_has_one_daemon_and_is_readable_without_it() {
    let mut world = World::new().await;
    assert_eq!(world.aoc(&["daemon"]).await.fails_with(2), "error: another daemon is running on ~/work; stop it first");
    world.aoc(&["notify", "Harvest at noon"]).await.succeeds();
    assert_eq!(world.status().await["daemon"], true);

    world.kill().await;
    assert_eq!(world.status().await["daemon"], false);
    assert_eq!(world.events().await[0]["message"], "Harvest at noon");
    assert!(world.aoc(&["notify", "x"]).await.fails_with(1).contains("start one with `aoc daemon`"));
}

#[tokio::test]
async fn the_control_api_answers_only_to_its_secret() {
    let world = World::new().await;
    let mut address: Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    address["secret"] = json!("0".repeat(64));
    world.home.write(".state/control.json", &address.to_string());
    for args in [&["status"][..], &["notify", "x"]] {
        assert!(world.aoc(args).await.fails_with(1).contains("the control secret is missing or wrong"));
    }
}
