//! What `aoc` does inside a task's sandbox, where the lobby is its only way out.

mod mcp;

use std::{
    env,
    path::{Path, PathBuf},
};

use pinard_worker::door::LOBBY;

use crate::failure::{Failure, Outcome};

/// This program's own file, for tasks to run.
pub fn program() -> Outcome<PathBuf> {
    let found = env::current_exe().and_then(|path| path.canonicalize());
    found.map_err(|error| Failure::failed(format!("cannot find the aoc program's own file: {error}")))
}

/// The lobby of the task that this process belongs to, if it belongs to one.
pub fn lobby() -> Option<PathBuf> {
    env::var_os(LOBBY).map(PathBuf::from)
}

/// Does the work of the helper that this process was started as. None if it is an ordinary command.
pub async fn helper(lobby: &Path) -> Option<Outcome> {
    let args: Vec<_> = env::args_os().collect();
    match &args[..] {
        [_, command] if command == "mcp" => Some(mcp::relay(lobby).await),
        _ => None,
    }
}
