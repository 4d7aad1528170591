//! `glab` in a task: runs the real one against a loopback port of its own, behind which is the broker.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use pinard_types::{ApiReply, ApiRequest, BrokerRequest, Whereabouts};
use pinard_worker::listener;
use serde_json::{Map, Value, json};
use tokio::{net::TcpListener, process::Command};

use super::request;
use crate::failure::{Failure, Outcome};

struct Relay {
    sockets: PathBuf,
    /// The port may be in the machine's own network, where anybody can connect.
    secret: String,
}

pub(super) async fn run(sockets: &Path, args: &[OsString]) -> Outcome {
    let program = real_glab()?;
    let Whereabouts { host, repo } = request(sockets, BrokerRequest::Locate).await?;
    let args = without_hostname(args, &host)?;
    let secret = listener::secret(sockets).map_err(Failure::at(sockets))?;
    let listener = TcpListener::bind("127.0.0.1:0").await.map_err(Failure::failed)?;
    let address = listener.local_addr().map_err(Failure::failed)?.to_string();
    let settings = tempfile::tempdir().map_err(Failure::failed)?;

    let mut glab = Command::new(&program);
    glab.args(args).env("GLAB_CONFIG_DIR", settings.path()).envs([
        ("GITLAB_HOST", address.as_str()),
        ("GITLAB_REPO", &repo),
        ("GITLAB_TOKEN", &secret),
        ("API_PROTOCOL", "http"),
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
        ("GLAB_NO_PROMPT", "true"),
    ]);
    let routes = Router::new().fallback(relay).with_state(Arc::new(Relay { sockets: sockets.to_owned(), secret }));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let status = glab.status().await.map_err(Failure::at(&program))?;
    drop(settings);
    // glab has said what there is to say.
    std::process::exit(status.code().unwrap_or(1))
}

fn real_glab() -> Outcome<PathBuf> {
    let (own, path) = (super::program()?, env::var_os("PATH").unwrap_or_default());
    let is_real = |file: &PathBuf| file.canonicalize().is_ok_and(|file| file != own && file.is_file());
    env::split_paths(&path).map(|folder| folder.join("glab")).find(is_real).ok_or_else(|| {
        Failure::failed(
            "glab is not installed where the sandbox can see it. Use Pinard's actions instead, or have the operator \
             install it and name its folder in sandbox.read_only",
        )
    })
}

/// glab would go straight to a host that is named, and refuses one with a port.
fn without_hostname(args: &[OsString], host: &str) -> Outcome<Vec<OsString>> {
    let bare = |host: &str| host.rsplit("://").next().unwrap_or(host).split([':', '/']).next().map(str::to_lowercase);
    let (mut kept, mut args) = (Vec::new(), args.iter());
    while let Some(arg) = args.next() {
        let named = match arg.to_str() {
            Some("--hostname") => args.next().and_then(|name| name.to_str()),
            other => other.and_then(|arg| arg.strip_prefix("--hostname=")),
        };
        match named {
            None => kept.push(arg.clone()),
            Some(name) if bare(name) == bare(host) => {}
            Some(name) => return Err(Failure::failed(format!("this run can reach only {host}, and not {name}"))),
        }
    }
    Ok(kept)
}

async fn relay(State(relay): State<Arc<Relay>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let token = headers.get("private-token").or(headers.get("authorization")).map_or(&[][..], |it| it.as_bytes());
    let refusal = |status, message: String| ApiReply { status, body: json!({"message": message}) };
    let reply = if listener::is_secret(token.strip_prefix(b"Bearer ").unwrap_or(token), &relay.secret) {
        let asked = request(&relay.sockets, BrokerRequest::Api(api_request(&method, &uri, &body))).await;
        asked.unwrap_or_else(|error| refusal(403, error.to_string()))
    } else {
        refusal(401, "401 Unauthorized".into())
    };
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
    match reply.body {
        Value::String(text) => (status, text).into_response(),
        body => (status, Json(body)).into_response(),
    }
}

fn api_request(method: &Method, uri: &Uri, body: &[u8]) -> ApiRequest {
    let form = |bytes: &[u8]| -> Map<String, Value> {
        let pairs = url::form_urlencoded::parse(bytes);
        pairs.map(|(name, value)| (name.trim_end_matches("[]").to_owned(), value.into())).collect()
    };
    let mut params = form(uri.query().unwrap_or_default().as_bytes());
    params.extend(serde_json::from_slice::<Map<_, _>>(body).unwrap_or_else(|_| form(body)));
    let path = uri.path().strip_prefix("/api/v4/").unwrap_or(uri.path());
    ApiRequest { method: method.to_string(), path: path.to_owned(), params }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runs_own_host_may_be_named() {
        let strip = |line: &str| {
            let args: Vec<_> = line.split(' ').map(OsString::from).collect();
            without_hostname(&args, "gitlab.example.com:8443/git").ok().map(|kept| kept.len())
        };
        assert_eq!(strip("api user --hostname gitlab.example.com:8443/git"), Some(2));
        assert_eq!(strip("api --hostname=GitLab.example.com user"), Some(2));
        assert_eq!(strip("api user --hostname gitlab.example.org"), None);
    }
}
