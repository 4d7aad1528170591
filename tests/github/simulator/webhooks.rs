//! Webhooks, beside GitHub's own examples of them.

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use axum::{Router, body::Bytes, http::HeaderMap};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::Tour;
use crate::world::{
    contract::published,
    forge::{ALICE, BOB, TestForge},
};

const SECRET: &str = "dummy-secret";

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn deliveries_are_signed_and_have_the_parts_of_githubs_examples() {
    let (tour, listener) = (Tour::start().await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    tour.sample.project.add_webhook(&format!("http://{}", listener.local_addr().unwrap()), SECRET);
    let (sender, mut deliveries) = tokio::sync::mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap, body: Bytes| _ = sender.send((headers, body));
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());

    let issue = tour.opens_issue(BOB, "Title", "Text").await;
    tour.assigns_the_bot(ALICE, issue).await;
    tour.comments(BOB, ItemRef::Issue(issue), "Hello").await;
    let pull = tour.pull("fix", ("a.txt", "a\n")).await;
    tour.comments_on_line(ALICE, pull.iid(), "a.txt", 1, "Why?").await;
    tour.call(BOB, "POST", &format!("statuses/{}", pull.view().sha.unwrap()), json!({"state": "success"})).await;
    tour.merge(&pull, "merge").await.is(200);

    let examples: Value =
        serde_json::from_slice(&std::fs::read(published("webhooks-examples/api.github.com/index.json")).unwrap())
            .unwrap();
    let mut awaited = BTreeSet::from([
        "issues opened",
        "issues assigned",
        "issue_comment created",
        "pull_request opened",
        "pull_request closed",
        "pull_request_review submitted",
        "pull_request_review_comment created",
        "workflow_run completed",
        "check_run completed",
        "status ",
    ]);
    while !awaited.is_empty() {
        let next = tokio::time::timeout(std::time::Duration::from_secs(60), deliveries.recv()).await;
        let (headers, bytes) = next.unwrap_or_else(|_| panic!("no {awaited:?}")).unwrap();
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), &bytes);
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(headers["x-hub-signature-256"], format!("sha256={hex}"));

        let (event, body) =
            (headers["x-github-event"].to_str().unwrap(), serde_json::from_slice::<Value>(&bytes).unwrap());
        let name = format!("{event} {}", body["action"].as_str().unwrap_or_default());
        if awaited.remove(name.as_str()) {
            let of_event = examples.as_array().unwrap().iter().find(|it| it["name"] == event).unwrap();
            let alike = of_event["examples"].as_array().unwrap().iter().filter(|it| it["action"] == body["action"]);
            let always = alike.map(keys).reduce(|one, other| &one & &other).unwrap();
            let missing = &(&always - &keys(&body)) - &BTreeSet::from(["organization", "installation"]);
            assert_eq!(missing, BTreeSet::new(), "{name}");
        }
    }
}
