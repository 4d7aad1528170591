//! GitHub's own recordings of its replies, and its examples of webhooks. `scripts/tools` downloads them.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    http::{HeaderMap, HeaderName, Method, StatusCode, Uri},
};
use pinard_forge::{ErrorKind, Forge, MrState, PipelineStatus, Subject};
use pinard_types::{Delivery, ItemRef};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    GitHub,
    accounts::Accounts,
    ci::verdicts::{self, Report},
    records,
    repo::RepoClient,
    webhook, wire,
};

fn published(path: &str) -> Vec<Value> {
    let file = format!("{}/../../target/tools/github/{path}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

/// Plays these scenarios back. Each has the repository 1000, and a request is known by its method, its route and its page.
async fn replaying(scenarios: &[&str]) -> GitHub {
    let recorded = |name| published(&format!("fixtures/scenarios/api.github.com/{name}/normalized-fixture.json"));
    let exchanges: Vec<_> = scenarios.iter().flat_map(recorded).collect();
    let key = |method: &str, address: &str| {
        let (path, query) = address
            .trim_start_matches("/api/v3")
            .split_once('?')
            .unwrap_or((address.trim_start_matches("/api/v3"), ""));
        let path = match Vec::from_iter(path.splitn(5, '/'))[..] {
            ["", "repos", _, _, rest] => format!("/repositories/1000/{rest}"),
            _ => path.to_owned(),
        };
        format!("{} {path} {:?}", method.to_lowercase(), query.split('&').find(|it| it.starts_with("page=")))
    };
    let reply = move |method: Method, uri: Uri| async move {
        let is_it = |it: &&Value| {
            key(it["method"].as_str().unwrap(), it["path"].as_str().unwrap()) == key(method.as_str(), &uri.to_string())
        };
        let exchange = exchanges.iter().find(is_it).unwrap_or_else(|| panic!("{method} {uri} is not recorded"));
        let header = |name| Some((HeaderName::from_static(name), exchange["headers"][name].as_str()?.parse().unwrap()));
        let headers: HeaderMap = ["etag", "link", "location"].into_iter().filter_map(header).collect();
        let status = StatusCode::from_u16(exchange["status"].as_u64().unwrap().try_into().unwrap()).unwrap();
        (status, headers, Json(exchange["response"].clone()))
    };
    super::client_of(Router::new().fallback(reply)).await
}

#[tokio::test]
#[ignore = "needs GitHub's recordings"]
async fn the_recorded_replies_are_read() {
    let github =
        replaying(&["get-repository", "paginate-issues", "create-status", "errors", "add-labels-to-issue"]).await;
    let project = github.project_at("octokit-fixture-org/hello-world").await.unwrap().unwrap();
    assert_eq!((project.id, project.default_branch.as_deref()), (1000, Some("master")));
    let repo = RepoClient::new(&github, &project, &Default::default());
    assert!(repo.may_write(&repo.repository().await.unwrap()));

    assert_eq!(
        Vec::from_iter(repo.issues("state=open").await.unwrap().iter().map(|it| it.iid)),
        Vec::from_iter((1..=13).rev())
    );
    repo.add_labels(1, &["Foo".into()]).await.unwrap();

    let sha = format!("{:040}", 1);
    let statuses: Vec<wire::Status> = repo.list_in(&format!("commits/{sha}/status"), "/statuses").await.unwrap();
    let reports: Vec<Report> = statuses.into_iter().map(Into::into).collect();
    let pipelines = verdicts::pipelines(&sha.into(), "main", &[], &reports);
    assert_eq!((reports.len(), pipelines[0].status), (2, PipelineStatus::Failed));

    let error = repo.write::<Value>(reqwest::Method::POST, "labels", json!({})).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Refused);
    assert!(error.message.ends_with("422: Validation Failed; resource Label; code invalid; field color"), "{error}");
}

#[tokio::test]
#[ignore = "needs GitHub's recordings"]
async fn a_renamed_repository_is_found_by_the_number_in_the_recorded_redirect_and_not_at_its_host() {
    let project = replaying(&["rename-repository"]).await.project_at("octokit-fixture-org/rename-repository").await;
    assert_eq!(project.unwrap().unwrap().path, "octokit-fixture-org/rename-repository-newname");
}

fn read<T: DeserializeOwned>(example: &Value, key: &str) -> T {
    serde_json::from_value(example[key].clone()).unwrap_or_else(|error| panic!("{key}: {error}: {example:#}"))
}

#[test]
#[ignore = "needs GitHub's examples"]
fn each_example_of_a_webhook_is_a_hint_about_its_subject_or_none() {
    let mut hinted = BTreeMap::<String, usize>::new();
    for event in published("webhooks-examples/api.github.com/index.json") {
        let name = event["name"].as_str().unwrap();
        for example in event["examples"].as_array().unwrap() {
            let commit = |sha: &Value| Some(Subject::Commit(sha.as_str().unwrap().into()));
            let item = |kind: fn(u64) -> ItemRef, key: &str| {
                Some(Subject::Item(kind(example[key]["number"].as_u64().unwrap())))
            };
            let expected = match name {
                "issues" | "issue_comment" if example["issue"]["pull_request"].is_null() => {
                    item(ItemRef::Issue, "issue")
                }
                "issues" | "issue_comment" => item(ItemRef::Mr, "issue"),
                _ if name.starts_with("pull_request") => item(ItemRef::Mr, "pull_request"),
                "check_run" | "check_suite" | "workflow_run" => commit(&example[name]["head_sha"]),
                "status" => commit(&example["sha"]),
                // These may name the run that they belong to.
                _ if name.starts_with("deployment") => continue,
                _ => None,
            };
            let form = url::form_urlencoded::Serializer::new(String::new())
                .append_pair("payload", &example.to_string())
                .finish();
            for body in [example.to_string(), form] {
                let hint = webhook::hint(&Delivery { headers: BTreeMap::new(), body: body.into() });
                assert_eq!(hint.map(|it| it.subject), expected, "{name}");
            }
            *hinted.entry(name.into()).or_default() += usize::from(expected.is_some());
        }
    }
    assert_eq!(hinted.values().filter(|&&count| count > 0).count(), 10, "{hinted:?}");
}

#[test]
#[ignore = "needs GitHub's examples"]
fn the_pull_requests_comments_and_runs_in_the_examples_are_read() {
    let events = published("webhooks-examples/api.github.com/index.json");
    let examples = |name| events.iter().find(|event| event["name"] == name).unwrap()["examples"].as_array().unwrap();
    for example in examples("pull_request") {
        let mr = records::merge_request(read(example, "pull_request"), &Accounts::default());
        assert_eq!((mr.iid, mr.project_id), (read(example, "number"), read::<wire::Id>(example, "repository").id));
        assert_eq!(mr.state != MrState::Open, example["pull_request"]["state"] == "closed");
    }
    for (event, item) in [("issue_comment", "issue"), ("pull_request_review_comment", "pull_request")] {
        for example in examples(event) {
            let comment: wire::Comment = read(example, "comment");
            assert!(comment.issue_url.ends_with(&format!("/{}", example[item]["number"])));
        }
    }
    for example in examples("check_run") {
        let report = Report::from(read::<wire::CheckRun>(example, "check_run"));
        assert_eq!(report.status == PipelineStatus::Passed, example["check_run"]["conclusion"] == "success");
    }
    for example in examples("workflow_run") {
        let run = pinard_forge::Pipeline::from(&read::<wire::WorkflowRun>(example, "workflow_run"));
        assert_eq!(run.status == PipelineStatus::Passed, example["workflow_run"]["conclusion"] == "success");
    }
    for example in examples("workflow_job") {
        let failed = verdicts::failed_jobs(vec![read(example, "workflow_job")], 1);
        assert_eq!(failed.len(), usize::from(example["workflow_job"]["conclusion"] == "failure"));
    }
}

/// The example in GitHub's guide to validating deliveries.
#[test]
fn a_delivery_is_authentic_only_with_the_secret_that_signed_it() {
    let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let headers = [("x-hub-signature-256".into(), signature.into())].into();
    let delivery = Delivery { headers, body: b"Hello, World!".into() };
    assert!(
        webhook::is_authentic(&delivery, "It's a Secret to Everybody") && !webhook::is_authentic(&delivery, "another")
    );
}
