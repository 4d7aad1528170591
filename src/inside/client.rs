//! What it takes to put the broker behind a forge's own client.

use std::{
    env,
    path::{Path, PathBuf},
};

use axum::{
    Json,
    http::{Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use pinard_types::{ApiReply, ApiRequest, BrokerRequest};
use serde_json::{Map, Value, json};

use super::request;
use crate::failure::{Failure, Outcome};

/// The real program of that name, which comes after `aoc`'s link on the PATH.
pub(super) fn installed(name: &str) -> Outcome<PathBuf> {
    let (own, path) = (super::program()?, env::var_os("PATH").unwrap_or_default());
    let is_real = |file: &PathBuf| file.canonicalize().is_ok_and(|file| file != own && file.is_file());
    env::split_paths(&path).map(|folder| folder.join(name)).find(is_real).ok_or_else(|| {
        Failure::failed(format!(
            "{name} is not installed where the sandbox can see it. Use Pinard's actions or `aoc api` instead, or have \
             the operator install it and name its folder in sandbox.read_only"
        ))
    })
}

/// An address without its scheme, its port and its path.
pub(super) fn host_name(address: &str) -> String {
    address.rsplit("://").next().and_then(|rest| rest.split([':', '/']).next()).unwrap_or(address).to_lowercase()
}

/// `root` is the path of the API.
pub(super) fn api_request(method: &Method, uri: &Uri, body: &[u8], root: &str) -> ApiRequest {
    let form = |bytes: &[u8]| -> Map<String, Value> {
        let pairs = url::form_urlencoded::parse(bytes);
        pairs.map(|(name, value)| (name.trim_end_matches("[]").to_owned(), value.into())).collect()
    };
    let mut params = form(uri.query().unwrap_or_default().as_bytes());
    params.extend(serde_json::from_slice::<Map<_, _>>(body).unwrap_or_else(|_| form(body)));
    let path = uri.path().strip_prefix(root).unwrap_or(uri.path());
    ApiRequest { method: method.to_string(), path: path.to_owned(), params }
}

pub(super) async fn ask(sockets: &Path, asked: ApiRequest) -> ApiReply {
    request(sockets, BrokerRequest::Api(asked)).await.unwrap_or_else(|error| refusal(403, error))
}

pub(super) fn refusal(status: u16, why: impl ToString) -> ApiReply {
    ApiReply { status, body: json!({"message": why.to_string()}) }
}

pub(super) fn response(reply: ApiReply) -> Response {
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
    match reply.body {
        Value::String(text) => (status, text).into_response(),
        body => (status, Json(body)).into_response(),
    }
}
