//! Orders on the bot's own merge request.

use pinard_sim::{Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use super::{audit, rests, said};
use crate::world::{
    Team, World,
    forge::{ALICE, BOB, TestForge},
};

pub async fn orders_on_the_bots_own_merge_request_stop_continue_and_retry_its_run<F: TestForge>() {
    let hinted = [
        Turn::write("NOTES.md", "Notes, in euros\n"),
        Turn::submit(json!({"summary": "Name the currency", "replies": []})),
    ];
    let team = Team::<F>::new(World::script().task("address-review", hinted)).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    let on = ItemRef::Mr(mr.number);

    team.comments(BOB, on, "@alice could you take a look?").await;
    team.comments(BOB, on, "@pinard stop").await;
    team.bot_says(on, "Only alice can give me work here.", 1).await;
    team.comments(ALICE, on, "@pinard stop").await;
    assert!(said(&team.bot_says(on, "I have stopped.", 1).await).contains("`@pinard continue`"));
    team.bot_says(ItemRef::Issue(issue), "alice stopped it", 1).await;
    assert_eq!(team.model.tasks(), ["analyze-work", "implement"]);

    team.pushes(BOB, &mr.branch, "BOB.md", "By hand\n").await;
    team.comments(ALICE, on, "@pinard continue, and name the currency").await;
    team.bot_says(on, &format!("I am going on with {}{}.", F::MR_SIGN, mr.number), 1).await;
    let is_pushed = async || team.file(&mr.branch, "NOTES.md").await.filter(|text| text.contains("euros"));
    team.home.until("the push", is_pushed).await;
    assert!(team.prompt_of("address-review").contains("name the currency"));
    assert!(team.file(&mr.branch, "BOB.md").await.is_some());
    rests(&team).await;
    assert_eq!((team.mrs().await.len(), team.model.tasks().len()), (1, 3));

    team.comments(ALICE, on, "@pinard retry").await;
    let second = team.home.until("a second merge request", async || team.mrs().await.get(1).cloned()).await;
    let prompt = team.prompt_of("analyze-work");
    assert!(
        prompt.contains(&format!("# Merge request !{}", mr.number)) && prompt.contains("name the currency"),
        "{prompt}"
    );
    assert!(!team.mrs().await[0].is_open && second.branch != mr.branch);
    audit(&team, &[on, ItemRef::Issue(issue)]).await;
}

pub async fn a_gate_is_answered_on_the_merge_request_and_a_hint_goes_on_after_the_circuit_breaker<F: TestForge>() {
    let futile = [Turn::bash("echo more >> NOTES.md"), Turn::submit(json!({"summary": "Try something"}))];
    let gives_up = [Turn::submit(json!({"summary": "I see no cause"}))];
    let team = Team::<F>::new(sample::script().task("fix-pipeline", gives_up).then("fix-pipeline", futile)).await;
    let issue = team.owners_issue().await;
    assert!(team.bot_says(ItemRef::Issue(issue), "@alice I need a decision.", 1).await.contains("I see no cause"));
    let on = ItemRef::Mr(team.mrs().await[0].number);
    team.comments(ALICE, on, "@pinard answer Retry\nLook harder.").await;
    team.bot_says(on, "to fix the pipeline: Try something", 4).await;
    team.bot_says(ItemRef::Issue(issue), "its pipeline kept failing", 1).await;

    assert_eq!(team.home.status().await["needs"][0]["kind"], "breaker");
    team.model.set_script(sample::script());
    team.comments(ALICE, ItemRef::Issue(issue), "@pinard continue. The README lacks the new option.").await;
    team.approve_and_finish(issue).await;
    let prompt = team.prompt_of("fix-pipeline");
    assert!(prompt.contains("The README lacks the new option.") && prompt.contains("failure 1 of 5"), "{prompt}");
    assert_eq!((team.mrs().await.len(), &team.home.status().await["needs"]), (1, &json!([])));
    audit(&team, &[on, ItemRef::Issue(issue)]).await;
}
