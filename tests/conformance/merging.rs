//! Promise 5: only the change that was tested, and approved by a person, is merged.

use pinard_sim::{Latch, Turn};
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, CAROL, PINARD, TestForge},
};

pub async fn only_a_members_approval_of_the_green_head_merges<F: TestForge>() {
    let (latch, done) = (Latch::new(), || Turn::submit(json!({"summary": "Done", "replies": []})));
    let fix = [Turn::write("FIX", "1\n").held_by(&latch), done()];
    let mut team = Team::<F>::new(World::script().task("fix-pipeline", fix).task("address-review", [done()])).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.approves(CAROL, mr.number).await;
    team.is_held_up_by("an approval").await;

    team.kill().await;
    assert!(team.approves(BOB, mr.number).await);
    team.pushes(ALICE, &mr.branch, "more.txt", "More\n").await;
    team.mr_whose_ci(true).await;
    team.start().await;
    team.is_held_up_by("an approval of the newest change").await;

    // No rule of the forge's keeps a red merge request from being merged.
    team.pushes(ALICE, &mr.branch, "check-docs.sh", "test -e FIX\n").await;
    team.mr_whose_ci(false).await;
    assert!(team.approves(BOB, mr.number).await);
    team.polls().await;
    assert!(team.mrs().await[0].is_open);
    team.requests_changes(ALICE, mr.number).await;
    latch.release();

    let mr = team.mr_whose_ci(true).await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("alice, who requested changes").await;
    assert!(team.approves(ALICE, mr.number).await);
    team.finishes(issue, &mr).await;
}

pub async fn a_merge_that_turns_its_target_red_is_not_done<F: TestForge>() {
    let latch = Latch::new();
    let team = Team::<F>::new(World::script().task("fix-pipeline", [Turn::read("NOTES.md").held_by(&latch)])).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    // Each change passes alone.
    let main = team.pushes(ALICE, "main", "check-docs.sh", "! ls NOTES.md\n").await;
    assert!(team.home.until("main's CI", async || team.is_green(&main).await).await);
    assert!(team.approves(BOB, mr.number).await);

    let is_red = async || team.home.events().await.into_iter().find(|event| event["type"] == "main_pipeline_failed");
    team.home.until("the failure on main", is_red).await;
    team.polls().await;
    assert_eq!(team.mrs().await[0].merged_by.as_deref(), Some(PINARD));
    let issue = team.issue(issue).await;
    assert!(issue.is_open && !issue.labels.contains(&"done".into()), "{issue:?}");
}
