use pinard_types::ActionError;
use serde_json::{Value, json};

use super::*;

fn judge(request: &str, params: Value) -> TaskResult<Route> {
    let scope = &Scope {
        issue: Some(1),
        mrs: vec![3, 4],
        branch: "pinard/run".into(),
        target: "main".into(),
        ..Scope::default()
    };
    let bot = &User { id: 9, username: "pinard".into(), ..User::default() };
    let own = Own { project: ["7".into(), "cellar/pricing".into(), "cellar/old".into()], scope, bot };
    let (method, path) = request.split_once(' ').unwrap();
    let params = params.as_object().cloned().unwrap_or_default();
    route(&ApiRequest { method: method.into(), path: path.into(), params }, &own)
}

#[test]
fn what_is_not_on_the_list_is_refused() {
    for request in [
        "PUT projects/7/merge_requests/4/merge",
        "POST projects/7/merge_requests/4/approve",
        "PUT projects/7/merge_requests/4/rebase",
        "PUT projects/7/merge_requests/4",
        "PUT projects/7/merge_requests/4/discussions/abc",
        "DELETE projects/7/merge_requests/4/notes/1",
        "POST projects/7/merge_requests/3/notes",
        "GET projects/7/merge_requests/5",
        "GET projects/7/merge_requests/04",
        "GET projects/7/merge_requests/4/../5",
        "GET projects/7/merge_requests/4%2F..%2F5",
        "GET projects/7/issues",
        "GET projects/7/issues/12",
        "GET projects/7/variables",
        "GET projects/7/pipelines/1/variables",
        "POST projects/7/jobs/1/play",
        "POST projects/7/repository/commits",
        "GET projects/8",
        "GET projects/cellar%2Fother/issues/1",
        "POST user/personal_access_tokens",
        "POST graphql",
    ] {
        assert!(
            matches!(judge(request, json!({"body": "x"})), Err(TaskApiError::Action(ActionError::Refused(_)))),
            "{request}"
        );
    }
}

#[test]
fn the_project_has_three_names() {
    for name in ["7", "Cellar%2fPricing", "cellar%2Fold"] {
        assert_eq!(judge(&format!("GET projects/{name}/issues/1"), json!({})), Ok(Route::Read(Read::Issue(1))));
    }
}

#[test]
fn a_merge_request_goes_only_from_the_runs_branch_to_its_target() {
    let open = |params| judge("POST projects/7/merge_requests", params);
    assert!(open(json!({"source_branch": "pinard/run", "target_branch": "main", "reviewer_ids": ""})).is_ok());
    for params in [json!({"source_branch": "x"}), json!({"target_branch": "x"}), json!({"target_project_id": 8})] {
        assert!(matches!(open(params), Err(TaskApiError::Action(ActionError::Refused(_)))));
    }
}

#[test]
fn an_issues_text_is_not_a_tasks_to_change() {
    let update = |params| judge("PUT projects/7/issues/1", params);
    let expected =
        UpdateIssue { labels: vec!["a".into(), "b".into()], assignee: Some(String::new()), ..Default::default() };
    assert_eq!(
        update(json!({"add_labels": "a, b", "assignee_ids": "[]"})),
        Ok(Route::Write(TaskWrite::UpdateIssue(expected)))
    );
    for params in [json!({"description": "/close"}), json!({"labels": ""}), json!({"assignee_ids": [2]})] {
        assert!(matches!(update(params), Err(TaskApiError::Action(ActionError::Refused(_)))));
    }
}

#[test]
fn only_the_words_of_a_merge_request_are_a_tasks_to_change() {
    let update = |mr, params| judge(&format!("PUT projects/7/merge_requests/{mr}"), params);
    let expected = UpdateMr { title: Some("New".into()), description: None };
    assert_eq!(update(4, json!({"title": "New"})), Ok(Route::Write(TaskWrite::UpdateMr(expected))));
    for (mr, params) in [(3, json!({"title": "New"})), (4, json!({"title": "New", "target_branch": "x"}))] {
        assert!(matches!(update(mr, params), Err(TaskApiError::Action(ActionError::Refused(_)))));
    }
}

#[test]
fn only_known_filters_reach_gitlab() {
    let route = judge("GET projects/7/pipelines", json!({"ref": "a&sudo=root", "sudo": "root", "page": 2}));
    assert_eq!(route, Ok(Route::Read(Read::Pipelines("ref=a%26sudo%3Droot&page=2".into()))));
}
