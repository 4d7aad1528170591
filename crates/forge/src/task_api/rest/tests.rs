use pinard_types::{ApiRequest, ItemRef};
use serde_json::{Value, json};

use super::{Read, Route, route};
use crate::{Scope, TaskWrite};

fn ask(line: &str, params: Value) -> Result<Route, String> {
    let scope = Scope {
        path: "o/r".into(),
        issue: Some(1),
        mrs: vec![2, 3],
        branch: "work".into(),
        target: "main".into(),
        ..Scope::default()
    };
    let (method, path) = line.split_once(' ').unwrap();
    let request =
        ApiRequest { method: method.into(), path: path.into(), params: serde_json::from_value(params).unwrap() };
    route(&request, &scope).map_err(|error| error.to_string())
}

#[test]
fn a_number_below_issues_is_the_runs_issue_or_its_pull_request() {
    assert_eq!(ask("GET /api/v1/repos/O/r/issues/1", json!({})), Ok(Route::Read(Read::Issue(1))));
    let comment = TaskWrite::Comment { on: ItemRef::Mr(3), body: "Hello".into() };
    assert_eq!(ask("POST repos/{owner}/{repo}/issues/3/comments", json!({"body": "Hello"})), Ok(Route::Write(comment)));
}

#[test]
fn what_is_for_people_or_is_not_the_runs_own_is_refused() {
    for (line, params, why) in [
        ("POST repos/o/r/pulls/3/merge", json!({"Do": "merge"}), "not open to a task"),
        ("POST repos/o/r/pulls/3/reviews", json!({"event": "APPROVED"}), "not open to a task"),
        ("POST repos/o/r/statuses/abc", json!({"state": "success"}), "not open to a task"),
        ("PATCH repos/o/r/issues/comments/5", json!({"body": "x"}), "not this run's own"),
        ("PATCH repos/o/r/issues/3", json!({"state": "closed"}), "not open to a task"),
        ("PATCH repos/o/r/issues/1", json!({"body": "x"}), "cannot set an issue's body"),
        ("PATCH repos/o/r/pulls/3", json!({"base": "x"}), "cannot set a pull request's base"),
        ("POST repos/o/r/pulls", json!({"base": "x"}), "has to go from `work` to `main`"),
        ("POST repos/o/r/issues/1/labels", json!({"labels": [4]}), "by their names"),
        ("POST repos/o/r/issues/2/comments", json!({"body": "x"}), "has left !2"),
        ("GET repos/o/r/issues/4", json!({}), "not this run's own"),
        ("GET repos/o/other/issues/1", json!({}), "only the repository o/r"),
    ] {
        let refusal = ask(line, params).unwrap_err();
        assert!(refusal.contains(why), "{line}: {refusal}");
    }
}
