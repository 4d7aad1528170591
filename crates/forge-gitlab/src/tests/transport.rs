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
use pinard_forge::{Edit, Forge, Note, Project, Role, UploadLink, User};
use pinard_forge_http::Endpoint;
use pinard_types::{Clock, ManualClock};
use serde_json::{Value, json};

use crate::{client::Client, records::UNKNOWN_EDITOR, wire};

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
    let endpoint = Endpoint { url: &url, token: &"dummy".into(), ca_file: None };
    Canned { client: Client::new(endpoint, Arc::new(clock.clone())).unwrap(), clock, asked }
}

#[tokio::test]
async fn an_upload_is_followed_to_its_store_without_the_token() {
    let store =
        Router::new().fallback(async |request: Request| format!("{:?}", request.headers().get("private-token")));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/bucket?signature=1", listener.local_addr().unwrap()).leak();
    tokio::spawn(axum::serve(listener, store).into_future());
    let gitlab = answering([(302, vec![("location", &*address)], ""), (200, vec![], "12345")]).await;
    let project = gitlab.client.repo(&Project { id: 7, ..Project::default() }, &User::default());
    let link = |name: &str| UploadLink { secret: "ab".into(), name: name.into() };
    assert_eq!(project.upload(&link("%C3%A9 1.png"), 4).await.unwrap().unwrap(), b"None");
    assert_eq!(project.upload(&link("x"), 4).await.unwrap(), None);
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
    assert_eq!(refused.unwrap_err().status, Some(429));
    let other = gitlab.client.clone();
    assert_eq!(other.paused_until(), Some(gitlab.clock.after(Duration::from_secs(90))));
    gitlab.clock.advance(Duration::from_secs(90));
    assert_eq!(other.get::<u8>("/x").await, Ok(7));
}

#[tokio::test]
async fn a_403_passes_if_the_whole_account_gets_it_and_stands_if_only_the_request_does() {
    let (no, user) = (|| (403, vec![], r#"{"message":"403 Forbidden"}"#), || (200, vec![], "{}"));
    let gitlab = answering([no(), no(), no(), user(), (201, vec![], "7"), no(), user(), no()]).await;
    let write = async || gitlab.client.write::<u8>(reqwest::Method::POST, "/x", json!({})).await;
    assert!(write().await.is_err_and(|error| error.is_transient() && error.was_turned_away()));
    assert_eq!(write().await, Ok(7), "the account was let in again just after the refusal");
    assert!(write().await.is_err_and(|error| !error.is_transient() && error.status == Some(403)));

    let gitlab = answering([no(), user(), no(), no()]).await;
    for route in ["/projects/7/jobs/1/trace", "/projects/7/jobs/2/trace"] {
        assert_eq!(gitlab.client.get::<u8>(route).await.unwrap_err().status, Some(403));
    }
    assert_eq!(gitlab.asked.lock().unwrap().len(), 4);
}

#[tokio::test]
async fn a_read_that_was_forbidden_once_and_a_narrow_token_hide_no_block_and_make_up_none() {
    let (no, yes) = (|| (403, vec![], r#"{"message":"403 Forbidden"}"#), || (200, vec![], "7"));
    let narrow = (403, vec![], r#"{"error":"insufficient_granular_scope"}"#);
    let gitlab = answering([no(), narrow, no(), yes(), no(), no(), yes()]).await;
    assert_eq!(gitlab.client.get::<u8>("/x").await.unwrap_err().status, Some(403));
    assert_eq!(gitlab.client.get::<u8>("/x").await, Ok(7));
    assert_eq!(gitlab.client.get::<u8>("/x").await, Ok(7), "the block is waited out");
}

#[tokio::test]
async fn a_list_that_shrinks_between_two_pages_is_read_again() {
    let page = |next, total, rows| (200, vec![("x-next-page", next), ("x-total", total)], rows);
    let pages = [page("2", "3", "[1,2]"), page("", "2", "[]"), page("", "2", "[2,3]")];
    assert_eq!(answering(pages).await.client.list::<u8>("/x").await.unwrap(), [2, 3]);
}

#[tokio::test]
async fn an_editor_is_asked_for_once_for_each_text_and_is_unknown_where_gitlab_does_not_tell() {
    let (early, late) = ("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z");
    let shown = |edited, by: Option<&str>| {
        let by = by.map(|name| json!({"id": "gid://gitlab/User/5", "username": name}));
        json!({"body": "a", "updatedAt": late, "lastEditedAt": edited, "lastEditedBy": by})
    };
    let data = json!({"data": {
        "n1": shown(late, None), "n2": shown(late, Some("ghost")), "n3": shown(early, Some("ghost")),
        "n4": shown(late, Some("dave")),
    }});
    let gitlab = answering([(200, vec![], &*data.to_string().leak()), (404, vec![], "")]).await;
    let edits = async |body: &str| {
        let note = |id| {
            Note::from(wire::Note { id, body: body.into(), updated_at: late.parse().unwrap(), ..wire::Note::default() })
        };
        let mut notes = [1, 2, 3, 4].map(note);
        gitlab.client.find_edits(notes.iter_mut().collect()).await.unwrap();
        notes.map(|note| note.edit)
    };
    let first = edits("a").await;
    assert!(
        matches!(&first, [Edit::Never, Edit::Never, Edit::Unknown(Role::Maintainer), Edit::By(it)] if it.id == 5),
        "{first:?}"
    );
    assert_eq!(edits("a").await, first);
    assert_eq!(edits("b").await, [UNKNOWN_EDITOR; 4]);
    assert!(gitlab.asked.lock().unwrap()[0].starts_with("/prefix/api/graphql?query="));
}

#[tokio::test]
async fn a_redirect_is_followed_on_our_own_host_only() {
    let moved = vec![("location", "http://127.0.0.1:1/api/v4/projects/9")];
    let gitlab = answering([(301, moved, ""), (200, vec![], r#"{"id":9,"path_with_namespace":"g/new"}"#)]).await;
    assert_eq!(gitlab.client.project_at("g/old").await.unwrap().unwrap().id, 9);
    assert_eq!(*gitlab.asked.lock().unwrap(), ["/prefix/api/v4/projects/g%2Fold", "/prefix/api/v4/projects/9"]);
}

#[tokio::test]
async fn every_shape_of_error_gives_its_message() {
    let bodies =
        [r#"{"message":["a","b"]}"#, r#"{"message":{"title":["is too long"]}}"#, r#"{"error":"body is missing"}"#];
    let gitlab = answering(bodies.map(|body| (400, vec![], body))).await;
    for expected in ["a; b", "title is too long", "body is missing"] {
        let error = gitlab.client.get::<Value>("/x").await.unwrap_err();
        assert_eq!(error.message, format!("GitLab answered GET /x with 400: {expected}"));
    }
}
