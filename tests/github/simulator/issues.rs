//! Issues, their comments and their timelines; pages and redirects.

use pinard_sim::Role;
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::{Answer, REPO, Tour, column};
use crate::world::{
    contract::published,
    forge::{ALICE, BOB, CAROL, PINARD, TestForge},
};

fn recording(scenario: &str) -> Value {
    let file = published(&format!("fixtures/scenarios/api.github.com/{scenario}/normalized-fixture.json"));
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn issues_share_their_numbers_and_their_lists_with_pull_requests() {
    let tour = Tour::start().await;
    let new = json!({"title": "Title", "body": "/close", "labels": ["bug"], "assignees": [PINARD]});
    let strangers = tour.send(CAROL, "POST", "issues", new.clone()).await.is(201);
    assert_eq!(
        [&strangers["labels"], &strangers["assignees"], &strangers["body"]],
        [&json!([]), &json!([]), &json!("/close")]
    );
    assert_eq!(tour.pull("fix", ("a.txt", "a\n")).await.iid(), 2);
    assert_eq!(tour.send(BOB, "POST", "issues", new).await.is(201)["number"], 3);

    let assign = json!({"assignees": [PINARD, "nobody"]});
    assert_eq!(tour.send(CAROL, "POST", "issues/1/assignees", assign.clone()).await.is(201)["assignees"], json!([]));
    tour.send(BOB, "POST", "issues/2/assignees", assign).await.is(201);
    let assigned = tour.get("/issues?filter=assigned").await;
    assert_eq!((column(&assigned, "/number"), assigned[1]["pull_request"].is_object()), (json!([3, 2]), true));
    tour.send(BOB, "DELETE", "issues/2/assignees", json!({"assignees": [PINARD]})).await.is(200);
    let labels = tour.send(BOB, "POST", "issues/1/labels", json!({"labels": ["BUG", "to do"]})).await.is(200);
    assert_eq!(column(&labels, "/name"), json!(["bug", "to do"]));
    tour.send(BOB, "DELETE", "issues/1/labels/to%20do", Value::Null).await.is(200);
    tour.send(BOB, "DELETE", "issues/1/labels/to%20do", Value::Null).await.refuses(404, "Label does not exist");
    assert_eq!(column(&tour.get("issues/1/labels").await, "/name"), json!(["bug"]));

    let since = tour.get("issues/1").await["updated_at"].take();
    for (query, numbers) in [
        ("labels=bug&direction=asc", json!([1, 3])),
        ("assignee=pinard", json!([3])),
        ("creator=bob&sort=updated", json!([2, 3])),
        (&format!("since={}", since.as_str().unwrap()), json!([1])),
    ] {
        assert_eq!(column(&tour.get(&format!("issues?{query}")).await, "/number"), numbers, "{query}");
    }
    let close = json!({"state": "closed", "state_reason": "not_planned"});
    tour.send(CAROL, "PATCH", "issues/3", close.clone()).await.is(403);
    assert_eq!(tour.send(CAROL, "PATCH", "issues/1", close).await.is(200)["state_reason"], "not_planned");
    assert_eq!(column(&tour.get("issues?state=closed").await, "/number"), json!([1]));
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn only_graphql_tells_who_has_edited_a_text() {
    let tour = Tour::start().await;
    let issue = tour.opens_issue(CAROL, "Title", "First").await;
    let [first, second] = [
        tour.comments(ALICE, ItemRef::Issue(issue), "One").await,
        tour.comments(CAROL, ItemRef::Issue(issue), "Two").await,
    ];
    let route = format!("issues/comments/{first}");
    tour.send(CAROL, "PATCH", &route, json!({"body": "Mine"})).await.is(403);
    tour.edits_comment(BOB, issue, first, "Rewritten").await;
    tour.edits_issue(BOB, issue, "Second").await;
    assert_eq!(tour.get(&route).await["user"]["login"], ALICE);
    assert!(first > u32::MAX.into());
    assert_eq!(column(&tour.get("issues/comments?sort=updated&direction=asc").await, "/id"), json!([second, first]));
    assert_eq!(column(&tour.get("issues/comments?direction=desc").await, "/id"), json!([first, second]));
    tour.send(BOB, "POST", &format!("{route}/reactions"), json!({"content": "eyes"})).await.is(201);
    tour.send(CAROL, "DELETE", &format!("issues/comments/{second}"), Value::Null).await.is(204);
    tour.person(CAROL).comments_by_email(&tour.issue_ref(issue), "By mail").await.unwrap();
    assert_eq!(column(&tour.get("issues/1/comments").await, "/body"), json!(["Rewritten", "By mail"]));

    let fields = "editor { login } lastEditedAt userContentEdits(first: 5) { nodes { diff editedAt editor { login } } }
        comments(first: 5) { nodes { fullDatabaseId createdViaEmail author { login } editor { login } } }";
    let seen = tour.fields("issue", issue, fields).await;
    assert_eq!(column(&seen["userContentEdits"]["nodes"], "/diff"), json!(["Second", "First"]));
    assert_eq!(column(&seen["userContentEdits"]["nodes"], "/editor/login"), json!([BOB, CAROL]));
    assert_eq!(column(&seen["comments"]["nodes"], "/editor/login"), json!([BOB, null]));
    assert_eq!(column(&seen["comments"]["nodes"], "/createdViaEmail"), json!([false, true]));
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_timeline_is_filtered_and_paged_and_moves_with_its_issue() {
    let tour = Tour::start().await;
    let (issue, alice) = (tour.issue_ref(tour.opens_issue(CAROL, "Title", "Text").await), &tour.sample.owner);
    alice.assigns(&issue, &tour.sample.pinard).await.unwrap();
    alice.labels(&issue, "bug").await.unwrap();
    alice.edits_title(&issue, "Better").await.unwrap();
    alice.comments_on(&issue, "Hello").await.unwrap();
    alice.unlabels(&issue, "bug").await.unwrap();
    alice.unassigns(&issue).await.unwrap();
    alice.closes(&issue).await.unwrap();
    alice.reopens(&issue).await.unwrap();
    let (old_id, other) =
        (tour.get("issues/1").await["node_id"].take(), tour.server.add_project("cellar/other", &[]).await.unwrap());
    other.add_member(alice, Role::Owner);
    alice.transfers(&issue, &other).await.unwrap();
    let moved = tour.send(ALICE, "GET", "issues/1", Value::Null).await;
    assert!(moved.status == 301 && moved.header("location").unwrap().ends_with("/repos/cellar/other/issues/1"));

    let query = "query($ids: [ID!]!, $after: String, $types: [IssueTimelineItemsItemType!], $all: Boolean = true) {
        nodes(ids: $ids) { ... on Issue { lastEditedAt @include(if: $all) title @skip(if: $all)
            items: timelineItems(first: 6, after: $after, itemTypes: $types) {
                pageInfo { hasNextPage endCursor } nodes { ...Item } } } } }
        fragment Item on IssueTimelineItems { __typename
            ... on AssignedEvent { createdAt actor { login } assignee { ... on User { login } } }
            ... on UnlabeledEvent { label { name } } ... on RenamedTitleEvent { previousTitle currentTitle }
            ... on ClosedEvent { stateReason } ... on TransferredEvent { fromRepository { nameWithOwner } } }";
    let id = tour.send(ALICE, "GET", "/repos/cellar/other/issues/1", Value::Null).await.is(200)["node_id"].take();
    let first = tour.ask(alice, query, json!({"ids": [id, old_id]})).await.is(200);
    assert_eq!([&first["errors"][0]["type"], &first["errors"][0]["path"]], [&json!("NOT_FOUND"), &json!(["nodes", 1])]);
    let items = &first["data"]["nodes"][0]["items"];
    let kinds =
        ["AssignedEvent", "LabeledEvent", "RenamedTitleEvent", "IssueComment", "UnlabeledEvent", "UnassignedEvent"];
    assert_eq!(
        (column(&items["nodes"], "/__typename"), &first["data"]["nodes"][0]["lastEditedAt"]),
        (json!(kinds), &Value::Null)
    );
    for (variables, kinds) in [
        (
            json!({"ids": [id], "after": items["pageInfo"]["endCursor"]}),
            json!(["ClosedEvent", "ReopenedEvent", "TransferredEvent"]),
        ),
        (json!({"ids": [id], "types": ["RENAMED_TITLE_EVENT"]}), json!(["RenamedTitleEvent"])),
    ] {
        let items = &tour.ask(alice, query, variables).await.is(200)["data"]["nodes"][0]["items"];
        assert_eq!((column(&items["nodes"], "/__typename"), &items["pageInfo"]["hasNextPage"]), (kinds, &json!(false)));
    }

    let unpaged = "{ repository(owner: \"cellar\", name: \"pricing\") { issues { nodes { number } } } }";
    tour.ask(alice, unpaged, json!({})).await.refuses(200, "You must provide a `first` or `last` value");
    let found = Vec::from_iter(tour.contract.take_violations());
    assert!(found.len() == 1 && found[0].contains("a valid query is refused"), "{found:#?}");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn pages_and_redirects_are_those_of_githubs_recordings() {
    let tour = Tour::start().await;
    for _ in 0..13 {
        tour.opens_issue(BOB, "Title", "Text").await;
    }
    let (api, id) = (format!("{}/api/v3", tour.url()), tour.sample.project.id());
    let here = |recorded: &Value| {
        let text = recorded.as_str().unwrap().replace("https://api.github.com", &api);
        text.replace("/repositories/1000", &format!("/repositories/{id}"))
            .replace("/repos/octokit-fixture-org/paginate-issues", REPO)
    };
    for recorded in recording("paginate-issues").as_array().unwrap() {
        let answer = tour.send(BOB, "GET", &here(&recorded["path"]), Value::Null).await;
        assert_eq!(answer.header("link").unwrap(), here(&recorded["headers"]["link"]));
        assert_eq!(column(&answer.body, "/number"), column(&recorded["response"], "/number"));
    }

    tour.sample.project.rename("cellar/prices");
    let recorded = recording("rename-repository");
    let answer = Answer::to(tour.request(&tour.token(BOB), "GET", REPO)).await;
    assert_eq!(
        (json!(answer.status), &answer.body["message"]),
        (recorded[1]["status"].clone(), &recorded[1]["response"]["message"])
    );
    assert_eq!(answer.header("location").unwrap(), here(&recorded[1]["headers"]["location"]));
    assert_eq!(tour.send(BOB, "PATCH", "issues/1", json!({"title": "New"})).await.status, recorded[3]["status"]);
    assert_eq!(tour.get(&format!("/repositories/{id}")).await["name"], "prices");
}
