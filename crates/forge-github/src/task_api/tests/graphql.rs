use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use pinard_forge::{Error, ErrorKind, Params, Scope, TaskResult, TaskWrite, rest};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::scope;
use crate::task_api::{
    Source, graphql,
    routes::{Ci, Read},
};

/// The REST API as a task sees it.
#[derive(Default)]
struct Rest {
    scope: Scope,
    hides_check_runs: bool,
    reads: Mutex<Vec<Read>>,
    writes: Mutex<Vec<TaskWrite>>,
}

#[async_trait]
impl Source for Rest {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    async fn read(&self, read: Read) -> TaskResult<Value> {
        self.reads.lock().push(read.clone());
        let issue =
            json!({"node_id": "I1", "number": 1, "title": "Approved", "body": "x".repeat(50_000), "state": "open"});
        let pull = |number, state| json!({"node_id": format!("P{number}"), "number": number, "state": state, "head": {"sha": "b"}});
        let comment = |body| json!({"body": body, "user": {"id": 7, "login": "bob", "type": "User", "node_id": "U7"}});
        Ok(match read {
            Read::Common(rest::Read::Bot) => json!({"id": 1, "login": "pinard"}),
            Read::Common(rest::Read::Repository) => json!({"node_id": "R", "name": "r"}),
            Read::Common(rest::Read::Issue(1)) => issue,
            Read::Issues => json!([issue]),
            Read::Common(rest::Read::Pull(3)) => pull(3, "open"),
            Read::Common(rest::Read::Pulls) => json!([pull(3, "open"), pull(2, "closed")]),
            Read::Common(rest::Read::Comments(_)) => ["One", "Two", "Three"].into_iter().map(comment).collect(),
            Read::Common(rest::Read::PullPart(3, "commits")) => json!([{"sha": "a"}, {"sha": "b"}]),
            Read::Common(rest::Read::Statuses(_)) => json!([{"context": "lint", "state": "success"}]),
            Read::Ci(Ci::CheckRuns(_)) if self.hides_check_runs => Err(Error::new(ErrorKind::MissingPermission, "No"))?,
            Read::Ci(Ci::CheckRuns(_)) => json!({"check_runs": [{"name": "test", "conclusion": "failure"}]}),
            other => panic!("{other:?} was read"),
        })
    }

    async fn write(&self, write: TaskWrite) -> TaskResult<Value> {
        self.writes.lock().push(write);
        Ok(json!({"html_url": "made"}))
    }
}

impl Rest {
    fn new() -> Self {
        Self { scope: scope(), ..Self::default() }
    }

    fn ask(&self, query: &str, variables: Value) -> Value {
        let params = json!({"query": query, "variables": variables});
        graphql::answer(Params(params.as_object().unwrap()), self).now_or_never().unwrap()
    }

