//! Promise 1: a finished step never runs again, and no work is lost.

use pinard_sim::{Latch, Turn};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, TestForge},
};

pub async fn no_finished_step_runs_again_and_a_colleagues_commit_stays<F: TestForge>() {
    let latch = Latch::new();
    let review = [
        Turn::write("NOTES.md", "Better notes\n").held_by(&latch),
        Turn::with(|conversation| {
            let reply = json!({"discussion_id": conversation.discussion_ids()[0], "body": "They are better now."});
            Turn::submit(json!({"summary": "Follow the review", "replies": [reply]}))
        }),
    ];
    let mut team = Team::<F>::new(World::script().task("address-review", review)).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.kill().await;
    team.comments_on_line(BOB, mr.number, "NOTES.md", 1, "Say more").await;
    team.start().await;

    team.home.until("the review round", async || (latch.arrivals() > 0).then_some(())).await;
    team.pushes(BOB, &mr.branch, "bob.txt", "By bob\n").await;
    latch.release();
    team.bot_says(ItemRef::Mr(mr.number), "They are better now.", 1).await;
    team.resolves(BOB, mr.number).await;
    team.approve_and_finish(issue).await;

    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "address-review"]);
    assert_eq!(team.file("main", "NOTES.md").await.unwrap(), "Better notes\n");
    assert_eq!(team.file("main", "bob.txt").await.unwrap(), "By bob\n");
}

pub async fn a_conflict_with_the_target_is_resolved_with_both_changes<F: TestForge>() {
    let resolve = [Turn::write("NOTES.md", "Notes\nBy alice\n"), Turn::submit(json!({"summary": "Keep both"}))];
    let team = Team::<F>::new(World::script().task("resolve-conflict", resolve)).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.pushes(ALICE, "main", "NOTES.md", "By alice\n").await;
    team.home.until("a push", async || team.tip(&mr.branch).await.filter(|tip| *tip != mr.head)).await;
    team.approve_and_finish(issue).await;
    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "resolve-conflict"]);
    assert_eq!(team.file("main", "NOTES.md").await.unwrap(), "Notes\nBy alice\n");
}
