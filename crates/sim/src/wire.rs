//! Requests and replies as plain data.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub(crate) struct Request {
    pub method: String,
    /// Still percent-encoded, so that `%2F` stays within its segment.
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn in_process(method: &str, path: &str, token: &str, body: &Value) -> Self {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let bearer = format!("Bearer {token}");
        let headers = [("authorization", bearer.as_str()), ("content-type", "application/json")];
        Self {
            method: method.to_uppercase(),
            path: format!("/{}", path.trim_start_matches('/')),
            query: query.into(),
            headers: headers.into_iter().filter_map(|(name, value)| header(name, value)).collect(),
            body: if body.is_null() { Bytes::new() } else { body.to_string().into() },
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The token for GitLab's API.
    pub fn token(&self) -> Option<String> {
        self.header("private-token")
            .or_else(|| self.header("authorization")?.strip_prefix("Bearer "))
            .map(str::to_owned)
    }

    /// The token for GitHub's API, which also takes it as git does.
    pub fn github_token(&self) -> Option<String> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        let is_plain = ["bearer", "token"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
        if is_plain { Some(token.into()) } else { self.basic_password() }
    }

    /// Git's token. The name beside it can be anything but empty.
    pub fn basic_password(&self) -> Option<String> {
        let (scheme, encoded) = self.header("authorization")?.split_once(' ')?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (name, password) = pair.split_once(':')?;
        (scheme.eq_ignore_ascii_case("basic") && !name.is_empty()).then(|| password.into())
    }
}

fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    Some((name.parse().ok()?, value.parse().ok()?))
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..Self::empty(status) }.header("content-type", "application/json")
    }

    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.header("content-type", "text/plain")
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn into_http(self) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        response.headers_mut().extend(self.headers.iter().filter_map(|(name, value)| header(name, value)));
        response
    }
}
