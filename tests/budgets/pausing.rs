//! `aoc pause` and `aoc resume`.

use pinard_sim::{Latch, State, Turn};

use super::{assert_nothing_failed, calls_for_the_owner, done, limited};
use crate::world::{Plan, RUN, World};

#[tokio::test]
async fn a_pause_lets_a_task_finish_starts_no_other_and_outlives_the_daemon() {
    let mid_task = Latch::new();
    let script = World::script().task("implement", [Turn::write("NOTES.md", "Notes\n").held_by(&mid_task), done()]);
    let mut world = World::with(Plan { script, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    world.reaches(&mid_task).await;
    world.aoc(&["pause"]).await.succeeds();
    mid_task.release();
    world.run_shows(RUN, "waiting_for", "aoc resume").await;

    world.kill().await;
    world.start().await;
    world.settle().await;
    assert_eq!(world.status().await["paused"], true);
    assert!(world.status_note(&issue).contains("the vignoble is paused"));
    assert_eq!(world.journal(RUN).pending()[0]["kind"], "shell");
    assert_eq!((world.project.merge_requests().len(), calls_for_the_owner(&world).len()), (0, 0));

    world.aoc(&["resume"]).await.succeeds();
    let mr = world.green_mr().await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert_nothing_failed(&world, RUN);

    world.aoc(&["pause"]).await.succeeds();
    world.reviewer.approves(&mr).await.unwrap();
    world.run_shows(RUN, "waiting_for", "aoc resume").await;
    world.settle().await;
    assert_eq!(mr.view().state, State::Opened);
    world.aoc(&["resume"]).await.succeeds();
    world.run_shows(RUN, "ending", "its change is merged").await;
}

#[tokio::test]
async fn a_held_run_ends_when_its_merge_request_is_closed() {
    let world = World::new().await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    world.aoc(&["pause"]).await.succeeds();
    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    world.run_shows(RUN, "waiting_for", "aoc resume").await;
    world.owner.closes(&mr).await.unwrap();
    world.run_shows(RUN, "ending", "its merge request was closed").await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn a_pause_needs_no_daemon() {
    let mut world = World::not_started(limited("limits: {tokens_per_day: 2_000_000}")).await;
    world.aoc(&["pause"]).await.succeeds();
    insta::assert_snapshot!(world.aoc(&["status"]).await.succeeds().stdout, @r"
    work: no daemon is running; `aoc daemon` starts one
    paused: no task starts and nothing is merged until `aoc resume`
    Tokens today (UTC): 0 of 2000000
    Cost today (UTC): $0.00

    No runs yet. Assign an issue to the bot, or use `aoc spawn`.
    ");
    world.start().await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "aoc resume").await;
    assert_eq!(world.model.requests().len(), 0);

    world.stop().await;
    world.aoc(&["resume"]).await.succeeds();
    world.start().await;
    world.green_mr().await;
}
