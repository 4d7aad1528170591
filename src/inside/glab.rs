//! `glab` in a task: runs the real one against a loopback port of its own, behind which is the broker.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use pinard_types::{BrokerRequest, Whereabouts};
use pinard_worker::listener;
use tokio::{net::TcpListener, process::Command};

use super::{client, request};
use crate::failure::{Failure, Outcome};

struct Relay {
    sockets: PathBuf,
    /// The port may be in the machine's own network, where anybody can connect.
    secret: String,
}

pub(super) async fn run(sockets: &Path, args: &[OsString]) -> Outcome {
    let program = client::installed("glab")?;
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

/// glab would go straight to a host that is named, and refuses one with a port.
fn without_hostname(args: &[OsString], host: &str) -> Outcome<Vec<OsString>> {
    let (mut kept, mut args) = (Vec::new(), args.iter());
    while let Some(arg) = args.next() {
        let named = match arg.to_str() {
            Some("--hostname") => args.next().and_then(|name| name.to_str()),
            other => other.and_then(|arg| arg.strip_prefix("--hostname=")),
        };
        match named {
            None => kept.push(arg.clone()),
            Some(name) if client::host_name(name) == client::host_name(host) => {}
            Some(name) => return Err(Failure::failed(format!("this run can reach only {host}, and not {name}"))),
        }
    }
    Ok(kept)
}

async fn relay(State(relay): State<Arc<Relay>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let token = headers.get("private-token").or(headers.get("authorization")).map_or(&[][..], |it| it.as_bytes());
    if !listener::is_secret(token.strip_prefix(b"Bearer ").unwrap_or(token), &relay.secret) {
        return client::response(client::refusal(401, "401 Unauthorized"));
    }
    client::response(client::ask(&relay.sockets, client::api_request(&method, &uri, &body, "/api/v4/")).await)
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
