//! A run ends when its issue no longer asks for it.

use pinard_sim::{Latch, State, Turn, sample};
use serde_json::json;

use crate::world::{Estate, Plan};

#[tokio::test]
async fn unassigning_closing_or_discarding_ends_a_task_and_keeps_its_work() {
    let script = Estate::script().task("implement", [Turn::bash("echo Half > half.txt; sleep 600 & sleep 600")]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    let issues = [estate.owners_issue().await, estate.owners_issue().await, estate.owners_issue().await];
    let runs = ["pricing-swe-1", "pricing-swe-2", "pricing-swe-3"];
    let is_at_work = |run: &&str| estate.home.path(format!(".state/worktrees/{run}/half.txt")).exists();
    estate.until("three tasks", async || runs.iter().all(is_at_work).then_some(())).await;

    estate.reviewer.unassigns(&issues[0]).await.unwrap();
    estate.reviewer.closes(&issues[1]).await.unwrap();
    estate.reviewer.labels(&issues[2], "pinard:discarded").await.unwrap();
    estate.settle().await;

    for ((issue, run), ending) in issues.iter().zip(runs).zip(["unassigned", "closed", "discarded"]) {
        assert!(
            estate.status_note(issue).starts_with(&format!("**Pinard has ended this run:** the issue was {ending}."))
        );
        assert!(!issue.view().has_label("in-progress"));
        assert_eq!(estate.unpushed(run, "half.txt").await, "Half\n");
    }
    assert_eq!((estate.events_of("reaped").await.len(), estate.project.branches()), (3, vec!["main".into()]));
}

#[tokio::test]
async fn closing_issue_1_leaves_its_mr_unmerged_and_issue_12_alone() {
    let planning = Latch::new();
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"})).held_by(&planning);
    let estate = Estate::with(Plan { script: Estate::script().task("analyze-work", [plan]), ..Plan::default() }).await;
    let first = estate.owners_issue().await;
    for _ in 2..12 {
        estate.stranger.opens_issue(&estate.project, "Something else", "").await.unwrap();
    }
    let twelfth = estate.assigned_issue(&estate.owner, "The twelfth").await;
    estate.until("two tasks", async || (planning.arrivals() == 2).then_some(())).await;
    planning.release();
    estate.settle().await;
    let mr_of = async |issue| estate.project.merge_request(estate.runs_on(issue).await[0]["mr"].as_u64().unwrap());
    let (abandoned, wanted) = (mr_of(&first).await.unwrap(), mr_of(&twelfth).await.unwrap());
    assert!(abandoned.view().description.contains("#1.") && wanted.view().description.contains("#12."));

    estate
        .between_polls(async {
            estate.owner.closes(&first).await.unwrap();
            estate.reviewer.approves(&abandoned).await.unwrap();
        })
        .await;
    estate.settle().await;
    assert_eq!((abandoned.view().state, twelfth.view().labels), (State::Opened, vec!["in-progress".into()]));
    assert_eq!(estate.runs_on(&first).await[0]["ending"], "the issue was closed");
    assert!(estate.home.path(".state/worktrees/pricing-swe-12").is_dir());

    estate.approve_and_finish(&wanted, &twelfth).await;
    assert_eq!([first.view().labels, twelfth.view().labels], [vec![], vec!["done"]]);
    let mixes_them = |prompt: &str| prompt.contains(sample::ISSUE_TITLE) == prompt.contains("The twelfth");
    assert!(!estate.model.conversations().iter().any(|it| mixes_them(&it.prompt)));
}
