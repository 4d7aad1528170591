//! What needs a person is the same in the status, in `notify.command`, in the metrics and on the page.

use pinard_sim::{Turn, sample};
use serde_json::{Value, json};

use super::{Visitor, metrics};
use crate::world::{Plan, RUN, World};

pub const NOTIFY: &str = "notify: {command: cat >> notified}";

/// Waits until that is the one need, and finds it with those words wherever needs are shown.
pub async fn is_needed_for(world: &World, kind: &str, words: &str) {
    let is_it = async || {
        let needs = world.status().await["needs"].take();
        (needs[0]["kind"] == kind && needs[1].is_null()).then(|| needs[0]["message"].as_str().unwrap().to_owned())
    };
    let message = world.until(&format!("a need of the kind {kind}"), is_it).await;
    assert!(message.contains(words), "{message}");
    let (page, table) = (Visitor::of(world).await.view("/").await, world.aoc(&["status"]).await.stdout);
    assert!(page.contains(&format!("class=\"need {kind}\"")) && page.contains(words), "{page}");
    assert!(table.split_once("NEEDS YOU").unwrap().1.contains(words), "{table}");
    assert!(metrics(world).await.contains(&format!("pinard_needs_person{{kind=\"{kind}\"}} 1\n")));
    let is_told = async || {
        let told = std::fs::read_to_string(world.home.path("notified")).ok()?;
        told.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find(|event| event["need"] == kind)
    };
    world.until("the notify command", is_told).await;
}

#[tokio::test]
async fn each_wait_for_a_person_on_the_way_to_a_merge_is_a_need() {
    let question = Turn::submit(json!({"outcome": "question", "summary": "Which currency?"}));
    let script = World::script().task("analyze-work", [Turn::errors(usize::MAX, 402, None)]);
    let world = World::with(Plan { script, settings: NOTIFY, auto_merge: false, ..Plan::default() }).await;
    let issue = world.assigned_issue(&world.reviewer, sample::ISSUE_TITLE).await;
    is_needed_for(&world, "issue", "approval by alice").await;
    world.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    is_needed_for(&world, "provider", "the quota").await;

    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"}));
    world.model.set_script(World::script().task("analyze-work", [question]).then("analyze-work", [plan]));
    world.aoc(&["resume"]).await.succeeds();
    is_needed_for(&world, "question", "Which currency?").await;
    world.settle().await;
    world.owner.comments_on(&issue, "Euros").await.unwrap();
    is_needed_for(&world, "review", "a person to review and merge").await;
    world.owner.merges(&world.green_mr().await).await.unwrap();
    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(world.status().await["needs"], json!([]));
    let report = world.aoc(&["report", "--json"]).await.succeeds().json();
    assert_eq!((&report["runs"][0]["interventions"], &report["by_requester"][0]["name"]), (&json!(1), &json!("bob")));
}
