use pinard_forge::TaskWrite;
use pinard_types::ApiRequest;
use serde_json::{Value, json};

use super::scope;
use crate::task_api::routes::{Ci, Read, Route, route};

fn ask(line: &str, params: Value) -> Result<Route, String> {
    let (method, path) = line.split_once(' ').unwrap();
    let request =
        ApiRequest { method: method.into(), path: path.into(), params: serde_json::from_value(params).unwrap() };
    route(&request, &scope()).map_err(|error| error.to_string())
}

#[test]
fn both_ways_to_answer_in_a_thread_are_a_reply() {
    let reply = || Ok(Route::Write(TaskWrite::Reply { mr: 3, discussion_id: "70".into(), body: "Yes".into() }));
    assert_eq!(ask("POST repos/o/r/pulls/3/comments/70/replies", json!({"body": "Yes"})), reply());
    assert_eq!(ask("POST /api/v3/repos/o/r/pulls/3/comments", json!({"body": "Yes", "in_reply_to": 70})), reply());
}

#[test]
fn a_list_of_runs_is_of_the_runs_branch_unless_another_is_named() {
    let runs = |query: &str| Ok(Route::Read(Read::Ci(Ci::Runs(query.into()))));
    let line = "GET repos/o/r/actions/runs";
    assert_eq!(ask(line, json!({"status": "failure", "actor": "x"})), runs("status=failure&branch=work"));
    assert_eq!(ask(line, json!({"branch": "a&b"})), runs("branch=a%26b"));
}

#[test]
fn what_is_for_people_or_is_not_the_runs_own_is_refused() {
    for (line, params, why) in [
        ("PUT repos/o/r/pulls/3/merge", json!({}), "not open to a task"),
        ("POST repos/o/r/pulls/3/reviews", json!({"event": "APPROVE"}), "not open to a task"),
        ("POST repos/o/r/pulls/3/comments", json!({"body": "A new thread"}), "not open to a task"),
        ("POST repos/o/r/actions/runs/5/rerun", json!({}), "not open to a task"),
        ("POST repos/o/r/actions/workflows/9/dispatches", json!({"ref": "main"}), "not open to a task"),
        ("DELETE repos/o/r/actions/runs/5/logs", json!({}), "not open to a task"),
        ("GET repos/o/r/actions/runs/..%2Fsecrets", json!({}), "not open to a task"),
        ("GET repos/o/r/issues/1/timeline", json!({}), "not open to a task"),
        ("GET users/stranger", json!({}), "not open to a task"),
        ("GET repos/o/r/pulls/4/comments", json!({}), "not this run's own"),
        ("GET repos/o/r/pulls/4.diff", json!({}), "not this run's own"),
        ("GET repos/o/r/pulls/3.patch", json!({}), "git format-patch"),
        ("POST repos/o/r/pulls/2/comments", json!({"body": "x", "in_reply_to": 70}), "has left !2"),
        ("GET repos/o/other/actions/runs", json!({}), "only the repository o/r"),
    ] {
        let refusal = ask(line, params).unwrap_err();
        assert!(refusal.contains(why), "{line}: {refusal}");
    }
}
