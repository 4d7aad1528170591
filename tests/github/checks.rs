//! Actions, and what other systems report.

use pinard_sim::{Access, App, Turn, Work, sample};
use serde_json::json;

use crate::world::{
    World,
    forge::{ALICE, BOB, SimulatedGitHub, TestForge},
};

/// Another system's App ends a check run on that commit.
async fn report(scanner: &App, sha: &str, conclusion: &str) {
    let output = json!({"title": "Scanned", "summary": "FINDING in NOTES.md"});
    let check = json!({"name": "scan", "head_sha": sha, "conclusion": conclusion, "output": output});
    let (status, reply) = scanner.bot().api("POST", &format!("/repos/{}/check-runs", sample::PROJECT), check).await;
    assert_eq!(status, 201, "{reply}");
}

fn scanner(github: &SimulatedGitHub) -> App {
    let app = github.server.add_app("scanner", &[("checks", Access::Write)]).unwrap();
    app.install(&github.sample.project);
    app
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_lost_runners_job_is_run_again_and_a_check_run_a_late_workflow_and_a_status_each_hold_the_merge() {
    let fix = [Turn::bash("echo Safe >>NOTES.md"), Turn::submit(json!({"summary": "Fixed"}))];
    let team = super::started(SimulatedGitHub::start().await, World::script().task("fix-pipeline", fix)).await;
    team.server.fail_next_job("runner_system_failure");
    let issue = team.owners_issue().await;
    let first = team.mr_whose_ci(true).await;
    assert_eq!(team.server.requests().iter().filter(|it| it.path.ends_with("/rerun-failed-jobs")).count(), 1);
    assert_eq!(team.model.tasks(), ["analyze-work", "implement"]);

    let scanner = scanner(&team);
    team.server.hold(Work::PipelineCreation);
    report(&scanner, &first.head, "failure").await;
    assert!(team.approves(BOB, first.number).await);
    let fixed =
        team.home.until("the fix", async || team.tip(&first.branch).await.filter(|tip| *tip != first.head)).await;
    assert!(team.prompt_of("fix-pipeline").contains("FINDING in NOTES.md"));

    team.home.until("its head", async || team.has_noticed(first.number, &fixed).await.then_some(())).await;
    report(&scanner, &fixed, "success").await;
    assert!(team.approves(BOB, first.number).await);
    team.is_held_up_by("a pipeline for the newest commit").await;

    let mr = team.mrs().await.remove(0);
    let status =
        async |state| team.call(ALICE, "POST", &format!("statuses/{}", mr.head), json!({"state": state})).await;
    status("pending").await;
    team.server.release(Work::PipelineCreation);
    team.mr_whose_ci(true).await;
    team.is_held_up_by("the pipeline").await;
    status("success").await;
    team.finishes(issue, &mr).await;
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_fine_grained_token_merges_nothing_past_a_check_run_that_it_cannot_see() {
    let github = SimulatedGitHub::with_fine_grained_token(&SimulatedGitHub::PERMISSIONS[..5]).await;
    let (team, issue, mr) = super::with_a_green_mr(github).await;
    let scanner = scanner(&team);
    report(&scanner, &mr.head, "failure").await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("a check has not passed, which this token may not read").await;
    report(&scanner, &mr.head, "success").await;
    team.finishes(issue, &mr).await;
}
