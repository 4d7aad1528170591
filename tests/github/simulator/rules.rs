//! Rulesets, classic protections and the merge queue.

use pinard_sim::{MergeStrategy, Protection, PullRequestRule, Rule, State, Work};
use serde_json::{Value, json};

use super::{Tour, column};
use crate::world::forge::{ALICE, BOB, CAROL, PINARD, TestForge};

fn required(context: &str, strict: bool) -> Rule {
    Rule::RequiredStatusChecks { contexts: vec![context.into()], strict }
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn rules_are_listed_and_refuse_pushes() {
    let tour = Tour::start().await;
    for branch in ["frozen", "linear", "signed"] {
        tour.push(branch, "a.txt", branch).await;
    }
    tour.add_rules("release/*", [Rule::Creation]);
    tour.add_rules("frozen", [Rule::Update]);
    tour.add_rules("linear", [Rule::RequiredLinearHistory, Rule::NonFastForward]);
    tour.add_rules("signed", [Rule::RequiredSignatures]);
    tour.sample.project.configure(|settings| settings.protected_branches.push(Protection::new("classic")));
    for (branch, kinds) in [
        ("main", json!(["deletion", "non_fast_forward", "pull_request"])),
        ("release/1", json!(["creation"])),
        ("frozen", json!(["update"])),
        ("linear", json!(["required_linear_history", "non_fast_forward"])),
        ("signed", json!(["required_signatures"])),
        ("classic", json!([])),
    ] {
        assert_eq!(column(&tour.get(&format!("rules/branches/{branch}")).await, "/type"), kinds);
    }
    let ruleset = format!("rulesets/{}", tour.get("rules/branches/main").await[0]["ruleset_id"]);
    assert_eq!(tour.get(&ruleset).await["current_user_can_bypass"], "never");
    assert_eq!(tour.send(ALICE, "GET", &ruleset, Value::Null).await.is(200)["current_user_can_bypass"], "always");
    let main = tour.get("branches/main").await;
    assert_eq!([&main["protected"], &main["protection"]["enabled"]], [true, false]);

    let script = "git commit -q --allow-empty -m More
        for to in main release/1 classic; do git push origin HEAD:refs/heads/$to; done
        git push -f origin HEAD:frozen; git push -f origin HEAD:linear
        for to in linear signed; do git checkout -q $to; git merge -q --no-edit main; git push origin $to; done";
    let said = tour.in_a_clone(&tour.token(BOB), script).await.stderr;
    for words in [
        "GH013: Repository rule violations found for refs/heads/main.",
        "Changes must be made through a pull request.",
        "creations being restricted",
        "GH006: Protected branch update failed for refs/heads/classic.",
        "Cannot update this protected ref.",
        "Cannot force-push",
        "must not contain merge commits",
        "Commits must have verified signatures.",
    ] {
        assert!(said.contains(words), "{words} is not in {said}");
    }
    assert_eq!(said.matches("[remote rejected]").count(), 7, "{said}");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_merge_waits_for_what_the_rules_require_and_for_nothing_else() {
    let tour = Tour::start().await;
    let pull = tour.pull("fix", ("check-docs.sh", "false\n")).await;
    assert_eq!(tour.mergeable_state(&pull).await, "unstable");
    let review = PullRequestRule {
        required_approving_review_count: 1,
        dismiss_stale_reviews_on_push: true,
        required_review_thread_resolution: true,
        ..PullRequestRule::default()
    };
    tour.add_rules("main", [Rule::PullRequest(review), required("test", true)]);
    assert_eq!(
        tour.get("rules/branches/main").await[4]["parameters"]["required_status_checks"],
        json!([{"context": "test"}])
    );
    assert!(tour.approves(CAROL, 1).await);
    tour.merge(&pull, "merge").await.refuses(405, "At least 1 approving review is required");
    tour.requests_changes(ALICE, 1).await;
    assert_eq!(tour.fields("pullRequest", 1, "reviewDecision").await["reviewDecision"], "CHANGES_REQUESTED");
    assert!(tour.approves(ALICE, 1).await);
    tour.push("fix", "a.txt", "a\n").await;
    assert_eq!(tour.fields("pullRequest", 1, "reviewDecision").await["reviewDecision"], "REVIEW_REQUIRED");
    assert!(tour.approves(PINARD, 1).await);
    tour.comments_on_line(ALICE, 1, "a.txt", 1, "Why?").await;
    assert_eq!(tour.mergeable_state(&pull).await, "blocked");

    tour.person(BOB).enables_auto_merge(&pull).await.unwrap_err();
    tour.sample.project.configure(|settings| settings.github.allow_auto_merge = true);
    tour.person(BOB).enables_auto_merge(&pull).await.unwrap();
    assert_eq!(tour.get("pulls/1").await["auto_merge"]["enabled_by"]["login"], BOB);
    let other = tour.pull("other", ("b.txt", "b\n")).await;
    tour.resolves(BOB, 1).await;
    tour.server.idle().await;
    assert_eq!((pull.view().state, tour.sample.project.commits("main")[0].parents.len()), (State::Merged, 2));
    assert_eq!(tour.mergeable_state(&other).await, "behind");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_queue_tests_each_entry_on_those_before_it() {
    let tour = Tour::start().await;
    tour.add_rules("main", [Rule::MergeQueue(MergeStrategy::Squash), required("docs", false)]);
    assert_eq!(tour.get("rules/branches/main").await[3]["parameters"]["merge_method"], "SQUASH");
    // The second passes alone, and fails on top of the first.
    let files = [("a.txt", "a\n"), ("check-docs.sh", "! ls a.txt\n"), ("c.txt", "c\n"), ("d.txt", "d\n")];
    let mut pulls = vec![];
    for (index, file) in files.into_iter().enumerate() {
        pulls.push(tour.pull(&format!("fix-{index}"), file).await);
    }
    tour.merge(&pulls[0], "squash").await.refuses(405, "through the merge queue");
    let enqueue = "mutation($id: ID!, $head: GitObjectID) {
        enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { position } } }";
    let stale = json!({"id": tour.get("pulls/1").await["node_id"], "head": tour.tip("main").await});
    tour.ask(&tour.sample.reviewer, enqueue, stale).await.refuses(200, "UNPROCESSABLE");

    tour.server.hold(Work::Jobs);
    for pull in &pulls {
        tour.person(BOB).enqueues(pull).await.unwrap();
    }
    tour.server.idle().await;
    let entry = tour
        .fields(
            "pullRequest",
            3,
            "isMergeQueueEnabled mergeQueueEntry { position state enqueuedAt enqueuer { login } }",
        )
        .await;
    assert_eq!([&entry["isMergeQueueEnabled"], &entry["mergeQueueEntry"]["position"]], [&json!(true), &json!(3)]);
    tour.person(BOB).pushes_to(&tour.sample.project, "fix-0", &[("e.txt", "e\n")], "More").await.unwrap_err();
    tour.person(ALICE).dequeues(&pulls[3]).await.unwrap();
    tour.server.release(Work::Jobs);
    tour.server.idle().await;

    let fields = "timelineItems(last: 1, itemTypes: [ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT]) {
        nodes { ... on RemovedFromMergeQueueEvent { reason actor { login } beforeCommit { oid } } } }";
    for (number, reason) in (1..).zip(["merged", "failed_checks", "merged", "manual"]) {
        assert_eq!(tour.fields("pullRequest", number, fields).await["timelineItems"]["nodes"][0]["reason"], reason);
    }
    let passed = &tour.get("actions/runs?event=merge_group&status=success").await["workflow_runs"][0];
    assert_eq!(passed["head_sha"], json!(tour.tip("main").await));
    assert!(passed["head_branch"].as_str().unwrap().starts_with("gh-readonly-queue/main/pr-3-"), "{passed}");
}
