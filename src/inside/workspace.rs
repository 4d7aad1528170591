//! `aoc workspace REQUEST`: git work in the worktree that is the current folder, with JSON in and out.

use std::{env, ffi::OsStr, os::unix::ffi::OsStrExt};

use crate::failure::{Failure, Outcome};

/// None if this process was started for anything else.
pub fn serve() -> Option<Outcome> {
    match &env::args_os().collect::<Vec<_>>()[..] {
        [_, command, request] if command == pinard_workspace::COMMAND => Some(perform(request)),
        _ => None,
    }
}

fn perform(request: &OsStr) -> Outcome {
    let request = serde_json::from_slice(request.as_bytes())
        .map_err(|error| Failure::failed(format!("the daemon is of another version: {error}")))?;
    let dir = env::current_dir().map_err(Failure::failed)?;
    let report = pinard_workspace::perform(&dir, vec![], request).map_err(Failure::failed)?;
    serde_json::to_writer(std::io::stdout(), &report).map_err(Failure::failed)
}
