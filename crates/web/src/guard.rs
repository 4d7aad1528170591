//! Who gets an answer, and what a browser may do with it.
//!
//! Tokens come only in the `Authorization` header. A cookie would also go to every other port on loopback, where a
//! task may be listening.

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use pinard_types::ActionError;
use subtle::ConstantTimeEq;

use crate::Tokens;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// `routes`, for the bearers of `token` alone.
pub fn locked<S: Clone + Send + Sync + 'static>(routes: Router<S>, token: String, refusal: &'static str) -> Router<S> {
    routes.route_layer(middleware::from_fn_with_state((token, refusal), authorise))
}

async fn authorise(State((token, refusal)): State<(String, &'static str)>, request: Request, next: Next) -> Response {
    if bears(request.headers(), &token) { next.run(request).await } else { refuse(StatusCode::UNAUTHORIZED, refusal) }
}

/// Whether the request has that bearer token.
pub fn bears(headers: &HeaderMap, token: &str) -> bool {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    given.is_some_and(|given| given.ct_eq(token.as_bytes()).into())
}

pub fn refuse(code: StatusCode, why: &str) -> Response {
    (code, Json(ActionError::Refused(why.into()))).into_response()
}

/// Lets the dashboard's token do all, and the one that only reads get the views. The page is told which it has.
pub async fn dashboard(State(tokens): State<Tokens>, request: Request, next: Next) -> Response {
    if bears(request.headers(), &tokens.dashboard) {
        next.run(request).await
    } else if !bears(request.headers(), &tokens.read_only) {
        refuse(
            StatusCode::UNAUTHORIZED,
            "the dashboard's token is missing or wrong; `aoc dashboard` prints a link with it",
        )
    } else if request.method() == Method::GET {
        ([("pinard-access", "read-only")], next.run(request).await).into_response()
    } else {
        refuse(StatusCode::FORBIDDEN, "this link can only look; whoever runs Pinard has one that can act")
    }
}

/// Refuses the pages of other sites, also one whose name has been pointed at loopback.
pub async fn local_only(request: Request, next: Next) -> Response {
    if is_loopback(host(&request)) {
        own_origin(State(None), request, next).await
    } else {
        let why = "only 127.0.0.1 and localhost are served here; use an SSH tunnel, or set dashboard.listen";
        with_headers(refuse(StatusCode::FORBIDDEN, why))
    }
}

/// Refuses the pages of other sites. A proxy in front may end TLS, and may send a host of its own.
pub async fn own_origin(State(public_url): State<Option<String>>, request: Request, next: Next) -> Response {
    let own = ["http", "https"].map(|scheme| format!("{scheme}://{}", host(&request)));
    let is_foreign = |origin: &HeaderValue| !own.iter().chain(&public_url).any(|it| origin == it);
    with_headers(if request.headers().get(header::ORIGIN).is_some_and(is_foreign) {
        refuse(
            StatusCode::FORBIDDEN,
            "requests from the pages of other origins are refused; behind a proxy, set dashboard.public_url",
        )
    } else {
        next.run(request).await
    })
}

fn host(request: &Request) -> &str {
    request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Any port will do, since a tunnel's end has its own.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}
