//! `aoc attach`, messages and interruptions.

use pinard_sim::{Latch, Turn};
use serde_json::json;

use super::{Terminal, act};
use crate::{
    broker::{assert_has, implementing},
    world::{Plan, RUN, World},
};

#[tokio::test]
#[ignore = "needs tmux"]
async fn each_run_has_a_tmux_session_where_a_typed_line_steers_the_agent_until_the_reap() {
    let typed = Latch::new();
    let script = implementing([Turn::bash("echo Looking around"), Turn::write("NOTES.md", "Notes\n").held_by(&typed)]);
    let mut world = World::not_started(Plan { script, settings: "tmux: true", ..Plan::default() }).await;
    let sockets = world.home.root();
    world.home.set("TMUX_TMPDIR", sockets.to_str().unwrap());
    world.start().await;
    let socket = sockets.join(format!("tmux-{}/pinard-work", rustix::process::getuid().as_raw()));
    let (terminal, issue) = (Terminal { world: &world, socket }, world.owners_issue().await);

    terminal.shows("bash echo Looking around").await;
    assert_eq!(terminal.tmux(&["list-sessions", "-F", "#S"]).await.trim(), RUN);
    assert!(!terminal.tmux(&["show-environment", "-g"]).await.contains(world.pinard.token()));
    terminal.types("Write them in French").await;
    terminal.shows("Sent").await;
    typed.release();
    let mr = world.green_mr().await;
    assert_eq!(
        world.model.conversations()[1].follow_ups,
        ["The operator, who is watching, says:\n\nWrite them in French"]
    );
    terminal.shows("Waiting for an approval").await;

    world.approve_and_finish(&mr, &issue).await;
    world.until("the session to end", async || terminal.tmux(&["list-sessions"]).await.is_empty().then_some(())).await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert_has(&world.aoc(&["attach", RUN]).await.succeeds().stdout, "Write them in French");
}

#[tokio::test]
async fn an_interrupted_task_starts_again_and_a_message_wakes_a_run_that_waits() {
    let answer = Turn::submit(json!({"replies": [{"discussion_id": "issue", "body": "They are short on purpose"}]}));
    let script = implementing([Turn::bash("echo Notes >NOTES.md; sleep 600")])
        .then("implement", [Turn::bash("touch again; sleep 600")])
        .then("implement", [Turn::bash("rm again"), Turn::submit(json!({"title": "Add notes", "summary": "Done."}))])
        .task("address-review", [answer]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    let notes = world.home.path(format!(".state/worktrees/{RUN}/NOTES.md"));
    world.until("the task", async || notes.exists().then_some(())).await;

    assert_eq!(act(&world, "interrupt_worker", json!({"run": RUN, "message": "Do not sleep"})).await, json!({}));
    world.until("the task again", async || notes.with_file_name("again").exists().then_some(())).await;
    act(&world, "interrupt_worker", json!({"run": RUN})).await;
    world.run_shows(RUN, "waiting_for", "an approval").await;
    world.model.conversations()[2..4].iter().for_each(|attempt| assert_has(&attempt.prompt, "Do not sleep"));
    assert_has(act(&world, "diff_run", json!({"run": RUN})).await["patch"].as_str().unwrap(), "+Notes");
    assert_eq!(act(&world, "interrupt_worker", json!({"run": RUN})).await["kind"], "refused");

    act(&world, "send_message", json!({"run": RUN, "message": "Why so short?"})).await;
    let answered = world.until("the answer", async || world.events_of("notification").await.pop()).await;
    assert_eq!(answered["message"], "They are short on purpose");
    assert_has(&world.model.conversations()[4].prompt, "Why so short?");
}
