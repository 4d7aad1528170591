//! Passes an agent's requests on to its model. It adds the key, takes secrets out, and counts the tokens.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::{FutureExt, SinkExt, StreamExt, channel::mpsc};
use parking_lot::Mutex;
use pinard_types::{Attempt, TranscriptEntry, Usage};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::sync::{OnceCell, mpsc::UnboundedSender, oneshot};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{
    AcpAgent,
    event::Event,
    routes::{self, Route},
};
use crate::provider::relayed::{self, Generation};

/// A budget can be overshot by this many calls.
const MOST_AT_ONCE: usize = 4;
const LARGEST_REQUEST: usize = 64 << 20;
const LARGEST_REPLY: usize = 128 << 20;
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
/// They are about one connection or one encoding of the body.
const OWN_HEADERS: &str = "host connection keep-alive te upgrade expect proxy-authorization proxy-connection \
                           transfer-encoding content-length accept-encoding set-cookie";

type Asked = (Parts, Body, oneshot::Sender<Response>);
type Refusal = (StatusCode, String);

/// What has gone through the relay.
#[derive(Default)]
pub(super) struct Meter {
    is_used: AtomicBool,
    usage: Mutex<Usage>,
}

impl Meter {
    /// If so, the agent's own reports would count the same calls again.
    pub fn is_used(&self) -> bool {
        self.is_used.load(Ordering::SeqCst)
    }

    pub fn usage(&self) -> Usage {
        *self.usage.lock()
    }
}

pub(super) struct Relay<'a> {
    agent: &'a AcpAgent<'a>,
    at: &'a Attempt,
    meter: &'a Meter,
    events: UnboundedSender<Event>,
    /// For each route.
    services: Vec<OnceCell<(Url, reqwest::Client)>>,
    /// Held while a call is put on record, so that the next is judged with it.
    accounts: tokio::sync::Mutex<()>,
}

impl<'a> Relay<'a> {
    pub fn new(agent: &'a AcpAgent<'a>, at: &'a Attempt, meter: &'a Meter, events: UnboundedSender<Event>) -> Self {
        let services = agent.launch.routes.iter().map(|_| OnceCell::new()).collect();
        Self { agent, at, meter, events, services, accounts: Default::default() }
    }

    /// Serves until `end`, and then puts the calls that were under way on record.
    pub async fn serve(&self, end: &CancellationToken) {
        let Some(listener) = end.run_until_cancelled(self.agent.host.relay_listener()).await.flatten() else { return };
        let (sender, requests) = mpsc::channel(0);
        let router = Router::new().fallback(hand_over).with_state(sender);
        let accepting = axum::serve(listener, router).with_graceful_shutdown(end.clone().cancelled_owned());
        let answering = requests.take_until(end.cancelled());
        let answering = answering.for_each_concurrent(MOST_AT_ONCE, |asked| self.reply(asked, end)).boxed();
        tokio::join!(end.run_until_cancelled(accepting.into_future()), answering);
    }

    async fn reply(&self, (head, body, reply): Asked, end: &CancellationToken) {
        let mut reply = Some(reply);
        if let (Err((status, message)), Some(reply)) = (self.answer(head, body, &mut reply, end).await, reply) {
            let error = json!({"type": "error", "error": {"type": "pinard_relay", "message": message}});
            let _ = reply.send((status, Json(error)).into_response());
        }
    }

    async fn answer(
        &self,
        head: Parts,
        body: Body,
        reply: &mut Option<oneshot::Sender<Response>>,
        end: &CancellationToken,
    ) -> Result<(), Refusal> {
        let over = || (StatusCode::UNAUTHORIZED, "the task is over".to_owned());
        let sent = end.run_until_cancelled(self.send(head, body)).await.ok_or_else(over)?;
        let Sent { route, path, request, mut response } = sent?;
        let (status, headers) = (response.status(), without_own(response.headers()));
        if !status.is_success() {
            // A provider may quote the key that it refuses.
            let said = end.run_until_cancelled(response.text()).await.ok_or_else(over)?.unwrap_or_default();
            let said = route.keys.iter().fold(said, |said, (token, key)| said.replace(key, token));
            if let Some(reply) = reply.take() {
                let _ = reply.send((status, headers, said).into_response());
            }
            return Ok(());
        }
        let (content_type, (mut chunks, stream)) =
            (headers.get(header::CONTENT_TYPE).cloned(), mpsc::channel::<io::Result<Bytes>>(16));
        if let Some(reply) = reply.take() {
            let _ = reply.send((status, headers, Body::from_stream(stream)).into_response());
        }
        let mut whole = vec![];
        let pass_on = async {
            while let Some(chunk) =
                response.chunk().await.map_err(|error| io::Error::other(relayed::unanswered(error, true))).transpose()
            {
                whole.extend(chunk.iter().flatten());
                let is_last = chunk.is_err() || whole.len() > LARGEST_REPLY;
                if chunks.send(chunk).await.is_err() || is_last {
                    break;
                }
            }
        };
        end.run_until_cancelled(pass_on).await;
        drop(response);
        if let Some(generation) = Generation::at(&path) {
            let _accounts = self.accounts.lock().await;
            let call = generation.cost(&path, &request, content_type, whole).await;
            *self.meter.usage.lock() += call.usage;
            self.agent.broker.record(self.at, TranscriptEntry::Spent(call)).await;
        }
        Ok(())
    }

