//! Commit statuses, and the logs of Actions.

use pinard_sim::{Latch, Turn};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, Gitea, PINARD, TestForge},
};

const FAILING: (&str, &str) =
    ("check-docs.sh", "[ ! -e NOTES.md ] || { echo 'error: notes are not wanted'; exit 1; }\n");

/// A run's number in its repository is its id only for as long as no other repository has had one.
async fn second_repository(is_private: bool) -> Team<Gitea> {
    let team = super::team_on(async |gitea| {
        gitea.add_repository("other", true, &[]).await;
        gitea.add_repository("pricing", is_private, &[FAILING]).await;
    });
    team.await
}

async fn doctors_word_on_ci(team: &Team<Gitea>) -> String {
    let report = team.home.aoc(&["doctor", "--json"]).await.succeeds().json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["check"] == "ci").unwrap();
    format!("{}: {}", check["status"].as_str().unwrap(), check["message"].as_str().unwrap())
}

/// What the agent is told of the red check on a new issue's pull request.
async fn failure_as_told(team: &Team<Gitea>) -> String {
    let latch = Latch::new();
    team.model.set_script(World::script().task("fix-pipeline", [Turn::read("NOTES.md").held_by(&latch)]));
    team.owners_issue().await;
    team.home.until("the agent to be asked", async || (latch.arrivals() > 0).then_some(())).await;
    team.prompt_of("fix-pipeline")
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_writer_reads_the_logs_of_a_public_repository() {
    let mut team = second_repository(false).await;
    assert_eq!(doctors_word_on_ci(&team).await, "ok: pinard can read the statuses and the logs of Actions");
    team.start().await;
    assert!(failure_as_told(&team).await.contains("error: notes are not wanted"));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn the_doctor_names_the_role_that_can_read_the_logs_of_a_private_one() {
    let mut team = second_repository(true).await;
    let word = doctors_word_on_ci(&team).await;
    assert!(word.starts_with("warning") && word.contains("the role Owner"), "{word}");
    team.start().await;
    assert!(failure_as_told(&team).await.contains("shows no log of this job"));

    let owners = team.server.api(ALICE, "GET", "orgs/cellar/teams", json!(null)).await[0]["id"].take();
    team.server.api(ALICE, "PUT", &format!("teams/{owners}/members/{PINARD}"), json!(null)).await;
    assert!(doctors_word_on_ci(&team).await.starts_with("ok"));
    assert!(failure_as_told(&team).await.contains("error: notes are not wanted"));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_merge_waits_for_another_systems_status_and_for_a_required_one() {
    let (mut team, issue, mr) = super::with_a_green_mr(World::script()).await;
    team.kill().await;
    let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["scan", "licence*"]});
    team.api(ALICE, "POST", "branch_protections", rule).await;
    let report = async |team: &Team<Gitea>, context, state| {
        team.api(BOB, "POST", &format!("statuses/{}", mr.head), json!({"context": context, "state": state})).await
    };
    report(&team, "scan", "pending").await;
    assert!(team.approves(BOB, mr.number).await);
    team.start().await;
    team.is_held_up_by("pipeline").await;
    report(&team, "scan", "success").await;
    team.is_held_up_by("pipeline").await;
    report(&team, "licence check", "success").await;
    team.finishes(issue, &mr).await;
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_pull_request_whose_jobs_never_run_is_not_merged() {
    let mut team = Team::<Gitea>::new(World::script()).await;
    team.forge.stop_runner();
    team.owners_issue().await;
    let mr = team.home.until("a pull request", async || team.mrs().await.pop()).await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("pipeline").await;
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_green_status_that_may_hide_a_namesakes_failure_merges_nothing() {
    let namesake = |run| format!("name: CI\non: push\njobs: {{test: {{runs-on: sh, steps: [{{run: '{run}'}}]}}}}\n");
    let mut team = super::team_on(async |gitea| {
        let files = [
            (".gitea/workflows/a.yml", &*namesake("test ! -e NOTES.md")),
            (".gitea/workflows/ci.yml", &*namesake("true")),
        ];
        gitea.add_repository("pricing", false, &files).await;
    })
    .await;
    let issue = team.owners_issue().await;
    // The agent's fix changes nothing, should the daemon look between the two reports.
    team.model.set_script(World::script().task("fix-pipeline", [Turn::submit(json!({"summary": "Not my doing"}))]));
    team.start().await;
    let mr = team.mr_whose_ci(true).await;
    assert!(team.approves(BOB, mr.number).await);
    let note = team.bot_says(ItemRef::Issue(issue), "report under one name", 1).await;
    assert!(note.contains("a.yml and .gitea/workflows/ci.yml"), "{note}");
    assert!(team.mrs().await[0].is_open);
}