    fn repository(&self, fields: &str) -> Value {
        self.ask(&format!(r#"{{ repository(owner: "o", name: "r") {{ {fields} }} }}"#), json!({}))
    }
}

#[track_caller]
fn assert_refused(answer: &Value, why: &str) {
    let said = answer["errors"][0]["message"].as_str().unwrap_or_default();
    assert!(said.contains(why) && answer["data"].is_null(), "{why:?} is not in {answer}");
}

#[test]
fn an_answer_has_what_aliases_fragments_and_variables_select() {
    let query = r#"
        query($number: Int!, $long: Boolean = false) { repository(owner: "O", name: "r") {
            it: issueOrPullRequest(number: $number) {
                __typename ...issue ... on PullRequest { isDraft } body @include(if: $long)
                comments(last: 1) { nodes { author { ... on Actor { login } ... on Bot { id } } } }
            }
            again: issue(number: 1) { number }
        } }
        fragment issue on Issue { name: title comments(last: 1) { totalCount nodes { body } } }"#;
    let (rest, comments) =
        (Rest::new(), json!({"totalCount": 3, "nodes": [{"body": "Three", "author": {"login": "bob"}}]}));
    let it = json!({"__typename": "Issue", "name": "Approved", "comments": comments});
    assert_eq!(
        rest.ask(query, json!({"number": 1})),
        json!({"data": {"repository": {"it": it, "again": {"number": 1}}}})
    );
    assert_eq!(rest.reads.lock().iter().filter(|read| **read == rest::Read::Issue(1).into()).count(), 1);
}

#[test]
fn lists_are_filtered_and_paged() {
    let listed = |fields| Rest::new().repository(fields)["data"]["repository"].take();
    let pulls = listed(
        "open: pullRequests(states: [OPEN]) { nodes { number } } all: pullRequests(orderBy: {direction: DESC}) { edges { node { number } } }",
    );
    assert_eq!(pulls["open"]["nodes"], json!([{"number": 3}]));
    assert_eq!(pulls["all"]["edges"], json!([{"node": {"number": 3}}, {"node": {"number": 2}}]));
    let page = listed(
        r#"issue(number: 1) { comments(first: 1, after: "1") { nodes { body } pageInfo { hasNextPage endCursor } } }"#,
    );
    let second = json!({"nodes": [{"body": "Two"}], "pageInfo": {"hasNextPage": true, "endCursor": "2"}});
    assert_eq!(page["issue"]["comments"], second);
    assert_eq!(
        listed(r#"issues(filterBy: {assignee: "bob", mentioned: null}) { totalCount }"#)["issues"]["totalCount"],
        0
    );
    assert_refused(
        &Rest::new().repository(r#"issues(labels: ["bug"]) { totalCount }"#),
        "cannot filter issues by labels",
    );
}

#[test]
fn a_field_that_is_not_given_is_null_and_is_named() {
    let answer = Rest::new().repository("issue(number: 1) { bodyHTML timelineItems(first: 9) { totalCount } }");
    assert_eq!(answer["data"]["repository"]["issue"], json!({"bodyHTML": null, "timelineItems": null}));
    assert_eq!(answer["extensions"]["withheld"], json!(["Issue.bodyHTML", "Issue.timelineItems"]));
}

#[test]
fn checks_are_the_heads_and_are_given_all_or_not_at_all() {
    let fields = "pullRequest(number: 3) { commits { nodes { commit { statusCheckRollup { contexts { nodes {
        ... on CheckRun { conclusion } ... on StatusContext { state } } } } } } } }";
    let checks = |answer: &Value, place: usize| {
        answer["data"]["repository"]["pullRequest"]["commits"]["nodes"][place]["commit"]["statusCheckRollup"].clone()
    };
    let answer = Rest::new().repository(fields);
    assert_eq!(checks(&answer, 0), Value::Null);
    assert_eq!(checks(&answer, 1)["contexts"]["nodes"], json!([{"conclusion": "FAILURE"}, {"state": "SUCCESS"}]));

    let answer =
        Rest { hides_check_runs: true, ..Rest::new() }.repository(&fields.replace("commits", "commits(last: 1)"));
    assert_eq!(
        (checks(&answer, 0), &answer["extensions"]["withheld"]),
        (Value::Null, &json!(["Commit.statusCheckRollup"]))
    );
}

#[test]
fn a_comment_becomes_the_runs_own_write() {
    let (rest, query) =
        (Rest::new(), "mutation($input: In!) { addComment(input: $input) { commentEdge { node { url } } } }");
    let answer = rest.ask(query, json!({"input": {"subjectId": "P3", "body": "Hello"}}));
    assert_eq!(answer["data"]["addComment"]["commentEdge"]["node"]["url"], "made");
    assert_eq!(*rest.writes.lock(), [TaskWrite::Comment { on: ItemRef::Mr(3), body: "Hello".into() }]);
}

