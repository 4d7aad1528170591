//! The routes.

use std::{io, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use pinard_api::{
    ActionError, Control,
    action::{Action, Role},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::Address;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A spawn may carry a process with all its imports.
const LARGEST_BODY: usize = 32 << 20;

/// A bound socket that is not served yet.
pub struct ControlServer {
    listener: TcpListener,
    address: Address,
}

impl ControlServer {
    /// Binds a free loopback port, and makes a new secret.
    pub async fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let url = format!("http://{}", listener.local_addr()?);
        Ok(Self { listener, address: Address { url, secret: hex::encode(secret), pid: std::process::id() } })
    }

    /// What a client needs.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Serves until it is dropped.
    pub async fn serve(self, control: Arc<dyn Control>) -> io::Result<()> {
        let routes = Router::new()
            .route("/api/v1/status", get(status))
            .route("/api/v1/events", get(events))
            .route("/api/v1/actions/{name}", post(act))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(middleware::from_fn_with_state(format!("Bearer {}", self.address.secret), authorise))
            .with_state(control);
        axum::serve(self.listener, routes).await
    }
}

async fn authorise(State(expected): State<String>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    if bool::from(given.ct_eq(expected.as_bytes())) {
        return next.run(request).await;
    }
    let refusal = ActionError::Refused("the control secret is missing or wrong; it is in .state/control.json".into());
    (StatusCode::UNAUTHORIZED, Json(refusal)).into_response()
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

fn answer(result: Result<impl Serialize, ActionError>) -> Response {
    match result {
        Ok(value) => Json(value).into_response(),
        Err(error @ ActionError::Invalid(_)) => (StatusCode::BAD_REQUEST, Json(error)).into_response(),
        Err(error @ ActionError::Refused(_)) => (StatusCode::CONFLICT, Json(error)).into_response(),
        Err(error @ ActionError::Failed(_)) => (StatusCode::INTERNAL_SERVER_ERROR, Json(error)).into_response(),
    }
}
