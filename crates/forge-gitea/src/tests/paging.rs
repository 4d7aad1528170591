use std::{collections::HashMap, sync::Arc};

use axum::{Json, Router, extract::Query, routing::get};
use parking_lot::Mutex;
use pinard_forge_http::Endpoint;
use pinard_types::SystemClock;
use serde_json::{Value, json};

use crate::Gitea;

/// The ids that are read of rows 1 to 5, from a server with pages of two. `meanwhile` is done to the rows after each page.
async fn read(hidden: &'static [u64], meanwhile: fn(&mut Vec<u64>)) -> Vec<u64> {
    let rows = Arc::new(Mutex::new(vec![1, 2, 3, 4, 5]));
    let page = move |Query(query): Query<HashMap<String, usize>>| async move {
        let mut rows = rows.lock();
        let page = rows.chunks(query["limit"].min(2)).nth(query["page"] - 1).unwrap_or_default();
        let page: Value = page.iter().filter(|id| !hidden.contains(id)).map(|id| json!({"id": id})).collect();
        let total = rows.len().to_string();
        meanwhile(&mut rows);
        ([("x-total-count", total)], Json(page))
    };
    let settings = get(async || Json(json!({"max_response_items": 2})));
    let routes = Router::new().route("/api/v1/rows", get(page)).route("/api/v1/settings/api", settings);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    let gitea =
        Gitea::new(Endpoint { url: &url, token: &"dummy".into(), ca_file: None }, Arc::new(SystemClock)).unwrap();
    gitea.list::<Value>("/rows").await.unwrap().iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_page_whose_rows_are_all_hidden_is_not_the_last() {
    assert_eq!(read(&[3, 4], |_| {}).await, [1, 2, 5]);
}

#[tokio::test]
async fn a_row_that_moves_onto_a_page_that_has_been_read_is_not_missed() {
    assert_eq!(read(&[], |rows| rows.retain(|id| *id != 1)).await, [2, 3, 4, 5]);
}
