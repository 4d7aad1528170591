//! The routes of the control API.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use pinard_types::{
    ActionError, Control,
    action::{Action, Role},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A spawn may carry a process with all its imports.
const LARGEST_BODY: usize = 32 << 20;

pub fn routes() -> Router<Arc<dyn Control>> {
    Router::new()
        .route("/api/v1/status", get(status))
        .route("/api/v1/events", get(events))
        .route("/api/v1/actions/{name}", post(act))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
}

async fn status(State(control): State<Arc<dyn Control>>) -> Response {
    answer(control.status().await)
}

#[derive(Deserialize)]
struct EventsQuery {
    #[serde(default)]
    after: u64,
    #[serde(default)]
    wait_ms: u64,
}

async fn events(State(control): State<Arc<dyn Control>>, Query(query): Query<EventsQuery>) -> Response {
    answer(control.events(query.after, Duration::from_millis(query.wait_ms).min(LONGEST_WAIT)).await)
}

async fn act(State(control): State<Arc<dyn Control>>, Path(name): Path<String>, Json(args): Json<Value>) -> Response {
    answer(async { control.act(Action::parse(Role::Operator, &name, args)?).await }.await)
}

/// A result as JSON.
pub fn answer(result: Result<impl Serialize, ActionError>) -> Response {
    match result {
        Ok(value) => Json(value).into_response(),
        Err(error @ ActionError::Invalid(_)) => (StatusCode::BAD_REQUEST, Json(error)).into_response(),
        Err(error @ ActionError::Refused(_)) => (StatusCode::CONFLICT, Json(error)).into_response(),
        Err(error @ ActionError::Failed(_)) => (StatusCode::INTERNAL_SERVER_ERROR, Json(error)).into_response(),
    }
}
