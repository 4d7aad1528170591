//! What passes between an issue and the machine: no detail of a failure one way, and no hidden text the other.

use pinard_sim::{IssueRef, Turn};
use serde_json::json;

use crate::{
    broker::{assert_has, implementing},
    world::{Plan, RUN, World},
};

async fn notes_once_told(world: &World, issue: &IssueRef, words: &str) -> String {
    let notes = || issue.view().comments().into_iter().map(|note| note.body).collect::<String>();
    world.until("the owner to be told", async || notes().contains(words).then_some(())).await;
    world.settle().await;
    notes()
}

#[tokio::test]
async fn a_failed_setup_is_a_neutral_line_on_the_issue_and_whole_in_the_status_and_the_log() {
    let world =
        World::with(Plan { vigne: "setup: 'echo No such package >&2; false --password hunter'", ..Plan::default() })
            .await;
    let notes = notes_once_told(&world, &world.owners_issue().await, "The run failed.").await;
    assert!(!notes.contains("hunter") && !notes.contains("No such package"), "{notes}");
    world.run_shows(RUN, "waiting_for", "No such package").await;
    assert_has(&world.log(), "No such package");
}

#[tokio::test]
async fn a_providers_error_is_a_neutral_line_on_the_issue_whether_the_run_fails_or_waits() {
    for (error, words) in [
        (Turn::error(404, None), "The run failed."),
        (Turn::errors(9, 401, None), "takes no requests for now."),
        (Turn::errors(9, 429, Some(3600)), "takes no requests for now."),
    ] {
        let world =
            World::with(Plan { script: World::script().task("analyze-work", [error]), ..Plan::default() }).await;
        let notes = notes_once_told(&world, &world.owners_issue().await, words).await;
        let address = world.model.url().trim_start_matches("http://");
        assert!(!notes.contains(address), "{notes}");
        world.run_shows(RUN, "waiting_for", address).await;
    }
}

#[tokio::test]
async fn the_model_gets_what_the_approver_could_see() {
    let reads = [
        Turn::call("read_issue", json!({})),
        Turn::call("read_issue", json!({"iid": 1})),
        Turn::call("read_discussion", json!({"on": "issue"})),
    ];
    let world = World::with(Plan { script: implementing(reads), ..Plan::default() }).await;
    let (stranger, project) = (&world.reviewer, &world.project);
    stranger.opens_issue(project, "Context", "Linked words <!-- HIDDEN -->").await.unwrap();
    let text = "Plain words, see #1.\n\n<!-- HIDDEN -->\n\n[docs](https://example.com \"HIDDEN\")\n\n[//]: # (HIDDEN)";
    let issue = stranger.opens_issue(project, "Add\u{e0048}\u{200b} notes", text).await.unwrap();
    stranger.comments_on(&issue, "Commented words <!-- HIDDEN -->").await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.run_shows("pricing-swe-2", "state", "completed").await;

    let sent: String = world.model.requests().iter().map(|request| request.body.to_string()).collect();
    ["Add notes", "Plain words", "Linked words", "Commented words", "[docs](https://example.com)"]
        .iter()
        .for_each(|part| assert_has(&sent, part));
    assert!(!sent.contains("HIDDEN") && !sent.contains(['\u{e0048}', '\u{200b}']), "{sent}");
}
