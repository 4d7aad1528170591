//! The listener for webhooks. It serves nothing else, so that it alone need be open to the forge.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::StatusCode,
    routing::post,
};
use pinard_types::{ActionError, Delivery, Webhooks};
use tokio::{net::TcpListener, sync::Semaphore};

/// A description or a comment may have a mebibyte.
const LARGEST_BODY: usize = 4 << 20;
/// A forge gives up sooner.
const PATIENCE: Duration = Duration::from_secs(15);
/// A body is read before its signature can be checked, so this bounds what strangers can have the daemon hold.
const MOST_AT_ONCE: usize = 16;

/// A bound socket that is not served yet.
pub struct WebhookServer(TcpListener);

impl WebhookServer {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        TcpListener::bind(address).await.map(Self)
    }

    /// Serves until it is dropped.
    pub async fn serve(self, webhooks: Arc<Webhooks>) -> io::Result<()> {
        let state = (webhooks, Arc::new(Semaphore::new(MOST_AT_ONCE)));
        axum::serve(self.0, Router::new().route("/hooks/{forge}", post(take)).with_state(state)).await
    }
}

async fn take(
    State((webhooks, places)): State<(Arc<Webhooks>, Arc<Semaphore>)>,
    Path(forge): Path<String>,
    request: Request,
) -> (StatusCode, String) {
    let (parts, body) = request.into_parts();
    let read = async {
        let _place = places.acquire().await;
        axum::body::to_bytes(body, LARGEST_BODY).await
    };
    let body = match tokio::time::timeout(PATIENCE, read).await {
        Ok(Ok(body)) => body.into(),
        Ok(Err(_)) => return (StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {} MiB", LARGEST_BODY >> 20)),
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body did not come".into()),
    };
    let headers =
        parts.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
    match webhooks(&forge, &Delivery { headers: headers.collect(), body }) {
        Ok(()) => (StatusCode::OK, String::new()),
        Err(ActionError::Refused(why)) => (StatusCode::UNAUTHORIZED, why),
        Err(ActionError::Invalid(why)) => (StatusCode::NOT_FOUND, why),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "see `aoc status`".into()),
    }
}