#[test]
fn what_is_for_people_or_is_not_the_runs_own_is_refused() {
    let (rest, comment) = (Rest::new(), r#"addComment(input: {subjectId: "I1", body: "x"}) { __typename }"#);
    for (change, why) in [
        (r#"mergePullRequest(input: {pullRequestId: "P3"})"#, "not open to a task"),
        (r#"enablePullRequestAutoMerge(input: {pullRequestId: "P3"})"#, "not open to a task"),
        (r#"addPullRequestReview(input: {pullRequestId: "P3", event: APPROVE})"#, "not open to a task"),
        (r#"resolveReviewThread(input: {threadId: "T"})"#, "not open to a task"),
        (r#"closeIssue(input: {issueId: "P3"})"#, "not open to a task"),
        (r#"addComment(input: {subjectId: "I4", body: "x"})"#, "not this run's own"),
        (r#"addComment(input: {subjectId: "P2", body: "x"})"#, "has left !2"),
        (r#"updatePullRequest(input: {pullRequestId: "P3", baseRefName: "x"})"#, "cannot set a pull request's base"),
        (r#"createPullRequest(input: {repositoryId: "R", headRefName: "x"})"#, "has to go from `work` to `main`"),
        (r#"createIssue(input: {repositoryId: "R2", title: "x"})"#, "only the repository o/r"),
        (&format!("first: {comment} second: {comment}"), "only one change"),
    ] {
        assert_refused(&rest.ask(&format!("mutation {{ {change} }}"), json!({})), why);
    }
    for (query, why) in [
        (r#"repository(owner: "o", name: "other") { name }"#, "only the repository o/r"),
        (r#"repository(owner: "o", name: "r") { issueOrPullRequest(number: 4) { title } }"#, "not this run's own"),
        (r#"node(id: "I4") { id }"#, "not this run's own"),
        (r#"user(login: "stranger") { bio }"#, "not open to a task"),
        (r#"search(query: "x") { issueCount }"#, "cannot search"),
        (comment, "not open to a task"),
    ] {
        assert_refused(&rest.ask(&format!("{{ {query} }}"), json!({})), why);
    }
    assert_eq!(*rest.writes.lock(), []);
}

#[test]
fn a_query_and_its_answer_are_bounded() {
    let doubling: String = (0..20).map(|n| format!("fragment f{n} on Query {{ ...f{0} ...f{0} }}", n + 1)).collect();
    let uses: String = (0..100).map(|n| format!("a{n}: viewer(x: $long) {{ login }} ")).collect();
    for (query, why) in [
        ("{ ...f } fragment f on Query { ...f }".into(), "too large or too deep"),
        (format!("{{ ...f0 }} {doubling} fragment f20 on Query {{ __typename }}"), "too large or too deep"),
        (format!("{{ viewer {{ login }} }} #{}", "x".repeat(70_000)), "too large or too deep"),
        (format!("query($long: String) {{ {uses} }}"), "too large or too deep"),
        (format!("{}{}", "{a".repeat(9000), "}".repeat(9000)), "cannot be read"),
        (format!("{{ a(b: {}{}) }}", "[".repeat(9000), "]".repeat(9000)), "cannot be read"),
        (format!("{{ a(b: {}1{}) }}", "{c:".repeat(9000), "}".repeat(9000)), "cannot be read"),
        (format!("query($a: {}Int{}) {{ a }}", "[".repeat(9000), "]".repeat(9000)), "cannot be read"),
        (r#"{ node(id: "\uD800") { id } }"#.into(), "cannot be read"),
        ("{ viewer {".into(), "cannot be read"),
    ] {
        assert_refused(&Rest::new().ask(&query, json!({"long": "x".repeat(50_000)})), why);
    }
    let bodies: String = (0..700).map(|n| format!("a{n}: body ")).collect();
    assert_refused(&Rest::new().repository(&format!("issue(number: 1) {{ {bodies} }}")), "answer would be too large");
}
