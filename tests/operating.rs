//! An operator's commands against a running daemon.

use pinard_sim::{Latch, Turn};
use serde_json::{Value, json};

use crate::world::{Estate, Plan, RUN};

#[tokio::test]
async fn a_prompt_is_one_agent_task_and_then_a_tended_merge_request() {
    let estate = Estate::new().await;
    let spawned =
        estate.aoc(&["spawn", "--project", "pricing", "--prompt", "Write notes", "--json"]).await.succeeds().json();
    let (id, mr) = (spawned["run"].as_str().unwrap(), estate.green_mr().await);
    assert_eq!(mr.view().source_branch, format!("pinard/{id}"));
    assert_eq!(estate.run_shows(id, "waiting_for", "an approval").await["mr"], 1);
    let view = estate
        .until("the view", async || Some(estate.home.read(".state/mr-watcher.yaml")).filter(|it| it.contains(id)))
        .await;
    assert!(view.contains("state: opened") && view.contains("repo: cellar/pricing"), "{view}");

    estate.reviewer.approves(&mr).await.unwrap();
    estate.run_shows(id, "ending", "merged").await;
    assert_eq!(estate.model.tasks(), ["implement"]);
}

#[tokio::test]
async fn spawn_needs_no_approval_and_refuses_what_it_cannot_do() {
    let estate = Estate::new().await;
    estate.stranger.opens_issue(&estate.project, "Please", "").await.unwrap();
    estate.home.write("vignes/pricing/processes/broken.js", "export function process( {\n");
    let spawn = async |args: &[&str]| estate.aoc(&[&["spawn", "--project", "pricing"], args].concat()).await;
    assert_eq!(spawn(&["--issue", "1"]).await.succeeds().stdout.trim(), RUN);
    estate.green_mr().await;

    let refusals = [
        spawn(&["--issue", "1"]).await.fails_with(1),
        spawn(&["--prompt", "x", "--run-id", RUN]).await.fails_with(1),
        spawn(&[]).await.fails_with(2),
        spawn(&["--issue", "9"]).await.fails_with(2),
        spawn(&["--process", "nope"]).await.fails_with(2),
        spawn(&["--process", "broken"]).await.fails_with(2),
        spawn(&["--prompt", "x", "--target-branch", "next"]).await.fails_with(2),
        spawn(&["--prompt", "x", "--parcelle", "../x"]).await.fails_with(2),
        estate.aoc(&["spawn", "--project", "api", "--prompt", "x"]).await.fails_with(2),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[tokio::test]
async fn stop_ends_a_task_and_keeps_its_work_in_the_mirror() {
    let mid_task = Latch::new();
    let script =
        Estate::script().task("implement", [Turn::write("half.txt", "Half\n"), Turn::say("...").held_by(&mid_task)]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.until("the task", async || (mid_task.arrivals() > 0).then_some(())).await;
    estate.aoc(&["stop", RUN]).await.succeeds();

    assert_eq!(estate.run_shows(RUN, "state", "stopped").await["ending"], "alice stopped it");
    estate.until("the label to go", async || issue.view().labels.is_empty().then_some(())).await;
    assert_eq!(estate.unpushed(RUN, "half.txt").await, "Half\n");
}

#[tokio::test]
async fn a_failed_run_keeps_its_work_and_tries_the_failed_step_again_on_retry() {
    let script = Estate::script()
        .task(
            "implement",
            [Turn::write("NOTES.md", "Notes\n"), Turn::say("Done"), Turn::say("Done"), Turn::say("Done")],
        )
        .then("implement", [Turn::submit(json!({"title": "Add notes", "summary": "Notes."}))]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    estate.owners_issue().await;
    let failed = estate.run_shows(RUN, "state", "failed").await;
    assert!(failed["gate"]["question"].as_str().unwrap().contains("swe.js:"), "{failed}");

    estate.aoc(&["answer", RUN, "retry"]).await.succeeds();
    estate.green_mr().await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement", "implement"]);
}

#[tokio::test]
async fn a_vignoble_has_one_daemon_and_is_readable_without_it() {
    let mut estate = Estate::new().await;
    assert_eq!(
        estate.aoc(&["daemon"]).await.fails_with(2),
        "error: another daemon is running on ~/work; stop it first"
    );
    estate.aoc(&["notify", "Harvest at noon"]).await.succeeds();
    assert_eq!(estate.status().await["daemon"], true);

    estate.kill().await;
    assert_eq!(estate.status().await["daemon"], false);
    assert_eq!(estate.events().await[0]["message"], "Harvest at noon");
    assert!(estate.aoc(&["notify", "x"]).await.fails_with(1).contains("start one with `aoc daemon`"));
}

#[tokio::test]
async fn the_control_api_answers_only_to_its_secret() {
    let estate = Estate::new().await;
    let mut address: Value = serde_json::from_str(&estate.home.read(".state/control.json")).unwrap();
    address["secret"] = json!("0".repeat(64));
    estate.home.write(".state/control.json", &address.to_string());
    for args in [&["status"][..], &["notify", "x"]] {
        assert!(estate.aoc(args).await.fails_with(1).contains("the control secret is missing or wrong"));
    }
}
