//! Writes that were still queued when a backup was made. They race with finding out that the forge is ahead.

use pinard_sim::Latch;

use super::{asks_before_opening, next_mr, opening};
use crate::world::{Plan, World};

const RUN: &str = "pricing-open-1";

async fn started() -> World {
    let mut world = opening(Plan::default()).await;
    // The audit reads the records that these stories lose.
    world.is_audited = false;
    world.home.write("vignes/pricing/processes/open.js", &asks_before_opening());
    world.start().await;
    world
}

/// Makes a backup while `write` is held, stops the run, and goes back to the backup.
async fn restored_after_a_stop(world: &mut World, write: &Latch) {
    world.reaches(write).await;
    world.aoc(&["backup", "../saved"]).await.succeeds();
    write.release();
    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    world.settle().await;
    world.kill().await;
    world.aoc(&["restore", "../saved"]).await.succeeds();
}

/// The issue's comments and labels.
fn shown(world: &World) -> (Vec<String>, Vec<String>) {
    let issue = world.project.issue(1).unwrap().view();
    (issue.comments().iter().map(|it| it.body.clone()).collect(), issue.labels)
}

#[tokio::test]
async fn a_run_that_was_stopped_after_the_backup_stays_stopped_though_its_status_note_was_yet_to_be_edited() {
    let mut world = started().await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "Go on?").await;
    world.settle().await;
    let edit = world.gitlab.on("PUT", "**/notes/*").hang_before();
    let push = world.gitlab.on("POST", "**/git-receive-pack").always().hang_before();
    world.aoc(&["answer", RUN, "Approve"]).await.succeeds();
    restored_after_a_stop(&mut world, &edit).await;
    let before = (shown(&world), push.arrivals());

    // The edit and the run's first step each read the notes, and get them only once a poll has ended the run.
    let poll = world.gitlab.on("GET", "/issues").always().hang_before();
    let readings = world.gitlab.on("GET", "**/issues/1/notes").times(2).hang_before();
    world.start().await;
    world.until("both readings", async || (readings.arrivals() == 2).then_some(())).await;
    poll.release();
    world.run_shows(RUN, "ending", "the forge has later work").await;
    readings.release();
    world.settle().await;
    assert_eq!((shown(&world), push.arrivals()), before);
}

#[tokio::test]
async fn a_run_that_was_stopped_after_the_backup_gets_neither_its_label_nor_its_first_status_again() {
    let mut world = started().await;
    let label = world.gitlab.on("PUT", "**/issues/1").hang_before();
    world.owners_issue().await;
    restored_after_a_stop(&mut world, &label).await;
    let before = shown(&world);

    // The outbox has its turn before a poll or the run's first step can end the run.
    let checks = ["/issues", "**/repository/branches/*"].map(|it| world.gitlab.on("GET", it).always().hang_before());
    world.start().await;
    world.outbox_empties().await;
    checks.iter().for_each(Latch::release);
    world.run_shows(RUN, "ending", "the forge has later work").await;
    world.settle().await;
    assert_eq!(shown(&world), before);
}

#[tokio::test]
async fn the_end_of_a_run_in_the_backup_does_not_discard_the_issue_that_was_retried_since() {
    let mut world = opening(Plan::default()).await;
    world.is_audited = false;
    world.start().await;
    let mr = next_mr(&world).await;
    world.settle().await;
    let farewell = world.gitlab.on("PUT", "**/issues/1").hang_before();
    world.reviewer.closes(&mr).await.unwrap();
    world.reaches(&farewell).await;
    world.aoc(&["backup", "../saved"]).await.succeeds();
    farewell.release();
    world.settle().await;
    let issue = world.project.issue(1).unwrap();
    world.owner.unlabels(&issue, "pinard:discarded").await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.run_shows("pricing-open-1-2", "waiting_for", "an approval").await;
    world.settle().await;
    world.kill().await;
    world.aoc(&["restore", "../saved"]).await.succeeds();
    let labels = shown(&world).1;

    // The outbox gets the notes only once a run has taken up the second merge request.
    let poll = world.gitlab.on("GET", "/issues").always().hang_before();
    let reading = world.gitlab.on("GET", "**/issues/1/notes").hang_before();
    world.start().await;
    world.reaches(&reading).await;
    poll.release();
    let tended = async || world.status().await["runs"].as_array()?.iter().find(|run| run["mr"] == 2).cloned();
    let run = world.until("a run that takes it up", tended).await;
    reading.release();
    world.settle().await;
    world.run_shows(run["id"].as_str().unwrap(), "waiting_for", "an approval").await;
    assert_eq!(shown(&world).1, labels);
}