    async fn send(&self, head: Parts, body: Body) -> Result<Sent<'a>, Refusal> {
        let refused = |why: &str| (StatusCode::BAD_REQUEST, format!("Pinard's relay {why}"));
        let unknown = || (StatusCode::UNAUTHORIZED, "Pinard's relay does not know that API key".to_owned());
        let (id, path) = head.uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
        let (path, routes) = (format!("/{path}"), &self.agent.launch.routes);
        let (route, service) =
            routes.iter().zip(&self.services).find(|(route, _)| is_same(&route.id, id)).ok_or_else(unknown)?;
        let (headers, query) = with_keys(route, &head).ok_or_else(unknown)?;
        let generates = head.method == "POST" && Generation::at(&path).is_some();
        if !routes::is_plain(&path) || !(generates || routes::is_a_lookup(head.method.as_str(), &path)) {
            return Err((StatusCode::NOT_FOUND, "Pinard's relay passes on only requests to a model".into()));
        }
        let body = axum::body::to_bytes(body, LARGEST_REQUEST).await.map_err(|_| refused("takes at most 64 MiB"))?;
        let mut request = match head.method.as_str() {
            "GET" => Value::Null,
            _ => serde_json::from_slice(&body).map_err(|_| refused("takes only JSON that is not compressed"))?,
        };
        if request["background"] == true {
            return Err(refused("cannot count a request that runs in the background"));
        } else if !self.agent.launch.has_open_network && routes::reaches_the_web(&request) {
            return Err(refused("lets no provider fetch from the web, since this task's network is restricted"));
        }
        self.agent.host.mask(&mut request);
        if generates {
            self.meter.is_used.store(true, Ordering::SeqCst);
            let _accounts = self.accounts.lock().await;
            if let Err(error) = self.agent.broker.may_spend(self.at).await {
                let _ = self.events.send(Event::Halted(error));
                return Err(refused("has ended this task, which may spend no more"));
            }
        }
        let service = service
            .get_or_try_init(|| {
                relayed::service(&route.provider, route.address.as_deref(), &self.agent.launch.certificates)
            })
            .await;
        let (address, client) = service.map_err(|why| refused(&format!("is unable to connect: {why}")))?;
        let (mut url, query) =
            (address.clone(), address.query().into_iter().chain(query.as_deref()).collect::<Vec<_>>());
        url.set_path(&format!("{}{path}", address.path().trim_end_matches('/')));
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        let upstream = client.request(head.method, url).headers(headers);
        let upstream = if request.is_null() { upstream } else { upstream.body(request.to_string()) };
        let is_known = route.address.is_none() || self.meter.usage() != Usage::default();
        let response =
            upstream.send().await.map_err(|error| (StatusCode::BAD_GATEWAY, relayed::unanswered(error, is_known)))?;
        Ok(Sent { route, path, request, response })
    }
}

struct Sent<'a> {
    route: &'a Route,
    path: String,
    request: Value,
    response: reqwest::Response,
}

/// A connection is served by a task of its own, which can borrow nothing.
async fn hand_over(State(mut relay): State<mpsc::Sender<Asked>>, request: axum::extract::Request) -> Response {
    let ((head, body), (reply, response)) = (request.into_parts(), oneshot::channel());
    let _ = relay.send((head, body, reply)).await;
    response.await.unwrap_or_else(|_| (StatusCode::UNAUTHORIZED, "the task is over").into_response())
}

fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

/// The request's headers and query, with each token's key in its place. None if the route has keys and it has no token.
fn with_keys(route: &Route, head: &Parts) -> Option<(HeaderMap, Option<String>)> {
    let (mut headers, mut is_known) = (without_own(&head.headers), route.keys.is_empty());
    let mut exchange = |text: &str, prefix: &str| {
        let (prefix, token) = text.strip_prefix(prefix).map_or(("", text), |token| (prefix, token));
        let (_, key) = route.keys.iter().find(|(own, _)| is_same(own, token))?;
        is_known = true;
        Some(format!("{prefix}{key}"))
    };
    for name in KEY_HEADERS {
        let key = headers.get(name).and_then(|value| exchange(value.to_str().ok()?, "Bearer "));
        if let Some(key) = key.and_then(|key| HeaderValue::try_from(key).ok()) {
            headers.insert(name, key);
        }
    }
    let pair = |pair: &str| pair.starts_with("key=").then(|| exchange(pair, "key=")).flatten().unwrap_or(pair.into());
    let query = head.uri.query().map(|query| query.split('&').map(pair).collect::<Vec<_>>().join("&"));
    is_known.then_some((headers, query))
}

fn without_own(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    OWN_HEADERS.split(' ').for_each(|name| _ = headers.remove(name));
    headers
}
