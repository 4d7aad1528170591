//! ACP agents, which run in the sandbox whole.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use async_trait::async_trait;
use pinard_agent::{AcpAgent, AgentHost, AgentTask, Exit, Launch, McpCommand};
use pinard_sandbox::{Command, Ending};
use pinard_types::{Broker, TaskError, TaskOutcome};
use serde_json::Value;
use tokio::{
    io::DuplexStream,
    net::{TcpListener, UnixStream},
    sync::{
        Mutex,
        mpsc::{self, UnboundedReceiver, UnboundedSender},
    },
};
use tokio_util::sync::CancellationToken;

use crate::{
    egress::RELAY,
    listener::{self, Listener},
    own_commands::{Attached, CommandResult},
    secrets::Mask,
    shell::with_lines,
    task_environment::{TaskEnvironment, io_error},
};

const STDERR_LIMIT: usize = 16 << 10;

/// From inside, since a task may have left a symlink there. In one move, since another task may be reading it.
const INSTALL: &str = r#"umask 077; file=$HOME/$1; mkdir -p "${file%/*}" && staged=$(mktemp "$file.XXXXXX") &&
cat >"$staged" && mv -f "$staged" "$file""#;

/// Where an agent finds the relay, and the listener there.
pub(super) struct RelayPort {
    pub address: SocketAddr,
    sender: UnboundedSender<TcpListener>,
    listener: Mutex<UnboundedReceiver<TcpListener>>,
}

impl RelayPort {
    /// In a network of its own, the listener comes when the agent starts.
    pub async fn open(environment: &TaskEnvironment) -> io::Result<Self> {
        let ((sender, listener), mut address) = (mpsc::unbounded_channel(), RELAY);
        if environment.egress.is_none() {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            address = listener.local_addr()?;
            let _ = sender.send(listener);
        }
        Ok(Self { address, sender, listener: Mutex::new(listener) })
    }
}

pub(super) async fn run(
    environment: &TaskEnvironment,
    (launch, relay): (&Launch, &RelayPort),
    mask: &Mask,
    task: AgentTask<'_>,
    broker: &dyn Broker,
) -> Result<TaskOutcome, TaskError> {
    let sockets = environment.sockets.as_ref().ok_or_else(|| {
        TaskError::blocked(
            "this worker has no aoc program for an ACP agent to reach its tools by; use `agent: builtin`",
        )
    })?;
    for (name, content) in &launch.files {
        let command = Command { stdin: Some(content.clone().into()), ..environment.script(INSTALL, &[name]) };
        environment.require(&format!("write {name} into the private home"), command).await?;
    }
    let host = Sandboxed {
        environment,
        launch,
        relay,
        mask,
        listener: sockets.open("mcp").map_err(io_error(sockets.path()))?,
    };
    let mcp = McpCommand {
        program: sockets.programs().join("aoc"),
        args: vec!["mcp".into()],
        env: vec![(listener::SOCKETS_VARIABLE.into(), sockets.path().display().to_string())],
    };
    Ok(AcpAgent { launch, host: &host, broker, dir: &environment.dir, mcp: &mcp }.run(task, &environment.cancel).await)
}

struct Sandboxed<'a> {
    environment: &'a TaskEnvironment,
    launch: &'a Launch,
    relay: &'a RelayPort,
    mask: &'a Mask,
    listener: Listener,
}

#[async_trait]
impl AgentHost for Sandboxed<'_> {
    async fn run_agent(&self, line: DuplexStream, end: CancellationToken) -> Result<Exit, TaskError> {
        let mut environment = self.environment.clone();
        environment.confinement.read_only.extend_from_slice(&self.launch.shown);
        let argv: Vec<_> = self.launch.argv.iter().map(String::as_str).collect();
        let mut command = Command { cancel: end, output_limit: STDERR_LIMIT, ..self.environment.command(&argv) };
        command.env.extend(self.launch.env.clone());
        let CommandResult { output, refusals, exceeded } =
            environment.run_own(command, Some(Attached { line, relay: self.relay.sender.clone() })).await?;
        exceeded.map_or(Ok(()), Err)?;
        let code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        Ok(Exit { code, stderr: with_lines(output.stderr.text(), &refusals) })
    }

    async fn accept(&self) -> io::Result<UnixStream> {
        self.listener.accept().await
    }

    async fn relay_listener(&self) -> Option<TcpListener> {
        self.relay.listener.lock().await.recv().await
    }

    fn mask(&self, request: &mut Value) {
        self.mask.value(request);
    }
}
