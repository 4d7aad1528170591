use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::Query,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::get,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// An ETag is of the body alone, and the link to the next page names a host that must not be asked.
#[tokio::test]
async fn a_list_is_free_while_it_stays_and_a_page_that_is_added_after_a_full_one_is_found() {
    let state = Arc::new(Mutex::new((99, 0)));
    let page = {
        let state = state.clone();
        move |Query(query): Query<HashMap<String, usize>>, headers: HeaderMap| async move {
            let ((rows, counted), page) = (&mut *state.lock(), query.get("page").copied().unwrap_or(1));
            let ids = (page - 1) * 100..(*rows).min(page * 100);
            let etag = format!("\"{ids:?}\"");
            if headers.get("if-none-match").is_some_and(|known| *known == etag) {
                return StatusCode::NOT_MODIFIED.into_response();
            }
            *counted += 1;
            let next = format!("<http://127.0.0.1:1/rows?per_page=100&page={}>; rel=\"next\"", page + 1);
            let link = if ids.end < *rows { next } else { String::new() };
            ([("etag", etag), ("link", link)], Json(Value::from_iter(ids.map(|id| json!({"id": id}))))).into_response()
        }
    };
    let (github, mut seen) = (super::client_of(Router::new().route("/api/v3/rows", get(page))).await, vec![]);
    for rows in [99, 99, 100, 101, 101] {
        state.lock().0 = rows;
        seen.push((github.list::<Value>("/rows").await.unwrap().len(), state.lock().1));
    }
    assert_eq!(seen, [(99, 1), (99, 1), (100, 2), (101, 4), (101, 4)]);
}
