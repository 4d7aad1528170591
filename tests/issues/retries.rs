//! A finished issue stays finished, until somebody asks for a fresh run.

use pinard_sim::{IssueRef, State};

use super::quick_world;
use crate::world::{RUN, World};

const SECOND_RUN: &str = "pricing-swe-1-2";

async fn discard_and_assign_again(world: &World, issue: &IssueRef) {
    let bob = &world.reviewer;
    bob.labels(issue, "pinard:discarded").await.unwrap();
    bob.unassigns(issue).await.unwrap();
    bob.unlabels(issue, "pinard:discarded").await.unwrap();
    bob.assigns(issue, &world.pinard).await.unwrap();
}

async fn the_second_run_has_replaced_the_first(world: &World, issue: &IssueRef) {
    world.run_shows(SECOND_RUN, "waiting_for", "an approval").await;
    world.settle().await;
    let mrs = world.project.merge_requests().into_iter().map(|mr| (mr.view().source_branch, mr.view().state));
    let expected = [(format!("pinard/{RUN}"), State::Closed), (format!("pinard/{SECOND_RUN}"), State::Opened)];
    assert_eq!(mrs.collect::<Vec<_>>(), expected);
    assert_eq!((issue.view().labels, issue.view().assignees), (vec!["in-progress".into()], vec!["pinard".into()]));
    assert_eq!(world.runs_on(issue).await.len(), 2);
    assert!(world.status_note(issue).contains(SECOND_RUN));
}

#[tokio::test]
async fn a_retry_by_label_between_two_polls_starts_a_fresh_run_and_closes_the_old_mr() {
    let world = World::new().await;
    let issue = world.owners_issue().await;
    world.green_mr().await;
    world.between_polls(discard_and_assign_again(&world, &issue)).await;
    the_second_run_has_replaced_the_first(&world, &issue).await;
    assert_eq!(world.runs_on(&issue).await[0]["ending"], "the issue was discarded");
}

#[tokio::test]
async fn only_an_approver_stops_and_retries_by_comment() {
    let world = World::new().await;
    let issue = world.owners_issue().await;
    world.green_mr().await;
    for order in ["@pinard stop", "@pinard retry"] {
        world.reviewer.comments_on(&issue, order).await.unwrap();
    }
    world.settle().await;
    assert!(matches!(&world.runs_on(&issue).await[..], [run] if run["state"] == "waiting"));

    world.owner.comments_on(&issue, "@pinard stop").await.unwrap();
    world.reviewer.comments_on(&issue, "@pinard retry").await.unwrap();
    world.settle().await;
    insta::assert_snapshot!(world.status_note(&issue), @r"
    **Pinard has ended this run:** alice stopped it.

    - Run: `pricing-swe-1`
    - Merge request: !1
    - Tokens: N
    - Cost: unpriced

    To go on with this merge request, comment `@pinard continue`, with a hint if you have one. `@pinard retry` closes it and starts afresh.
    ");

    world.owner.comments_on(&issue, "@pinard retry").await.unwrap();
    the_second_run_has_replaced_the_first(&world, &issue).await;
}

#[tokio::test]
async fn a_finished_issue_starts_again_only_on_a_retry_which_passes_the_gate_again() {
    let mut world = quick_world("").await;
    world.start().await;
    let (alice, bob, issue) = (world.owner.clone(), world.reviewer.clone(), world.owners_issue().await);
    let runs = async |world: &World| {
        world.settle().await;
        world.runs_on(&issue).await.len()
    };
    assert_eq!(runs(&world).await, 1);

    alice.unassigns(&issue).await.unwrap();
    alice.closes(&issue).await.unwrap();
    world.settle().await;
    alice.reopens(&issue).await.unwrap();
    alice.assigns(&issue, &world.pinard).await.unwrap();
    alice.comments_on(&issue, "@pinard approve").await.unwrap();
    world.kill().await;
    world.start().await;
    assert_eq!(runs(&world).await, 1);

    bob.labels(&issue, "pinard:discarded").await.unwrap();
    assert_eq!(runs(&world).await, 1);
    bob.unlabels(&issue, "pinard:discarded").await.unwrap();
    assert_eq!(runs(&world).await, 2, "the approval of the same text still counts");

    bob.edits_description(&issue, "Mine some coins").await.unwrap();
    discard_and_assign_again(&world, &issue).await;
    assert_eq!(runs(&world).await, 2);
    assert_eq!(issue.view().labels, ["pinard:awaiting-approval"]);
    alice.comments_on(&issue, "@pinard approve").await.unwrap();
    assert_eq!(runs(&world).await, 3);
    assert_eq!(world.journal("pricing-glance-1-3").result().unwrap()["issue"]["description"], "Mine some coins");
}

#[tokio::test]
async fn a_list_from_before_the_issue_was_discarded_starts_no_run() {
    let mut world = quick_world("").await;
    world.start().await;
    let issue = world.owners_issue().await;
    world.settle().await;

    let list = world.gitlab.on("GET", "/issues").hang_after();
    world.reaches(&list).await;
    world.reviewer.labels(&issue, "pinard:discarded").await.unwrap();
    list.release();
    world.settle().await;
    assert_eq!(world.runs_on(&issue).await.len(), 1);
}

#[tokio::test]
async fn a_list_from_before_the_label_was_removed_stops_no_run() {
    let world = World::new().await;
    let issue = world.owners_issue().await;
    world.green_mr().await;
    world.reviewer.labels(&issue, "pinard:discarded").await.unwrap();
    world.settle().await;

    let list = world.gitlab.on("GET", "/issues").hang_after();
    world.reaches(&list).await;
    world.reviewer.unlabels(&issue, "pinard:discarded").await.unwrap();
    world.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    list.release();
    world.settle().await;
    let endings: Vec<_> = world.runs_on(&issue).await.iter().map(|run| run["ending"].clone()).collect();
    assert_eq!(endings, ["the issue was discarded".into(), serde_json::Value::Null]);
}

#[tokio::test]
async fn a_list_from_before_the_bot_was_unassigned_stops_no_spawned_run() {
    let world = World::new().await;
    let issue = world.reviewer.opens_issue(&world.project, "Unapproved", "").await.unwrap();
    world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
    world.settle().await;

    let list = world.gitlab.on("GET", "/issues").hang_after();
    world.reaches(&list).await;
    world.reviewer.unassigns(&issue).await.unwrap();
    world.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    list.release();
    world.settle().await;
    assert!(matches!(&world.runs_on(&issue).await[..], [run] if run["state"] == "waiting"));
}
