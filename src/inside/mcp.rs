//! `aoc mcp` in a task: joins an agent's standard streams to the task's MCP server.

use std::path::Path;

use pinard_worker::listener;
use tokio::io;

use crate::failure::{Failure, Outcome};

pub(super) async fn relay(sockets: &Path) -> Outcome {
    let (mut from_server, mut to_server) =
        listener::connect(sockets, "mcp").await.map_err(Failure::at(sockets))?.into_split();
    let (mut input, mut output) = (io::stdin(), io::stdout());
    let copied = tokio::select! {
        copied = io::copy(&mut input, &mut to_server) => copied,
        copied = io::copy(&mut from_server, &mut output) => copied,
    };
    copied.map(drop).map_err(Failure::failed)
}
