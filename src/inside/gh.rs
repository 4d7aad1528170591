//! `gh` in a task: runs the real one against a Unix socket of its own, behind which is the broker.
//!
//! With `http_unix_socket` set, gh sends every request there as plain HTTP, whatever its address. So it needs no
//! certificate and no network, and can go by the forge's real name, which the worktree's `origin` has too.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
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
use parking_lot::Mutex;
use pinard_types::{ApiReply, ApiRequest, BrokerRequest, Whereabouts};
use serde_json::Value;
use tokio::{net::UnixListener, process::Command};

use super::{client, request};
use crate::{
    failure::{Failure, Outcome},
    output,
};

/// gh does nothing without a token, and nothing here looks at it.
const TOKEN: &str = "no-token-in-a-task";

struct Relay {
    sockets: PathBuf,
    host: String,
    /// The fields that the broker has left null. gh shows them as if GitHub had nothing there.
    withheld: Mutex<BTreeSet<String>>,
}

pub(super) async fn run(sockets: &Path, args: &[OsString]) -> Outcome {
    let program = client::installed("gh")?;
    let Whereabouts { host, repo } = request(sockets, BrokerRequest::Locate).await?;
    // A socket's path must be short, and whoever can reach this one acts for the run.
    let folder =
        tempfile::Builder::new().prefix("pinard-").permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp");
    let folder = folder.map_err(Failure::at(Path::new("/tmp")))?;
    let (socket, settings) = (folder.path().join("gh"), folder.path().join("config.yml"));
    let listener = UnixListener::bind(&socket).map_err(Failure::at(&socket))?;
    let text = format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display());
    fs::write(&settings, text).map_err(Failure::at(&settings))?;

    let relay =
        Arc::new(Relay { sockets: sockets.to_owned(), host: client::host_name(&host), withheld: Mutex::default() });
    let is_hosted = relay.host == "github.com" || relay.host.ends_with(".ghe.com");
    let mut gh = Command::new(&program);
    // With a token for it, gh would also try github.com.
    gh.args(args).env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN").env("GH_CONFIG_DIR", folder.path()).envs([
        ("GH_HOST", relay.host.as_str()),
        ("GH_REPO", &repo),
        (if is_hosted { "GH_TOKEN" } else { "GH_ENTERPRISE_TOKEN" }, TOKEN),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("GH_NO_EXTENSION_UPDATE_NOTIFIER", "1"),
        ("GH_TELEMETRY", "false"),
        ("GH_PROMPT_DISABLED", "1"),
    ]);
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(relay.clone())).into_future());
    let status = gh.status().await.map_err(Failure::at(&program))?;
    drop(folder);
    let withheld = Vec::from_iter(std::mem::take(&mut *relay.withheld.lock()));
    if !withheld.is_empty() {
        output::tell(format!(
            "Pinard withholds these from a task, so they look empty whatever GitHub has: {}",
            withheld.join(", ")
        ));
    }
    // gh has said what there is to say.
    std::process::exit(status.code().unwrap_or(1))
}

async fn answer(
    State(relay): State<Arc<Relay>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let reply = match for_the_broker(&relay.host, client::api_request(&method, &uri, &body, "/api/"), &headers) {
        Ok(asked) => client::ask(&relay.sockets, asked).await,
        Err(refusal) => refusal,
    };
    let withheld = reply.body["extensions"]["withheld"].as_array().into_iter().flatten();
    relay.withheld.lock().extend(withheld.filter_map(Value::as_str).map(str::to_owned));
    client::response(reply)
}

/// The broker sees no header. Another host may have a repository of the same name, and `Accept` can ask for a diff.
fn for_the_broker(own: &str, mut asked: ApiRequest, headers: &HeaderMap) -> Result<ApiRequest, ApiReply> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = client::host_name(header("host"));
    if host != own && host.strip_prefix("api.") != Some(own) {
        return Err(client::refusal(403, format!("Pinard: this run can reach only {own}, and not {host}")));
    }
    asked.path = asked.path.trim_start_matches("v3/").trim_start_matches('/').to_owned();
    asked.path.extend([".diff", ".patch"].into_iter().find(|form| header("accept").ends_with(form)));
    Ok(asked)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(own: &str, host: &'static str, path: &'static str, accept: &'static str) -> Option<String> {
        let mut headers = HeaderMap::new();
        headers.insert("host", host.parse().unwrap());
        headers.insert("accept", accept.parse().unwrap());
        let asked = client::api_request(&Method::GET, &Uri::from_static(path), b"", "/api/");
        for_the_broker(own, asked, &headers).ok().map(|asked| asked.path)
    }

    #[test]
    fn each_kind_of_github_has_the_same_routes_and_no_other_host_is_answered() {
        assert_eq!(path("github.com", "api.github.com", "/graphql", "*/*").unwrap(), "graphql");
        assert_eq!(path("git.example", "git.example:8443", "/api/graphql", "*/*").unwrap(), "graphql");
        let diff = path("git.example", "git.example", "/api/v3/repos/o/r/pulls/2", "application/vnd.github.v3.diff");
        assert_eq!(diff.unwrap(), "repos/o/r/pulls/2.diff");
        assert_eq!(path("git.example", "api.github.com", "/repos/o/r/issues/1", "*/*"), None);
    }
}
