//! The transport, against canned answers. The routes are tested against the simulator, in the stories.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::Request,
    http::{HeaderName, StatusCode},
    response::{AppendHeaders, IntoResponse},
};
use pinard_api::{Clock, ManualClock};
use serde_json::{Value, json};

use crate::{Client, Error};

type Answer = (u16, Vec<(&'static str, &'static str)>, &'static str);

struct Canned {
    client: Client,
    clock: ManualClock,
    asked: Arc<Mutex<Vec<String>>>,
}

async fn answering(answers: impl Into<VecDeque<Answer>>) -> Canned {
    let (answers, asked) = (Arc::new(Mutex::new(answers.into())), Arc::new(Mutex::new(vec![])));
    let log = asked.clone();
    let app = Router::new().fallback(async move |request: Request| {
        log.lock().unwrap().push(request.uri().to_string());
        let (status, headers, body) = answers.lock().unwrap().pop_front().unwrap();
        let headers = headers.into_iter().map(|(name, value)| (HeaderName::from_static(name), value));
        (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body).into_response()
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/prefix", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    let clock = ManualClock::new(jiff::Timestamp::now());
    Canned { client: Client::new(&url, &"dummy".into(), None, Arc::new(clock.clone())).unwrap(), clock, asked }
}

#[tokio::test]
async fn an_upload_is_followed_to_its_store_without_the_token() {
    let store =
        Router::new().fallback(async |request: Request| format!("{:?}", request.headers().get("private-token")));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/bucket?signature=1", listener.local_addr().unwrap()).leak();
    tokio::spawn(axum::serve(listener, store).into_future());
    let gitlab = answering([(302, vec![("location", &*address)], ""), (200, vec![], "12345")]).await;
    let project = gitlab.client.project(7);
    assert_eq!(project.upload("ab", "%C3%A9 1.png", 4).await.unwrap().unwrap(), b"None");
    assert_eq!(project.upload("ab", "x", 4).await.unwrap(), None);
    assert_eq!(gitlab.asked.lock().unwrap()[0], "/prefix/api/v4/projects/7/uploads/ab/%C3%A9%201.png");
}

#[tokio::test]
async fn a_list_goes_on_past_an_empty_page_and_drops_rows_that_shifted() {
    let next = |page| vec![("x-next-page", page)];
    let gitlab = answering([
        (200, next("2"), r#"[{"id":1}]"#),
        (200, next("3"), "[]"),
        (200, next(""), r#"[{"id":1},{"id":2}]"#),
    ])
    .await;
    assert_eq!(gitlab.client.list::<Value>("/x?a=b").await.unwrap(), [json!({"id": 1}), json!({"id": 2})]);
    assert_eq!(gitlab.asked.lock().unwrap()[2], "/prefix/api/v4/x?a=b&per_page=100&page=3");
}

#[tokio::test]
async fn a_read_is_repeated_after_an_outage_but_a_write_is_not() {
    let bad_gateway = || (502, vec![], "<html>Whoops</html>");
    let gitlab = answering([bad_gateway(), (200, vec![], "7"), bad_gateway()]).await;
    assert_eq!(gitlab.client.get::<u8>("/x").await, Ok(7));
    let error = gitlab.client.write::<Value>(reqwest::Method::POST, "/x", json!({})).await.unwrap_err();
    assert_eq!(error.to_string(), "GitLab answered POST /x with 502: Bad Gateway");
    assert!(error.is_transient());
}

#[tokio::test]
async fn a_429_pauses_every_caller() {
    let gitlab = answering([(429, vec![("retry-after", "90")], "Retry later"), (200, vec![], "7")]).await;
    let refused = gitlab.client.write::<Value>(reqwest::Method::POST, "/x", json!({})).await;
    assert_eq!(refused.unwrap_err().status(), Some(429));
    let other = gitlab.client.clone();
    assert_eq!(other.paused_until(), Some(gitlab.clock.after(Duration::from_secs(90))));
    gitlab.clock.advance(Duration::from_secs(90));
    assert_eq!(other.get::<u8>("/x").await, Ok(7));
}

#[tokio::test]
async fn a_redirect_is_followed_on_our_own_host_only() {
    let moved = vec![("location", "http://127.0.0.1:1/api/v4/projects/9")];
    let gitlab = answering([(301, moved, ""), (200, vec![], r#"{"id":9,"path_with_namespace":"g/new"}"#)]).await;
    assert_eq!(gitlab.client.find_project("g/old").await.unwrap().unwrap().id, 9);
    assert_eq!(*gitlab.asked.lock().unwrap(), ["/prefix/api/v4/projects/g%2Fold", "/prefix/api/v4/projects/9"]);
}

#[tokio::test]
async fn every_shape_of_error_gives_its_message() {
    let bodies =
        [r#"{"message":["a","b"]}"#, r#"{"message":{"title":["is too long"]}}"#, r#"{"error":"body is missing"}"#];
    let gitlab = answering(bodies.map(|body| (400, vec![], body))).await;
    for expected in ["a; b", "title is too long", "body is missing"] {
        let Err(Error::Status { message, .. }) = gitlab.client.get::<Value>("/x").await else { panic!() };
        assert_eq!(message, expected);
    }
}
