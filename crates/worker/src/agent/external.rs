//! ACP agents, which run in the sandbox whole.

use std::io;

use async_trait::async_trait;
use pinard_agent::{AcpAgent, Assignment, Exit, Launch, Relay, Stage};
use pinard_api::{Broker, TaskError, TaskOutcome};
use pinard_sandbox::{Command, Ending};
use tokio::{io::DuplexStream, net::UnixStream};
use tokio_util::sync::CancellationToken;

use crate::{
    door::{self, Door},
    site::{Site, io_error, task_error},
};

const STDERR_LIMIT: usize = 16 << 10;

/// From inside, since a task may have left a symlink there. In one move, since another task may be reading it.
const INSTALL: &str = r#"umask 077; file=$HOME/$1; mkdir -p "${file%/*}" && staged=$(mktemp "$file.XXXXXX") &&
cat >"$staged" && mv -f "$staged" "$file""#;

pub(super) async fn run(
    site: &Site,
    launch: &Launch,
    task: Assignment<'_>,
    broker: &dyn Broker,
) -> Result<TaskOutcome, TaskError> {
    let lobby = site.lobby.as_ref().ok_or_else(|| {
        TaskError::blocked(
            "this worker has no aoc program for an ACP agent to reach its tools by; use `agent: builtin`",
        )
    })?;
    for (name, content) in &launch.files {
        let command = Command { stdin: Some(content.clone().into()), ..site.script(INSTALL, &[name]) };
        site.require(&format!("write {name} into the private home"), command).await?;
    }
    let stage = Sandboxed { site, launch, door: lobby.open("mcp").map_err(io_error(lobby.path()))? };
    let relay = Relay {
        program: lobby.programs().join("aoc"),
        args: vec!["mcp".into()],
        env: vec![(door::LOBBY.into(), lobby.path().display().to_string())],
    };
    Ok(AcpAgent { launch, stage: &stage, broker, dir: &site.dir, relay: &relay }.run(task, &site.cancel).await)
}

struct Sandboxed<'a> {
    site: &'a Site,
    launch: &'a Launch,
    door: Door,
}

#[async_trait]
impl Stage for Sandboxed<'_> {
    async fn run_agent(&self, line: DuplexStream, end: CancellationToken) -> Result<Exit, TaskError> {
        let mut confinement = self.site.confinement.clone();
        confinement.read_only.extend_from_slice(&self.launch.shown);
        let argv: Vec<_> = self.launch.argv.iter().map(String::as_str).collect();
        let mut command = Command { cancel: end, output_limit: STDERR_LIMIT, ..self.site.command(&argv) };
        command.env.extend(self.launch.env.clone());
        let output = confinement.converse(command, line).await.map_err(task_error)?;
        let code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        Ok(Exit { code, stderr: output.stderr.text() })
    }

    async fn admit(&self) -> io::Result<UnixStream> {
        self.door.admit().await
    }
}
