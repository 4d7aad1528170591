//! Pull requests, their reviews, and the commits behind them.

use pinard_sim::{MergeStrategy, State, Work};
use serde_json::{Value, json};

use super::{Tour, column};
use crate::world::forge::{ALICE, BOB, CAROL, PINARD, TestForge};

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_pull_request_is_opened_once_and_its_mergeability_comes_later() {
    let tour = Tour::start().await;
    let (main, head) = (tour.tip("main").await.unwrap(), tour.push("fix/a", "a.txt", "one\ntwo\n").await);
    tour.send(BOB, "POST", "git/refs", json!({"ref": "refs/heads/base", "sha": main})).await.is(201);
    tour.send(BOB, "POST", "git/refs", json!({"ref": "refs/heads/base", "sha": main}))
        .await
        .refuses(422, "already exists");
    let new = |head: &str| json!({"title": "Draft: no draft", "head": head, "base": "main"});
    tour.send(BOB, "POST", "pulls", new("base")).await.refuses(422, "No commits between");
    let opened = tour.send(BOB, "POST", "pulls", new("fix/a")).await.is(201);
    assert_eq!(
        [&opened["mergeable"], &opened["draft"], &opened["additions"]],
        [&Value::Null, &json!(false), &json!(2)]
    );
    tour.send(BOB, "POST", "pulls", new("fix/a")).await.refuses(422, "A pull request already exists for cellar:fix/a.");
    tour.server.idle().await;
    let pull = tour.mr_ref(1);
    assert_eq!(tour.mergeable_state(&pull).await, "clean");
    for (query, count) in
        [("head=cellar:fix/a", 1), ("head=cellar:other", 0), ("head=other", 1), ("base=base&state=all", 0)]
    {
        assert_eq!(tour.get(&format!("pulls?{query}")).await.as_array().unwrap().len(), count, "{query}");
    }
    assert_eq!(tour.get("pulls/1/files").await[0]["patch"], "@@ -0,0 +1,2 @@\n+one\n+two");
    assert_eq!(column(&tour.get("pulls/1/commits").await, "/author/login"), json!([ALICE]));
    assert_eq!(tour.get("git/ref/heads/fix/a").await["object"]["sha"], head);
    assert_eq!(column(&tour.get(&format!("git/commits/{head}")).await["parents"], "/sha"), json!([main]));
    assert_eq!(column(&tour.get("commits/fix/a").await["files"], "/status"), json!(["added"]));
    assert_eq!(tour.get("compare/main...fix/a").await["status"], "ahead");

    let rewrite = "git fetch -q origin refs/pull/1/head && git checkout -q FETCH_HEAD \
                   && git commit -q --amend -m Again && git push -qf origin HEAD:fix/a";
    tour.in_a_clone(&tour.token(BOB), rewrite).await.succeeds();
    let activity = tour.send(BOB, "GET", "activity?ref=fix/a&per_page=1", Value::Null).await;
    assert_eq!([&activity.body[0]["activity_type"], &activity.body[0]["actor"]["login"]], ["force_push", BOB]);
    let next = activity.header("link").unwrap().split(['?', '>']).nth(1).unwrap();
    assert_eq!(column(&tour.get(&format!("activity?{next}")).await, "/activity_type"), json!(["branch_creation"]));

    tour.push("base", "a.txt", "other\n").await;
    tour.send(BOB, "PATCH", "pulls/1", json!({"base": "base", "body": "Text"})).await.is(200);
    assert_eq!(tour.mergeable_state(&pull).await, "dirty");
    tour.merge(&pull, "merge").await.refuses(405, "not mergeable");
    let fields =
        "mergeable timelineItems(first: 9, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT]) { nodes {
        ... on HeadRefForcePushedEvent { beforeCommit { oid } } ... on BaseRefChangedEvent { previousRefName } } }";
    let seen = tour.fields("pullRequest", 1, fields).await;
    assert_eq!(seen["mergeable"], "CONFLICTING");
    assert_eq!(seen["timelineItems"]["nodes"], json!([{"beforeCommit": {"oid": head}}, {"previousRefName": "main"}]));
    tour.send(BOB, "DELETE", "git/refs/heads/fix/a", Value::Null).await.is(204);
    tour.server.idle().await;
    tour.send(BOB, "PATCH", "pulls/1", json!({"state": "open"})).await.is(422);
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_merge_takes_the_head_that_was_seen_and_closes_what_its_description_names() {
    let tour = Tour::start().await;
    let issues = [tour.opens_issue(BOB, "One", "").await, tour.opens_issue(BOB, "Two", "").await];
    let (pull, project) = (tour.pull("fix", ("a.txt", "a\n")).await, &tour.sample.project);
    tour.person(BOB).edits_description(&pull, "Closes #1, #2").await.unwrap();
    tour.server.hold(Work::MrRefresh);
    tour.push("fix", "b.txt", "b\n").await;
    tour.merge(&pull, "merge").await.refuses(409, "Head branch was modified");
    tour.server.release(Work::MrRefresh);
    tour.server.idle().await;
    tour.person(BOB).sets_draft(&pull, true).await.unwrap();
    tour.merge(&pull, "merge").await.refuses(405, "still a draft");
    tour.person(BOB).sets_draft(&pull, false).await.unwrap();
    project.configure(|settings| {
        settings.github.merge_strategies = vec![MergeStrategy::Squash, MergeStrategy::Rebase];
        settings.github.delete_branch_on_merge = true;
    });
    tour.merge(&pull, "merge").await.refuses(405, "Merge commits are not allowed");
    let merged = tour.merge(&pull, "squash").await.is(200);
    tour.server.idle().await;
    assert_eq!(
        project.commits("main").iter().map(|it| it.title()).collect::<Vec<_>>(),
        ["A change by hand (#3)", "Initial commit"]
    );
    assert_eq!(tour.get("pulls/3").await["merge_commit_sha"], merged["sha"]);
    tour.send(BOB, "GET", "pulls/3/merge", Value::Null).await.is(204);
    assert_eq!(issues.map(|it| tour.issue_ref(it).view().state), [State::Closed, State::Opened]);
    assert_eq!(
        (project.branches(), &tour.get("activity?ref=main").await[0]["activity_type"]),
        (vec!["main".into()], &json!("pr_merge"))
    );

    let other = tour.pull("other", ("c.txt", "c\n")).await;
    tour.pass(jiff::SignedDuration::from_secs(5));
    assert_ne!(tour.merge(&other, "rebase").await.is(200)["sha"], json!(other.view().sha));
    assert_eq!(project.commits("main").len(), 3);
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn anybody_but_the_author_may_approve_and_a_dismissal_rewrites_the_review() {
    let tour = Tour::start().await;
    let pull = tour.pull("fix", ("a.txt", "a\n")).await;
    let (route, seen) = ("pulls/1/requested_reviewers", pull.view().sha);
    tour.send(BOB, "POST", route, json!({"reviewers": [CAROL]}))
        .await
        .refuses(422, "only be requested from collaborators");
    tour.send(BOB, "POST", route, json!({"reviewers": [ALICE, PINARD]})).await.is(201);
    tour.send(BOB, "POST", "pulls/1/reviews", json!({"event": "APPROVE"})).await.refuses(422, "your own pull request");
    assert!(tour.approves(CAROL, 1).await);
    tour.push("fix", "b.txt", "b\n").await;
    let comment = json!({"path": "a.txt", "line": 1, "body": "Nice"});
    let review = json!({"event": "APPROVE", "commit_id": seen, "body": "Fine", "comments": [comment]});
    let route_of_review =
        format!("pulls/1/reviews/{}", tour.send(ALICE, "POST", "pulls/1/reviews", review).await.is(200)["id"]);
    assert_eq!(column(&tour.get(route).await["users"], "/login"), json!([PINARD]));
    assert_eq!(
        tour.send(BOB, "DELETE", route, json!({"reviewers": [PINARD]})).await.is(200)["requested_reviewers"],
        json!([])
    );
    tour.send(BOB, "PUT", &route_of_review, json!({"body": "Rewritten"})).await.is(200);
    tour.send(BOB, "PUT", &format!("{route_of_review}/dismissals"), json!({"message": "Old"})).await.is(200);
    assert_eq!(tour.get(&route_of_review).await["commit_id"], json!(seen));
    assert_eq!(column(&tour.get("pulls/1/reviews").await, "/state"), json!(["APPROVED", "DISMISSED"]));

    let fields = "reviewDecision
        reviews(first: 5) { nodes { authorCanPushToRepository editor { login } commit { oid } submittedAt } }
        timelineItems(last: 1, itemTypes: [REVIEW_DISMISSED_EVENT]) {
            nodes { ... on ReviewDismissedEvent { previousReviewState } } }";
    let shown = tour.fields("pullRequest", 1, fields).await;
    assert_eq!(column(&shown["reviews"]["nodes"], "/authorCanPushToRepository"), json!([false, true]));
    assert_eq!(column(&shown["reviews"]["nodes"], "/editor/login"), json!([null, BOB]));
    assert_eq!(
        [&shown["reviewDecision"], &shown["timelineItems"]["nodes"][0]["previousReviewState"]],
        [&Value::Null, &json!("APPROVED")]
    );
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_review_comment_is_on_a_line_of_the_diff_and_follows_it() {
    let tour = Tour::start().await;
    let pull = tour.pull("fix", ("a.txt", "one\ntwo\n")).await;
    let comment =
        |path: &str, line: u64| json!({"body": "Why?", "commit_id": pull.view().sha, "path": path, "line": line});
    tour.send(ALICE, "POST", "pulls/1/comments", comment("README.md", 1)).await.refuses(422, "could not be resolved");
    tour.send(ALICE, "POST", "pulls/1/comments", comment("a.txt", 3)).await.refuses(422, "could not be resolved");
    let first = tour.send(ALICE, "POST", "pulls/1/comments", comment("a.txt", 1)).await.is(201)["id"].take();
    tour.send(ALICE, "POST", "pulls/1/comments", comment("a.txt", 2)).await.is(201);
    let reply =
        tour.send(BOB, "POST", &format!("pulls/1/comments/{first}/replies"), json!({"body": "So"})).await.is(201);
    assert_eq!(reply["in_reply_to_id"], first);
    tour.send(BOB, "POST", &format!("pulls/1/comments/{}/replies", reply["id"]), json!({"body": "And"})).await.is(404);
    tour.send(BOB, "PATCH", &format!("pulls/comments/{first}"), json!({"body": "Rewritten"})).await.is(200);
    tour.person(BOB).resolves(&pull.threads()[0]).await.unwrap();
    tour.person(ALICE).starts_thread(&pull, "And the whole?").await.unwrap();

    tour.push("fix", "a.txt", "zero\none\nTWO\n").await;
    assert_eq!(column(&tour.get("pulls/1/comments").await, "/line"), json!([2, null, 2, null]));
    assert_eq!(tour.get("pulls/comments?sort=updated&direction=desc").await[1]["id"], first);
    assert_eq!(column(&tour.get("pulls/1/reviews").await, "/body"), json!(["", "", "", ""]));
    let fields = "reviewThreads(first: 5) { nodes { id isResolved isOutdated subjectType originalLine diffSide
        comments(first: 5) { totalCount nodes { state diffHunk replyTo { id } originalCommit { oid } } } } }";
    let threads = &tour.fields("pullRequest", 1, fields).await["reviewThreads"]["nodes"];
    assert_eq!(column(threads, "/isResolved"), json!([true, false, false]));
    assert_eq!(column(threads, "/isOutdated"), json!([false, true, false]));
    assert_eq!(column(threads, "/comments/totalCount"), json!([2, 1, 1]));
}
