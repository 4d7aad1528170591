//! Agents that speak the Agent Client Protocol.
//!
//! A [`Launch`] says how to start one. An [`AcpAgent`] prompts it over its standard streams, and serves it the actions
//! and `submit_result` over MCP. All of the agent runs in the sandbox. Its requests to the model come out through a
//! relay, which has the key.

mod event;
mod fault;
mod launch;
mod prepare;
mod profile;
mod program;
mod relay;
mod routes;
mod session;
#[cfg(test)]
mod tests;
mod transcript_writer;
mod usage;
mod wire;

use std::{
    io,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use pinard_types::{Broker, TaskError, TaskOutcome, action::Tool};
use serde_json::Value;
use tokio::{
    io::DuplexStream,
    net::{TcpListener, UnixStream},
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

pub use self::launch::Launch;
use self::{
    event::Event,
    relay::{Meter, Relay},
    session::Session,
};
use crate::{AgentTask, serve_mcp, task::result::ResultSchema};

/// The place where an ACP agent runs.
#[async_trait]
pub trait AgentHost: Send + Sync {
    /// Runs the agent with `line` as its standard input and output, until it exits or `end` fires. When this returns,
    /// nothing that the agent started is left.
    async fn run_agent(&self, line: DuplexStream, end: CancellationToken) -> Result<Exit, TaskError>;

    /// The next connection that the [`McpCommand`] makes.
    async fn accept(&self) -> io::Result<UnixStream>;

    /// What listens at the address that the [`Launch`] was given for the relay.
    async fn relay_listener(&self) -> Option<TcpListener>;

    /// Takes the secrets out of a request to the model.
    fn mask(&self, request: &mut Value);
}

/// How an agent's process ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exit {
    /// None if it had to be ended.
    pub code: Option<i32>,
    pub stderr: String,
}

/// The command that an agent starts as its MCP server, and that joins it to ours.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpCommand {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// An ACP agent, with all that it may use.
pub struct AcpAgent<'a> {
    pub launch: &'a Launch,
    pub host: &'a dyn AgentHost,
    pub broker: &'a dyn Broker,
    /// The folder that it works in.
    pub dir: &'a Path,
    pub mcp: &'a McpCommand,
}

impl AcpAgent<'_> {
    /// Works until there is a valid result. The outcome has the usage, and no snapshot.
    pub async fn run(&self, task: AgentTask<'_>, cancel: &CancellationToken) -> TaskOutcome {
        let schema = match ResultSchema::new(&task.work.spec.output_schema) {
            Ok(schema) => schema,
            Err(why) => {
                return Err(TaskError::failed(format!("the outputSchema of {} is invalid: {why}", task.id))).into();
            }
        };
        let tools = [task.work.actions.clone(), vec![schema.tool()]].concat();
        let ((events, inbox), (commands, to_do)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let meter = Meter::default();
        let relay = Relay::new(self, task.at, &meter, events.clone());
        let mut session = Session::new(self, task, &meter, schema, &tools, inbox, commands);
        let (ours, theirs) = tokio::io::duplex(64 << 10);
        let end = CancellationToken::new();

        let setup = wire::SessionSetup { dir: self.dir, mcp: self.mcp, mode: self.launch.mode };
        let serving = async {
            tokio::join!(wire::speak(ours, setup, to_do, &events), self.serve_tools(&tools, &events));
            std::future::pending().await
        };
        let leading = async {
            let ending = tokio::select! { ending = session.lead(cancel) => ending, never = serving => never };
            end.cancel();
            ending
        };
        let (ending, exit, ()) =
            tokio::join!(leading, self.host.run_agent(theirs, end.clone()), Box::pin(relay.serve(&end)));
        session.conclude(ending, exit).await
    }

    /// An agent may connect more than once, as when it probes for the protocol's version.
    async fn serve_tools(&self, tools: &[Tool], events: &mpsc::UnboundedSender<Event>) {
        let mut clients = JoinSet::new();
        while let Ok(client) = self.host.accept().await {
            let events = events.clone();
            let handler = move |name, args| {
                let (reply, answer) = oneshot::channel();
                let _ = events.send(Event::Call { name, args, reply });
                async { answer.await.unwrap_or_else(|_| Err("the task has ended".into())) }
            };
            let (input, output) = client.into_split();
            clients.spawn(serve_mcp(tools.to_vec(), handler, input, output));
        }
        clients.join_all().await;
    }
}
