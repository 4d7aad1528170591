//! The HTTP front: it reads requests, applies faults, and keeps the record.

mod faults;
mod smart_http;

use std::net::Ipv4Addr;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use futures::StreamExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::faults::Effect;
pub(crate) use self::faults::Faults;
pub use self::faults::{CannedReply, Fault};
use crate::{
    Error, RequestRecord, Result,
    github::{self, Origin},
    observed::{Observed, blocking},
    rest,
    wire::{Reply, Request},
    world::World,
};

const MAX_BODY_BYTES: usize = 1 << 30;

/// Binds a loopback port, and gives its origin.
pub(crate) async fn listen(port: u16) -> Result<(TcpListener, String)> {
    let failed = |cause| Error::Listen { port, cause };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
    let origin = format!("http://{}", listener.local_addr().map_err(failed)?);
    Ok((listener, origin))
}

/// Serves until `stop`, which also breaks the connections of requests that are held.
pub(crate) fn serve(listener: TcpListener, router: Router, stop: CancellationToken) {
    let stopping = stop.clone();
    let router = router.layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).layer(axum::middleware::from_fn(
        move |request, next: axum::middleware::Next| {
            let reply = stopping.clone().run_until_cancelled_owned(next.run(request));
            async { reply.await.unwrap_or_else(no_reply) }
        },
    ));
    tokio::spawn(axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned()).into_future());
}

fn broken() -> std::io::Result<Bytes> {
    Err(std::io::ErrorKind::ConnectionAborted.into())
}

/// The body fails before the head is flushed, so the connection closes with nothing sent.
fn no_reply() -> Response {
    Response::new(Body::from_stream(futures::stream::iter([broken()])))
}

/// The head and half of the body arrive.
fn cut_short(reply: Reply) -> Response {
    let half = Bytes::copy_from_slice(&reply.body[..reply.body.len() / 2]);
    let after_flush = futures::stream::once(async {
        tokio::task::yield_now().await;
        broken()
    });
    reply.into_http().map(|_| Body::from_stream(futures::stream::iter([Ok(half)]).chain(after_flush)))
}

pub(crate) fn router(world: Observed<World>, faults: Faults, prefix: String) -> Router {
    let api_root = if world.read(World::is_github) { "/api/v3" } else { "/api/v4" };
    Router::new().fallback(move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let Some(path) = uri.path().strip_prefix(&prefix).filter(|path| path.starts_with('/')) else {
            return not_found().into_http();
        };
        let api_path = path.strip_prefix(api_root).filter(|path| path.starts_with('/'));
        let request = Request {
            method: method.to_string(),
            path: api_path.unwrap_or(path).into(),
            query: uri.query().unwrap_or_default().into(),
            headers,
            body,
        };
        respond(world, &faults, request, api_path.is_some()).await
    })
}

fn not_found() -> Reply {
    CannedReply::status(404).html().reply()
}

async fn respond(world: Observed<World>, faults: &Faults, request: Request, is_api: bool) -> Response {
    let is_github = world.read(World::is_github);
    let secret = if is_github { request.github_token() } else { request.token().or_else(|| request.basic_password()) };
    let user = world.read(|world| Some(world.tokens.get(secret.as_ref()?)?.user.clone()));
    let latency = world.read(|world| world.latency);
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    let fault = faults.take(&request, user.as_deref());
    let canned = match &fault {
        Some((Effect::Reply(canned), _)) => Some(canned.reply()),
        Some((Effect::HangBefore, latch)) => {
            latch.pass().await;
            None
        }
        _ => None,
    };

    let faulted = fault.is_some();
    let reply = blocking(move || {
        let reply = canned.unwrap_or_else(|| match smart_http::split(&request.path) {
            _ if is_github && (is_api || request.path == github::GRAPHQL_PATH) => {
                world.change(|world| github::answer(world, &request, Origin::Http))
            }
            _ if is_api => world.change(|world| rest::answer(world, &request)),
            _ if request.path == "/api/graphql" => world.change(|world| rest::graphql::answer(world, &request)),
            Some((project, service)) => smart_http::answer(&world, &request, project, service),
            None => not_found(),
        });
        let Request { method, path, query, .. } = request;
        let (status, bytes) = (reply.status, reply.body.len());
        let time = world.change(|world| {
            let time = world.now();
            world.requests.push(RequestRecord { time, user, method, path, query, status, bytes, faulted });
            time
        });
        reply.header("date", time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string())
    })
    .await;

    let Some((effect, latch)) = fault else { return reply.into_http() };
    match effect {
        Effect::HangBefore => {}
        Effect::HangAfter => latch.pass().await,
        _ => latch.arrive(),
    }
    match effect {
        Effect::DropReply => no_reply(),
        Effect::CutReply => cut_short(reply),
        Effect::ReplaceReply(canned) => canned.reply().into_http(),
        _ => reply.into_http(),
    }
}
