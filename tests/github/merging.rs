//! Rulesets and the merge queue.

use pinard_sim::{MergeStrategy, PullRequestRule, Rule, Turn, Work};
use serde_json::json;

use crate::world::{
    World,
    forge::{ALICE, BOB, SimulatedGitHub, TestForge},
};

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_ruleset_gets_its_approvals_a_branch_that_is_up_to_date_and_its_way_to_merge() {
    let (team, issue, mr) = super::with_a_green_mr(SimulatedGitHub::start().await).await;
    team.pushes(ALICE, "main", "more.txt", "More\n").await;
    let allowed_merge_methods = vec![MergeStrategy::Squash];
    let reviews = PullRequestRule { required_approving_review_count: 2, allowed_merge_methods, ..Default::default() };
    team.add_rules(
        "main",
        [Rule::PullRequest(reviews), Rule::RequiredStatusChecks { contexts: vec!["test".into()], strict: true }],
    );
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("1 more approval(s)").await;

    assert!(team.approves(ALICE, mr.number).await);
    team.home.until("the branch to take in its target", async || team.file(&mr.branch, "more.txt").await).await;
    team.home.until("the issue to be closed", async || (!team.issue(issue).await.is_open).then_some(())).await;
    let merge = team.sample.project.commits("main").swap_remove(0);
    assert!(merge.parents.len() == 1 && team.file("main", "NOTES.md").await.is_some(), "{merge:?}");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn the_merge_queue_is_joined_left_at_a_dismissal_and_not_joined_again_after_a_persons_removal() {
    let (team, issue, mr) = super::with_a_green_mr(SimulatedGitHub::start().await).await;
    team.add_rules("main", [Rule::MergeQueue(MergeStrategy::Merge)]);
    team.server.hold(Work::Trains);
    let pull = team.mr_ref(mr.number);
    let is_queued = async |wanted: bool| {
        let query = r#"query($n: Int!) { repository(owner: "cellar", name: "pricing") { pullRequest(number: $n) { isInMergeQueue } } }"#;
        let holds = async || {
            let data = team.sample.owner.graphql(query, json!({"n": mr.number})).await.unwrap();
            (data["repository"]["pullRequest"]["isInMergeQueue"] == wanted).then_some(())
        };
        team.home.until("the merge queue to change", holds).await;
    };
    assert!(team.approves(BOB, mr.number).await);
    is_queued(true).await;
    team.person(ALICE).dismisses_review(&pull, &team.sample.reviewer).await.unwrap();
    is_queued(false).await;

    assert!(team.approves(BOB, mr.number).await);
    is_queued(true).await;
    team.person(ALICE).dequeues(&pull).await.unwrap();
    team.is_held_up_by("alice took it off the merge train").await;

    team.server.release(Work::Trains);
    assert!(team.approves(ALICE, mr.number).await);
    team.home.until("the issue to be closed", async || (!team.issue(issue).await.is_open).then_some(())).await;
    assert_eq!(team.issue(issue).await.labels, ["done"]);
    assert!(team.server.requests().iter().all(|request| !request.path.ends_with("/merge")));
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn what_fails_only_in_the_merge_queue_reaches_the_agent() {
    let fix = [Turn::bash("rm NOTES.md; echo Notes >OTHER.md"), Turn::submit(json!({"summary": "Move the notes"}))];
    let team = super::started(SimulatedGitHub::start().await, World::script().task("fix-pipeline", fix)).await;
    team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.pushes(ALICE, "main", "check-docs.sh", "if [ -e NOTES.md ]; then echo 'error: CLASH with main'; exit 1; fi\n")
        .await;
    let checks = Rule::RequiredStatusChecks { contexts: vec!["test".into(), "docs".into()], strict: false };
    team.add_rules("main", [Rule::MergeQueue(MergeStrategy::Merge), checks]);
    assert!(team.approves(BOB, mr.number).await);
    team.home.until("the fix", async || team.file(&mr.branch, "OTHER.md").await).await;
    assert!(team.prompt_of("fix-pipeline").contains("CLASH with main"));
    team.is_held_up_by("an approval of the newest change").await;
}
