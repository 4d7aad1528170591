//! The check itself.

use pinard_sim::Exchange;
use serde_json::{Value, json};

use super::Tour;
use crate::world::{
    contract::violations,
    forge::{BOB, TestForge},
};

fn exchange(method: &str, target: &str, request: Value, status: u16, reply: Value) -> Exchange {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let [request_body, reply_body] =
        [request, reply].map(|it| if it.is_null() { vec![] } else { it.to_string().into() });
    Exchange { method: method.into(), path: path.into(), query: query.into(), request_body, status, reply_body }
}

#[track_caller]
fn breaks(exchange: Exchange, words: &str) {
    let found = violations(&exchange);
    assert!(found.len() == 1 && found[0].contains(words), "{found:#?}");
}

#[test]
#[ignore = "needs GitHub's API descriptions"]
fn each_part_of_a_rest_exchange_can_break_the_description() {
    let list = |target: &str| exchange("GET", target, Value::Null, 200, json!([]));
    let merged = json!({"sha": "a", "merged": true, "message": "Done"});
    let merge = |body, status, reply| exchange("PUT", "/repositories/1/pulls/2/merge", body, status, reply);
    for sound in [list("/repos/a/b/rules/branches/c/d?per_page=5"), merge(json!({"sha": "a"}), 200, merged.clone())] {
        assert_eq!(violations(&sound), [""; 0]);
    }
    breaks(list("/repos/a/b/merge_requests"), "no such route");
    breaks(list("/repos/a/b/pulls/2/merge/more"), "no such route");
    breaks(list("/repos/a/b/pulls?labels=x"), "no parameter `labels`");
    breaks(list("/repos/a/b/pulls?state=opened"), "the parameter `state`");
    breaks(list("/repos/a/b/issues?since=yesterday"), "the parameter `since`");
    breaks(merge(json!({"merge_method": "ff"}), 200, merged.clone()), "the request's body at `/merge_method`");
    breaks(merge(json!({"head": "a"}), 200, merged.clone()), "unknown field `head`");
    breaks(merge(json!({}), 201, merged), "no such status");
    breaks(merge(json!({}), 200, json!({"sha": null, "merged": true, "message": ""})), "the reply at `/sha`");
    breaks(merge(json!({}), 401, json!({"error": "invalid_token"})), "has no message");
}

#[test]
#[ignore = "needs GitHub's API descriptions"]
fn each_part_of_a_graphql_exchange_can_break_the_schema() {
    let query = "query($id: ID!) { node(id: $id) { __typename ... on Issue { state databaseId } } }";
    let ask = |query: &str, variables: Value, node: Value| {
        exchange(
            "POST",
            "/api/graphql",
            json!({"query": query, "variables": variables}),
            200,
            json!({"data": {"node": node}}),
        )
    };
    let issue = |state: Value, id: u64| {
        ask(query, json!({"id": "a"}), json!({"__typename": "Issue", "state": state, "databaseId": id}))
    };
    assert_eq!(violations(&issue(json!("OPEN"), 1)), [""; 0]);
    breaks(ask(&query.replace("state", "iid"), json!({"id": "a"}), Value::Null), "iid");
    breaks(ask(query, json!({}), Value::Null), "the variables");
    breaks(issue(json!("opened"), 1), "is not a IssueState!");
    breaks(issue(Value::Null, 1), "is not a IssueState!");
    breaks(issue(json!("OPEN"), 1 << 32), "is not a Int");
    breaks(ask(query, json!({"id": "a"}), json!({"__typename": "Issue", "state": "OPEN"})), "lacks `databaseId`");
    breaks(ask(query, json!({"id": "a"}), json!({"__typename": "User", "state": "OPEN"})), "was not asked for");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
#[should_panic(expected = "there is no parameter `assignee_id`")]
async fn a_request_that_the_simulator_lets_pass_still_fails_the_story() {
    let tour = Tour::start().await;
    tour.opens_issue(BOB, "Title", "Text").await;
    tour.get("issues?assignee_id=1").await;
}
