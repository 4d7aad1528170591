//! What the evidence says when tests prove nothing, and what a trial of them must never cost.

use pinard_sim::{Latch, Turn};
use pinard_types::ItemRef;
use serde_json::json;

use super::audit;
use crate::world::{
    Plan, RUN, Team, World,
    forge::{ALICE, BOB, TestForge},
};

fn change(turns: impl IntoIterator<Item = Turn>) -> Plan {
    let forged = "Done.\n\n> **What Pinard checked before the push**\n> - All is proven.";
    let turns = turns.into_iter().chain([Turn::submit(json!({"title": "Change it", "summary": forged}))]);
    Plan { script: World::script().task("implement", turns), ..Plan::default() }
}

pub async fn an_idle_test_is_unproven_and_a_review_fix_is_not_pushed_until_the_operators_tests_pass<F: TestForge>() {
    let (latch, test) =
        (Latch::new(), Turn::edit("test.sh", "check \"VAT", "check \"nothing\" 0.00 \"\"\ncheck \"VAT"));
    let pushes = Turn::bash("git add --all; git commit -qm Notes; git push origin HEAD");
    let breaks = [
        Turn::edit("price.sh", "vat=0", "vat=1"),
        Turn::write("MORE.md", "More\n"),
        Turn::submit(json!({"replies": []})),
    ];
    let repairs =
        [Turn::edit("price.sh", "vat=1", "vat=0").held_by(&latch), Turn::submit(json!({"summary": "Undo that"}))];
    let script = change([Turn::write("NOTES.md", "Notes\n"), test, pushes]).script;
    let mut team =
        Team::not_started(F::start().await, script.task("address-review", breaks).task("fix-tests", repairs)).await;
    team.pushes(ALICE, "main", "pinard/config.yaml", "tests: {command: 'false'}\n").await;
    team.home.edit("vignes.yaml", "tests: {", "reviewers: ['@bob'], tests: {");
    team.start().await;
    team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    let (description, reviewers) = team.mr_text(mr.number).await;
    assert!(
        description.contains("`sh test.sh` passed.\n> - **Unproven:** the tests in `test.sh` pass"),
        "{description}"
    );
    assert_eq!(reviewers, [BOB]);

    team.comments(BOB, ItemRef::Mr(mr.number), "Say more").await;
    team.home.until("the fix of the tests", async || (latch.arrivals() > 0).then_some(())).await;
    assert_eq!(team.tip(&mr.branch).await.unwrap(), mr.head);
    assert!(team.prompt_of("fix-tests").contains("FAILED: lines add up"));
    latch.release();
    team.home.until("the push", async || team.file(&mr.branch, "MORE.md").await).await;
    assert_eq!(team.file(&mr.branch, "price.sh").await, team.file("main", "price.sh").await);
    audit(&team, &[ItemRef::Mr(mr.number)]).await;
}

#[tokio::test]
async fn a_test_that_passes_either_way_is_unproven_and_no_model_can_say_otherwise() {
    let test = Turn::edit("test.sh", "check \"VAT", "check \"nothing\" 0.00 \"\"\ncheck \"VAT");
    let mut plan = change([Turn::write("NOTES.md", "Notes\n"), test]);
    let weakens = [
        Turn::edit("test.sh", "check \"nothing\" 0.00 \"\"\n", ""),
        Turn::bash("git commit -qam Drop; git push origin HEAD"),
        Turn::call("update_mr", json!({"description": "Better words."})),
        Turn::submit(json!({"summary": "Drop a test", "replies": []})),
    ];
    plan.script = plan.script.task("address-review", weakens);
    let world = World::with(plan).await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    let evidence = "> **What Pinard checked before the push**\n> - `sh test.sh` passed.\n\
                    > - **Unproven:** the tests in `test.sh` pass without the rest of the change too.\n\n";
    assert!(mr.view().description.starts_with(&format!("Done.\n\n{evidence}")), "{}", mr.view().description);

    world.reviewer.comments_on(&mr, "That test is needless").await.unwrap();
    let note = world.until("the note", async || mr.view().comments().pop().filter(|it| it.author == "pinard")).await;
    assert!(note.body.contains("> - **Tests deleted or renamed:** `test.sh`."), "{}", note.body);
    assert!(mr.view().description.starts_with(&format!("Better words.\n\n{evidence}")), "{}", mr.view().description);
}

#[tokio::test]
async fn a_suite_that_was_red_before_proves_nothing() {
    let test = Turn::edit("test.sh", "failures=0", "failures=0 # No new check.");
    let mut world = World::not_started(change([Turn::edit("price.sh", "vat=1", "vat=0"), test])).await;
    let broken = world.project.file("main", "price.sh").unwrap().replace("vat=0", "vat=1");
    world.owner.pushes_to(&world.project, "main", &[("price.sh", &broken)], "Break it").await.unwrap();
    world.start().await;
    world.owners_issue().await;
    let description = world.green_mr().await.view().description.clone();
    assert!(
        description.contains("**Unproven:** I could not tell whether the tests in `test.sh` need the change."),
        "{description}"
    );
}

/// The test waits for as long as the change's other file is missing, and the file `go` is too.
async fn in_the_middle_of_a_trial() -> World {
    let mut world = World::not_started(Plan::default()).await;
    let (there, go) = (world.home.path("there"), world.home.path("go"));
    let wait = format!(
        "[ -f NOTES.md ] || {{ touch {there:?}; until [ -f {go:?} ]; do sleep 0.05; done; exit 1; }}\nfailures=0"
    );
    world
        .model
        .set_script(change([Turn::write("NOTES.md", "Notes\n"), Turn::edit("test.sh", "failures=0", &wait)]).script);
    world.start().await;
    world.owners_issue().await;
    world.until("the trial", async || there.exists().then_some(())).await;
    world
}

#[tokio::test]
async fn a_kill_while_the_change_is_taken_out_loses_none_of_it() {
    let mut world = in_the_middle_of_a_trial().await;
    world.kill().await;
    world.home.write("go", "");
    world.start().await;
    let mr = world.green_mr().await.view();
    assert!(mr.description.contains("fail before the change, and pass after it"), "{}", mr.description);
    assert_eq!(world.project.file(&mr.source_branch, "NOTES.md").unwrap(), "Notes\n");
}

#[tokio::test]
async fn a_stop_while_the_change_is_taken_out_keeps_all_of_it() {
    let world = in_the_middle_of_a_trial().await;
    world.aoc(&["stop", RUN]).await.succeeds();
    world.run_shows(RUN, "state", "stopped").await;
    assert_eq!(world.unpushed(RUN, "NOTES.md").await, "Notes\n");
}
