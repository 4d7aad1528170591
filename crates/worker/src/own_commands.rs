//! Runs a task's own commands. Unlike the worker's scripts, they get the proxy and a `/tmp` on the disk.

use std::{
    fs,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use futures::{StreamExt, stream::FuturesUnordered};
use pinard_proxy::Proxy;
use pinard_sandbox::{Command, Confinement, DiskQuota, Ending, Kind, Output, Resource, ports::Ports};
use pinard_types::TaskError;
use rustix::process::{Rlimit, getrlimit, setrlimit};
use tokio::{
    io::DuplexStream,
    net::TcpListener,
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
};

use crate::{
    cache,
    egress::{Egress, PROXY, RELAY},
    removal,
    task_environment::{TaskEnvironment, io_error, task_error},
};

const FREE_THE_DISK: &str = include_str!("own_commands.sh");
const MOST_DESCRIPTORS: u64 = 65_536;

/// What a command did.
pub(crate) struct CommandResult {
    pub output: Output,
    /// A line for each host that it was refused.
    pub refusals: String,
    /// The task's failure, if the command was stopped at a limit.
    pub exceeded: Option<TaskError>,
}

/// What an ACP agent has besides.
pub(crate) struct Attached {
    /// Its standard input and output.
    pub line: DuplexStream,
    /// Gets the listener at [`RELAY`], if the command has a network of its own.
    pub relay: UnboundedSender<TcpListener>,
}

impl TaskEnvironment {
    /// Runs one. Its ending may be `Cancelled`.
    pub async fn run_own(&self, mut command: Command, attached: Option<Attached>) -> Result<CommandResult, TaskError> {
        let (began, quota) = (SystemTime::now(), self.quota.clone().unwrap_or_else(|| self.new_quota()));
        let mut confinement = Confinement { limits: Some(self.limits(quota.clone())), ..self.confinement.clone() };
        if confinement.kind == Kind::Bubblewrap {
            let folder = fs::create_dir_all(&self.scratch).and_then(|()| tempfile::tempdir_in(&self.scratch));
            confinement.tmp = Some(folder.map_err(io_error(&self.scratch))?.keep());
        }
        let (line, relay) = attached.map(|it| (it.line, it.relay)).unzip();
        let (sender, listeners) = mpsc::unbounded_channel();
        let proxy = self.egress.as_ref().zip(self.program.as_ref()).map(|(egress, program)| {
            let addresses =
                [PROXY].into_iter().chain(relay.as_ref().map(|_| RELAY)).chain(egress.forwarded().into_keys());
            command.ports = Some(Ports { program: program.clone(), addresses: addresses.collect(), listeners: sender });
            confinement.read_only.push(program.clone());
            egress.lead(&mut command.env);
            (egress, Proxy::new(egress.rules.clone(), egress.upstream.clone()))
        });
        let running = async {
            match line {
                Some(line) => confinement.converse(command, line).await,
                None => confinement.run(command).await,
            }
        };
        let output = tokio::select! {
            output = Box::pin(running) => output,
            never = serve(proxy.as_ref(), listeners, relay) => match never {},
        };
        if let Some(folder) = &confinement.tmp {
            removal::remove(folder).await?;
        }
        let (output, mut refusals) = (output.map_err(task_error)?, String::new());
        if let Some((egress, proxy)) = proxy {
            refusals = proxy.traffic().explanation();
            egress.traffic.lock().extend(proxy.traffic().clone());
        }
        if output.ending == Ending::Exceeded(Resource::Disk) && self.is_disposable {
            Box::pin(self.free_the_disk(began)).await;
        }
        Ok(CommandResult { exceeded: self.exceeded(&output), output, refusals })
    }

    /// Or the disk would stay full, and the snapshot would double it. Small files go only if they are the trouble.
    async fn free_the_disk(&self, since: SystemTime) {
        let time = format!("@{:.3}", since.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() - 0.01);
        // Other runs are using the cache, and a package with a file missing would fail them all.
        let mut own = self.writable();
        own.retain(|folder| self.env.get(cache::VARIABLE).is_none_or(|cache| folder != cache));
        let others: Vec<_> = own
            .iter()
            .filter(|folder| **folder != self.dir && **folder != self.scratch)
            .map(|folder| folder.display().to_string())
            .collect();
        for size in ["+1024k", "+0"] {
            let args: Vec<_> = [&*time, size].into_iter().chain(others.iter().map(String::as_str)).collect();
            // The task has failed in any case.
            let _ = self.run(Command { cancel: Default::default(), ..self.script(FREE_THE_DISK, &args) }).await;
            let (folders, limit) = (own.clone(), self.resources.disk / 2);
            if !tokio::task::spawn_blocking(move || DiskQuota::written_since(&folders, since) > limit)
                .await
                .unwrap_or(true)
            {
                return;
            }
        }
    }
}

async fn serve(
    proxy: Option<&(&Egress, Arc<Proxy>)>,
    mut listeners: UnboundedReceiver<TcpListener>,
    relay: Option<UnboundedSender<TcpListener>>,
) -> std::convert::Infallible {
    let Some((egress, proxy)) = proxy else { return std::future::pending().await };
    allow_more_descriptors();
    let mut serving = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(listener) = listeners.recv() => match listener.local_addr() {
                Ok(RELAY) => _ = relay.as_ref().map(|relay| relay.send(listener)),
                Ok(address) => serving.push(proxy.clone().serve(listener, egress.forwarded().remove(&address))),
                Err(_) => {}
            },
            Some(never) = serving.next() => return never,
            else => return std::future::pending().await,
        }
    }
}

/// The usual 1,024 are too few for the connections of several tasks.
fn allow_more_descriptors() {
    let Rlimit { current, maximum } = getrlimit(rustix::process::Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(MOST_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(rustix::process::Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
