//! A run ends when its issue no longer asks for it.

use pinard_sim::{Latch, State, Turn, sample};
use serde_json::json;

use crate::world::{Plan, World};

#[tokio::test]
async fn unassigning_closing_or_discarding_ends_a_task_and_keeps_its_work() {
    let script = World::script().task("implement", [Turn::bash("echo Half > half.txt; sleep 600 & sleep 600")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let issues = [world.owners_issue().await, world.owners_issue().await, world.owners_issue().await];
    let runs = ["pricing-swe-1", "pricing-swe-2", "pricing-swe-3"];
    let is_at_work = |run: &&str| world.home.path(format!(".state/worktrees/{run}/half.txt")).exists();
    world.until("three tasks", async || runs.iter().all(is_at_work).then_some(())).await;

    world.reviewer.unassigns(&issues[0]).await.unwrap();
    world.reviewer.closes(&issues[1]).await.unwrap();
    world.reviewer.labels(&issues[2], "pinard:discarded").await.unwrap();
    world.settle().await;

    for ((issue, run), ending) in issues.iter().zip(runs).zip(["unassigned", "closed", "discarded"]) {
        assert!(
            world.status_note(issue).starts_with(&format!("**Pinard has ended this run:** the issue was {ending}."))
        );
        assert!(!issue.view().has_label("in-progress"));
        assert_eq!(world.unpushed(run, "half.txt").await, "Half\n");
    }
    assert_eq!((world.events_of("reaped").await.len(), world.project.branches()), (3, vec!["main".into()]));
}

#[tokio::test]
async fn closing_issue_1_leaves_its_mr_unmerged_and_issue_12_alone() {
    let planning = Latch::new();
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"})).held_by(&planning);
    let world = World::with(Plan { script: World::script().task("analyze-work", [plan]), ..Plan::default() }).await;
    let first = world.owners_issue().await;
    for _ in 2..12 {
        world.stranger.opens_issue(&world.project, "Something else", "").await.unwrap();
    }
    let twelfth = world.assigned_issue(&world.owner, "The twelfth").await;
    world.until("two tasks", async || (planning.arrivals() == 2).then_some(())).await;
    planning.release();
    world.settle().await;
    let mr_of = async |issue| world.project.merge_request(world.runs_on(issue).await[0]["mr"].as_u64().unwrap());
    let (abandoned, wanted) = (mr_of(&first).await.unwrap(), mr_of(&twelfth).await.unwrap());
    assert!(abandoned.view().description.contains("#1.") && wanted.view().description.contains("#12."));

    world
        .between_polls(async {
            world.owner.closes(&first).await.unwrap();
            world.reviewer.approves(&abandoned).await.unwrap();
        })
        .await;
    world.settle().await;
    assert_eq!((abandoned.view().state, twelfth.view().labels), (State::Opened, vec!["in-progress".into()]));
    assert_eq!(world.runs_on(&first).await[0]["ending"], "the issue was closed");
    assert!(world.home.path(".state/worktrees/pricing-swe-12").is_dir());

    world.approve_and_finish(&wanted, &twelfth).await;
    assert_eq!([first.view().labels, twelfth.view().labels], [vec![], vec!["done"]]);
    let mixes_them = |prompt: &str| prompt.contains(sample::ISSUE_TITLE) == prompt.contains("The twelfth");
    assert!(!world.model.conversations().iter().any(|it| mixes_them(&it.prompt)));
}
