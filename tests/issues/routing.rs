//! Labels and parcelles decide whether work starts, and where it goes.

use pinard_sim::IssueRef;

use super::quick_world;
use crate::world::{RUN, World};

/// An issue of the owner's that has its labels before it is assigned.
async fn labelled(world: &World, labels: &str) -> IssueRef {
    let issue = world.owner.opens_issue(&world.project, labels, "").await.unwrap();
    world.owner.labels(&issue, labels).await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    issue
}

#[tokio::test]
async fn a_blocked_or_discarded_issue_starts_only_when_the_label_is_gone() {
    let mut world = quick_world("").await;
    world.start().await;
    let issues = [labelled(&world, "blocked").await, labelled(&world, "pinard:discarded").await];
    assert!(world.started().await.is_empty());
    assert_eq!(world.status().await["issues"][0]["waiting_for"], "the label blocked to be removed");

    for issue in &issues {
        assert!(world.said_on(issue).is_empty());
        world.owner.unlabels(issue, &issue.view().title).await.unwrap();
    }
    assert_eq!(world.started().await, ["blocked", "pinard:discarded"]);
}

#[tokio::test]
async fn a_claim_or_a_label_chooses_the_parcelle_and_the_target() {
    let mut world = quick_world("").await;
    let spring = "name: spring\nproject: pricing\ntarget_branch: cuvee/spring\nissues: [1, 12]\n";
    world.home.write("parcelles/spring/parcelle.yaml", spring);
    world.home.write("parcelles/summer/parcelle.yaml", "name: summer\ntarget_branch: release/2\n");
    world.owner.pushes_to(&world.project, "release/2", &[("VERSION", "2\n")], "Branch off").await.unwrap();
    world.start().await;
    let cases = [
        ("parcelle:outbid", "spring", "cuvee/spring"),
        ("bug", "pricing", "main"),
        ("parcelle:autumn", "autumn", "main"),
        ("parcelle:summer", "summer", "release/2"),
        ("parcelle:spring,target:release/2", "spring", "release/2"),
    ];
    for (labels, ..) in cases {
        labelled(&world, labels).await;
    }
    world.settle().await;

    for (issue, (labels, parcelle, target)) in world.project.issues().iter().zip(cases) {
        let run = format!("pricing-glance-{}", issue.iid());
        assert!(world.home.path(format!("parcelles/{parcelle}/runs/{run}")).is_dir(), "{labels}");
        assert_eq!(world.journal(&run).result().unwrap()["target"], target, "{labels}");
    }
    assert_eq!(world.project.tip("cuvee/spring"), world.project.tip("main"));
}

#[tokio::test]
async fn a_route_that_cannot_be_taken_is_reported_once_and_taken_when_it_is_fixed() {
    let mut world = quick_world("").await;
    world.start().await;
    for labels in ["target:--upload-pack=x", "parcelle:../x", "target:a,target:b", "target:release/9"] {
        labelled(&world, labels).await;
    }
    assert!(world.started().await.is_empty());
    let said: Vec<_> = world.project.issues().iter().flat_map(|issue| world.said_on(issue)).collect();
    insta::assert_snapshot!(said.join("\n"), @r#"
    @alice I cannot start on this issue: "--upload-pack=x" cannot be used as a branch name: it must not start with '-'. I will start once that is fixed.
    @alice I cannot start on this issue: "../x" cannot be used as a parcelle name: use only letters, digits, '.', '_' and '-'. I will start once that is fixed.
    @alice I cannot start on this issue: it has 2 `target:` labels: keep one. I will start once that is fixed.
    @alice I cannot start on this issue: the target branch `release/9` does not exist; push it, or choose another. I will start once that is fixed.
    "#);

    world.owner.pushes_to(&world.project, "release/9", &[("VERSION", "9\n")], "Branch off").await.unwrap();
    world.owner.unlabels(&world.project.issues()[1], "parcelle:../x").await.unwrap();
    assert_eq!(world.started().await, ["parcelle:../x", "target:release/9"]);
}

#[tokio::test]
async fn work_for_a_target_branch_starts_from_it_and_is_proposed_to_it() {
    let world = World::new().await;
    world.owner.pushes_to(&world.project, "release/2", &[("VERSION", "2\n")], "Branch off").await.unwrap();
    labelled(&world, "target:release/2").await;
    assert_eq!(world.green_mr().await.view().target_branch, "release/2");
    assert_eq!(world.project.file(&format!("pinard/{RUN}"), "VERSION").as_deref(), Some("2\n"));
}

#[tokio::test]
async fn a_protected_cuvee_is_made_by_a_bot_that_may_only_merge_into_it() {
    let mut world = quick_world("").await;
    let rule =
        pinard_sim::Protection { merge: Some(pinard_sim::Role::Developer), ..pinard_sim::Protection::new("cuvee/*") };
    world.project.configure(|settings| settings.protected_branches.push(rule));
    world.start().await;
    world.aoc(&["cuvee", "create", "spring"]).await.succeeds();
    assert_eq!(world.project.tip("cuvee/spring"), world.project.tip("main"));
}

#[tokio::test]
async fn two_runs_that_need_the_same_new_cuvee_both_start() {
    let mut world = quick_world("").await;
    let pushes = world.gitlab.on_push().times(2).hang_before();
    for _ in 0..2 {
        world.owner.labels(&world.owners_issue().await, "target:cuvee/spring").await.unwrap();
    }
    world.start().await;
    world.until("both pushes", async || (pushes.arrivals() == 2).then_some(())).await;
    pushes.release();
    world.settle().await;
    for run in world.status().await["runs"].as_array().unwrap() {
        assert_eq!(run["state"], "completed", "{}", run["waiting_for"]);
    }
}

#[tokio::test]
async fn a_label_that_comes_with_the_approval_during_a_poll_routes_the_run() {
    let mut world = quick_world("").await;
    world.start().await;
    let issue = world.reviewer.opens_issue(&world.project, "Later", "").await.unwrap();
    world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
    world.settle().await;

    let list = world.gitlab.on("GET", "/issues").hang_after();
    world.reaches(&list).await;
    world.owner.labels(&issue, "parcelle:autumn").await.unwrap();
    world.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    list.release();
    world.settle().await;
    assert_eq!(world.runs_on(&issue).await[0]["parcelle"], "autumn");
}
