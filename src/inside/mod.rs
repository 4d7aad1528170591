//! What `aoc` does inside a task's sandbox, where the socket folder is its only way out.

mod client;
mod gh;
mod git;
mod glab;
mod mcp;
pub mod ports;
mod sign;
pub mod workspace;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use pinard_types::{ActionError, BrokerRequest, action::Action};
use pinard_worker::{
    listener::SOCKETS_VARIABLE,
    request_handler::{self, Request},
};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::failure::{Failure, Outcome};

/// This program's own file, for tasks to run.
pub fn program() -> Outcome<PathBuf> {
    let found = env::current_exe().and_then(|path| path.canonicalize());
    found.map_err(|error| Failure::failed(format!("cannot find the aoc program's own file: {error}")))
}

/// The socket folder of the task that this process belongs to, if it belongs to one.
pub fn socket_folder() -> Option<PathBuf> {
    env::var_os(SOCKETS_VARIABLE).map(PathBuf::from).or_else(|| {
        // Some agents give their shell few of their own variables, but the PATH always.
        let (path, own) = (env::var_os("PATH")?, program().ok()?);
        let has_our_programs =
            |folder: &PathBuf| folder.join("git-remote-pinard").read_link().is_ok_and(|to| to == own);
        let programs = env::split_paths(&path).find(has_our_programs)?;
        programs.parent().map(Path::to_owned)
    })
}

/// Does the work of the helper that this process was started as. None if it is an ordinary command.
pub async fn helper(sockets: &Path) -> Option<Outcome> {
    let args: Vec<OsString> = env::args_os().collect();
    let (program, args) = args.split_first()?;
    match (Path::new(program).file_name()?.to_str()?, args) {
        ("git-remote-pinard", _) => Some(git::converse(sockets).await),
        ("gh", args) => Some(gh::run(sockets, args).await),
        ("glab", args) => Some(glab::run(sockets, args).await),
        (_, [command]) if command == "mcp" => Some(mcp::relay(sockets).await),
        (_, [command]) if command == "sign" => Some(sign::run(sockets).await),
        _ => None,
    }
}

/// Has the broker carry out an action for this task's run.
pub async fn act<T: DeserializeOwned>(sockets: &Path, action: Action) -> Outcome<T> {
    Ok(ask(sockets, Request::Action { name: action.name().into(), args: json!(action)["args"].take() }).await?)
}

/// Asks the broker on behalf of this task.
pub async fn request<T: DeserializeOwned>(sockets: &Path, request: BrokerRequest) -> Result<T, ActionError> {
    ask(sockets, Request::BrokerRequest(request)).await
}

async fn ask<T: DeserializeOwned>(sockets: &Path, request: Request) -> Result<T, ActionError> {
    serde_json::from_value(request_handler::ask(sockets, &request).await?)
        .map_err(|error| ActionError::Failed(format!("the daemon is of another version: {error}")))
}
