//! `aoc pause` and `aoc resume`.

use pinard_sim::{Latch, State, Turn};

use super::{assert_nothing_failed, calls_for_the_owner, done, limited};
use crate::world::{Estate, Plan, RUN};

#[tokio::test]
async fn a_pause_lets_a_task_finish_starts_no_other_and_outlives_the_daemon() {
    let mid_task = Latch::new();
    let script = Estate::script().task("implement", [Turn::write("NOTES.md", "Notes\n").held_by(&mid_task), done()]);
    let mut estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issue = estate.owners_issue().await;
    estate.reaches(&mid_task).await;
    estate.aoc(&["pause"]).await.succeeds();
    mid_task.release();
    estate.run_shows(RUN, "waiting_for", "aoc resume").await;

    estate.kill().await;
    estate.start().await;
    estate.settle().await;
    assert_eq!(estate.status().await["paused"], true);
    assert!(estate.status_note(&issue).contains("the vignoble is paused"));
    assert_eq!(estate.journal(RUN).pending()[0]["kind"], "shell");
    assert_eq!((estate.project.merge_requests().len(), calls_for_the_owner(&estate).len()), (0, 0));

    estate.aoc(&["resume"]).await.succeeds();
    let mr = estate.green_mr().await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
    assert_nothing_failed(&estate, RUN);

    estate.aoc(&["pause"]).await.succeeds();
    estate.reviewer.approves(&mr).await.unwrap();
    estate.run_shows(RUN, "waiting_for", "aoc resume").await;
    estate.settle().await;
    assert_eq!(mr.view().state, State::Opened);
    estate.aoc(&["resume"]).await.succeeds();
    estate.run_shows(RUN, "ending", "its change is merged").await;
}

#[tokio::test]
async fn a_held_run_ends_when_its_merge_request_is_closed() {
    let estate = Estate::new().await;
    estate.owners_issue().await;
    let mr = estate.green_mr().await;
    estate.aoc(&["pause"]).await.succeeds();
    estate.reviewer.comments_on(&mr, "Why?").await.unwrap();
    estate.run_shows(RUN, "waiting_for", "aoc resume").await;
    estate.owner.closes(&mr).await.unwrap();
    estate.run_shows(RUN, "ending", "its merge request was closed").await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn a_pause_needs_no_daemon() {
    let mut estate = Estate::not_started(limited("limits: {tokens_per_day: 2_000_000}")).await;
    estate.aoc(&["pause"]).await.succeeds();
    insta::assert_snapshot!(estate.aoc(&["status"]).await.succeeds().stdout, @r"
    work: no daemon is running; `aoc daemon` starts one
    paused: no task starts and nothing is merged until `aoc resume`
    Tokens today (UTC): 0 of 2000000

    No runs yet. Assign an issue to the bot, or use `aoc spawn`.
    ");
    estate.start().await;
    estate.owners_issue().await;
    estate.run_shows(RUN, "waiting_for", "aoc resume").await;
    assert_eq!(estate.model.requests().len(), 0);

    estate.stop().await;
    estate.aoc(&["resume"]).await.succeeds();
    estate.start().await;
    estate.green_mr().await;
}
