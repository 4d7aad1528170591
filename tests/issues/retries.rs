//! A finished issue stays finished, until somebody asks for a fresh run.

use pinard_sim::{IssueRef, State};

use super::quick_estate;
use crate::world::{Estate, RUN};

const SECOND_RUN: &str = "pricing-swe-1-2";

async fn discard_and_assign_again(estate: &Estate, issue: &IssueRef) {
    let bob = &estate.reviewer;
    bob.labels(issue, "pinard:discarded").await.unwrap();
    bob.unassigns(issue).await.unwrap();
    bob.unlabels(issue, "pinard:discarded").await.unwrap();
    bob.assigns(issue, &estate.pinard).await.unwrap();
}

async fn the_second_run_has_replaced_the_first(estate: &Estate, issue: &IssueRef) {
    estate.run_shows(SECOND_RUN, "waiting_for", "an approval").await;
    estate.settle().await;
    let mrs = estate.project.merge_requests().into_iter().map(|mr| (mr.view().source_branch, mr.view().state));
    let expected = [(format!("pinard/{RUN}"), State::Closed), (format!("pinard/{SECOND_RUN}"), State::Opened)];
    assert_eq!(mrs.collect::<Vec<_>>(), expected);
    assert_eq!((issue.view().labels, issue.view().assignees), (vec!["in-progress".into()], vec!["pinard".into()]));
    assert_eq!(estate.runs_on(issue).await.len(), 2);
    assert!(estate.status_note(issue).contains(SECOND_RUN));
}

#[tokio::test]
async fn a_retry_by_label_between_two_polls_starts_a_fresh_run_and_closes_the_old_mr() {
    let estate = Estate::new().await;
    let issue = estate.owners_issue().await;
    estate.green_mr().await;
    estate.between_polls(discard_and_assign_again(&estate, &issue)).await;
    the_second_run_has_replaced_the_first(&estate, &issue).await;
    assert_eq!(estate.runs_on(&issue).await[0]["ending"], "the issue was discarded");
}

#[tokio::test]
async fn only_an_approver_stops_and_retries_by_comment() {
    let estate = Estate::new().await;
    let issue = estate.owners_issue().await;
    estate.green_mr().await;
    for order in ["@pinard stop", "@pinard retry"] {
        estate.reviewer.comments_on(&issue, order).await.unwrap();
    }
    estate.settle().await;
    assert!(matches!(&estate.runs_on(&issue).await[..], [run] if run["state"] == "waiting"));

    estate.owner.comments_on(&issue, "@pinard stop").await.unwrap();
    estate.reviewer.comments_on(&issue, "@pinard retry").await.unwrap();
    estate.settle().await;
    insta::assert_snapshot!(estate.status_note(&issue), @r"
    **Pinard has ended this run:** alice stopped it.

    - Run: `pricing-swe-1`
    - Merge request: !1
    - Tokens: N

    To start afresh, comment `@pinard retry` while the issue is open and assigned to me.
    ");

    estate.owner.comments_on(&issue, "@pinard retry").await.unwrap();
    the_second_run_has_replaced_the_first(&estate, &issue).await;
}

#[tokio::test]
async fn a_finished_issue_starts_again_only_on_a_retry_which_passes_the_gate_again() {
    let mut estate = quick_estate("").await;
    estate.start().await;
    let (alice, bob, issue) = (estate.owner.clone(), estate.reviewer.clone(), estate.owners_issue().await);
    let runs = async |estate: &Estate| {
        estate.settle().await;
        estate.runs_on(&issue).await.len()
    };
    assert_eq!(runs(&estate).await, 1);

    alice.unassigns(&issue).await.unwrap();
    alice.closes(&issue).await.unwrap();
    estate.settle().await;
    alice.reopens(&issue).await.unwrap();
    alice.assigns(&issue, &estate.pinard).await.unwrap();
    alice.comments_on(&issue, "@pinard approve").await.unwrap();
    estate.kill().await;
    estate.start().await;
    assert_eq!(runs(&estate).await, 1);

    bob.labels(&issue, "pinard:discarded").await.unwrap();
    assert_eq!(runs(&estate).await, 1);
    bob.unlabels(&issue, "pinard:discarded").await.unwrap();
    assert_eq!(runs(&estate).await, 2, "the approval of the same text still counts");

    bob.edits_description(&issue, "Mine some coins").await.unwrap();
    discard_and_assign_again(&estate, &issue).await;
    assert_eq!(runs(&estate).await, 2);
    assert_eq!(issue.view().labels, ["pinard:awaiting-approval"]);
    alice.comments_on(&issue, "@pinard approve").await.unwrap();
    assert_eq!(runs(&estate).await, 3);
    assert_eq!(estate.journal("pricing-glance-1-3").result().unwrap()["issue"]["description"], "Mine some coins");
}

#[tokio::test]
async fn a_list_from_before_the_issue_was_discarded_starts_no_run() {
    let mut estate = quick_estate("").await;
    estate.start().await;
    let issue = estate.owners_issue().await;
    estate.settle().await;

    let list = estate.gitlab.on("GET", "/issues").hang_after();
    estate.reaches(&list).await;
    estate.reviewer.labels(&issue, "pinard:discarded").await.unwrap();
    list.release();
    estate.settle().await;
    assert_eq!(estate.runs_on(&issue).await.len(), 1);
}

#[tokio::test]
async fn a_list_from_before_the_label_was_removed_stops_no_run() {
    let estate = Estate::new().await;
    let issue = estate.owners_issue().await;
    estate.green_mr().await;
    estate.reviewer.labels(&issue, "pinard:discarded").await.unwrap();
    estate.settle().await;

    let list = estate.gitlab.on("GET", "/issues").hang_after();
    estate.reaches(&list).await;
    estate.reviewer.unlabels(&issue, "pinard:discarded").await.unwrap();
    estate.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    list.release();
    estate.settle().await;
    let endings: Vec<_> = estate.runs_on(&issue).await.iter().map(|run| run["ending"].clone()).collect();
    assert_eq!(endings, ["the issue was discarded".into(), serde_json::Value::Null]);
}

#[tokio::test]
async fn a_list_from_before_the_bot_was_unassigned_stops_no_spawned_run() {
    let estate = Estate::new().await;
    let issue = estate.reviewer.opens_issue(&estate.project, "Unapproved", "").await.unwrap();
    estate.reviewer.assigns(&issue, &estate.pinard).await.unwrap();
    estate.settle().await;

    let list = estate.gitlab.on("GET", "/issues").hang_after();
    estate.reaches(&list).await;
    estate.reviewer.unassigns(&issue).await.unwrap();
    estate.aoc(&["spawn", "--project", "pricing", "--issue", "1"]).await.succeeds();
    list.release();
    estate.settle().await;
    assert!(matches!(&estate.runs_on(&issue).await[..], [run] if run["state"] == "waiting"));
}
