//! Labels and parcelles decide whether work starts, and where it goes.

use pinard_sim::IssueRef;

use super::quick_estate;
use crate::world::{Estate, RUN};

/// An issue of the owner's that has its labels before it is assigned.
async fn labelled(estate: &Estate, labels: &str) -> IssueRef {
    let issue = estate.owner.opens_issue(&estate.project, labels, "").await.unwrap();
    estate.owner.labels(&issue, labels).await.unwrap();
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    issue
}

#[tokio::test]
async fn a_blocked_or_discarded_issue_starts_only_when_the_label_is_gone() {
    let mut estate = quick_estate("").await;
    estate.start().await;
    let issues = [labelled(&estate, "blocked").await, labelled(&estate, "pinard:discarded").await];
    assert!(estate.started().await.is_empty());
    assert_eq!(estate.status().await["issues"][0]["waiting_for"], "the label blocked to be removed");

    for issue in &issues {
        assert!(estate.said_on(issue).is_empty());
        estate.owner.unlabels(issue, &issue.view().title).await.unwrap();
    }
    assert_eq!(estate.started().await, ["blocked", "pinard:discarded"]);
}

#[tokio::test]
async fn a_claim_or_a_label_chooses_the_parcelle_and_the_target() {
    let mut estate = quick_estate("").await;
    let spring = "name: spring\nproject: pricing\ntarget_branch: cuvee/spring\nissues: [1, 12]\n";
    estate.home.write("parcelles/spring/parcelle.yaml", spring);
    estate.home.write("parcelles/summer/parcelle.yaml", "name: summer\ntarget_branch: release/2\n");
    estate.owner.pushes_to(&estate.project, "release/2", &[("VERSION", "2\n")], "Branch off").await.unwrap();
    estate.start().await;
    let cases = [
        ("parcelle:outbid", "spring", "cuvee/spring"),
        ("bug", "pricing", "main"),
        ("parcelle:autumn", "autumn", "main"),
        ("parcelle:summer", "summer", "release/2"),
        ("parcelle:spring,target:release/2", "spring", "release/2"),
    ];
    for (labels, ..) in cases {
        labelled(&estate, labels).await;
    }
    estate.settle().await;

    for (issue, (labels, parcelle, target)) in estate.project.issues().iter().zip(cases) {
        let run = format!("pricing-glance-{}", issue.iid());
        assert!(estate.home.path(format!("parcelles/{parcelle}/runs/{run}")).is_dir(), "{labels}");
        assert_eq!(estate.journal(&run).result().unwrap()["target"], target, "{labels}");
    }
    assert_eq!(estate.project.tip("cuvee/spring"), estate.project.tip("main"));
}

#[tokio::test]
async fn a_route_that_cannot_be_taken_is_reported_once_and_taken_when_it_is_fixed() {
    let mut estate = quick_estate("").await;
    estate.start().await;
    for labels in ["target:--upload-pack=x", "parcelle:../x", "target:a,target:b", "target:release/9"] {
        labelled(&estate, labels).await;
    }
    assert!(estate.started().await.is_empty());
    let said: Vec<_> = estate.project.issues().iter().flat_map(|issue| estate.said_on(issue)).collect();
    insta::assert_snapshot!(said.join("\n"), @r#"
    @alice I cannot start on this issue: "--upload-pack=x" cannot be used as a branch name: it must not start with '-'. I will start once that is fixed.
    @alice I cannot start on this issue: "../x" cannot be used as a parcelle name: use only letters, digits, '.', '_' and '-'. I will start once that is fixed.
    @alice I cannot start on this issue: it has 2 `target:` labels: keep one. I will start once that is fixed.
    @alice I cannot start on this issue: the target branch `release/9` does not exist; push it, or choose another. I will start once that is fixed.
    "#);

    estate.owner.pushes_to(&estate.project, "release/9", &[("VERSION", "9\n")], "Branch off").await.unwrap();
    estate.owner.unlabels(&estate.project.issues()[1], "parcelle:../x").await.unwrap();
    assert_eq!(estate.started().await, ["parcelle:../x", "target:release/9"]);
}

#[tokio::test]
async fn work_for_a_target_branch_starts_from_it_and_is_proposed_to_it() {
    let estate = Estate::new().await;
    estate.owner.pushes_to(&estate.project, "release/2", &[("VERSION", "2\n")], "Branch off").await.unwrap();
    labelled(&estate, "target:release/2").await;
    assert_eq!(estate.green_mr().await.view().target_branch, "release/2");
    assert_eq!(estate.project.file(&format!("pinard/{RUN}"), "VERSION").as_deref(), Some("2\n"));
}

#[tokio::test]
async fn a_protected_cuvee_is_made_by_a_bot_that_may_only_merge_into_it() {
    let mut estate = quick_estate("").await;
    let rule =
        pinard_sim::Protection { merge: Some(pinard_sim::Role::Developer), ..pinard_sim::Protection::new("cuvee/*") };
    estate.project.configure(|settings| settings.protected_branches.push(rule));
    estate.start().await;
    estate.aoc(&["cuvee", "create", "spring"]).await.succeeds();
    assert_eq!(estate.project.tip("cuvee/spring"), estate.project.tip("main"));
}

#[tokio::test]
async fn two_runs_that_need_the_same_new_cuvee_both_start() {
    let mut estate = quick_estate("").await;
    let pushes = estate.gitlab.on_push().times(2).hang_before();
    for _ in 0..2 {
        estate.owner.labels(&estate.owners_issue().await, "target:cuvee/spring").await.unwrap();
    }
    estate.start().await;
    estate.until("both pushes", async || (pushes.arrivals() == 2).then_some(())).await;
    pushes.release();
    estate.settle().await;
    for run in estate.status().await["runs"].as_array().unwrap() {
        assert_eq!(run["state"], "completed", "{}", run["waiting_for"]);
    }
}

#[tokio::test]
async fn a_label_that_comes_with_the_approval_during_a_poll_routes_the_run() {
    let mut estate = quick_estate("").await;
    estate.start().await;
    let issue = estate.reviewer.opens_issue(&estate.project, "Later", "").await.unwrap();
    estate.reviewer.assigns(&issue, &estate.pinard).await.unwrap();
    estate.settle().await;

    let list = estate.gitlab.on("GET", "/issues").hang_after();
    estate.reaches(&list).await;
    estate.owner.labels(&issue, "parcelle:autumn").await.unwrap();
    estate.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    list.release();
    estate.settle().await;
    assert_eq!(estate.runs_on(&issue).await[0]["parcelle"], "autumn");
}
