//! A folder with its confinement: where one task's commands run.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use bytesize::ByteSize;
use pinard_sandbox::{Command, Confinement, DiskQuota, Ending, Limits, Output, Resource, SandboxError};
use pinard_types::{ResourceLimits, Task, TaskError};
use tokio_util::sync::CancellationToken;

use crate::{egress::Egress, listener::SocketFolder, settings::User};

/// Where in the home pip, npm, cargo and go install programs, and where home/python.sh puts its own.
const HOME_PROGRAMS: &[&str] = &[".local/bin", ".cargo/bin", "go/bin", ".local/share/pinard/python/bin"];

/// For the worker's own scripts, which a task can stall, say with a named pipe where a file should be.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone)]
pub(crate) struct TaskEnvironment {
    /// With its symlinks resolved.
    pub dir: PathBuf,
    pub confinement: Confinement,
    /// Variables for the task's own commands.
    pub env: BTreeMap<String, String>,
    pub cancel: CancellationToken,
    /// Its sockets to the outside, while the task works. There are none if the worker was given no program for them.
    pub sockets: Option<Arc<SocketFolder>>,
    /// `aoc`, without which there is no socket folder, no baseline and no proxy.
    pub program: Option<PathBuf>,
    /// None if its network is open or closed.
    pub egress: Option<Egress>,
    pub resources: ResourceLimits,
    /// What the task may still write, while it works.
    pub quota: Option<Arc<DiskQuota>>,
    /// Where each command's `/tmp` is made.
    pub scratch: PathBuf,
    /// Its folders are Pinard's, and not the user's own.
    pub is_disposable: bool,
}

impl TaskEnvironment {
    pub fn new(
        dir: PathBuf,
        scratch: PathBuf,
        confinement: Confinement,
        user: &User,
        task: &Task,
        cancel: CancellationToken,
    ) -> Self {
        let (sockets, program, egress, quota) = Default::default();
        let (env, resources, is_disposable) = (user.env(task), task.sandbox.limits, task.checkout.is_some());
        Self { dir, confinement, env, cancel, sockets, program, egress, resources, quota, scratch, is_disposable }
    }

    /// One of the task's commands.
    pub fn command(&self, argv: &[&str]) -> Command {
        Command {
            env: self.env.clone(),
            home_programs: HOME_PROGRAMS,
            cancel: self.cancel.clone(),
            ..Command::new(argv, &self.dir)
        }
    }

    /// One of the worker's scripts, which the task's variables and programs must not steer.
    pub fn script(&self, script: &str, args: &[&str]) -> Command {
        let argv = [&["/bin/sh", "-c", script, "sh"], args].concat();
        Command { env: BTreeMap::new(), home_programs: &[], timeout: Some(SCRIPT_TIMEOUT), ..self.command(&argv) }
    }

    /// Runs a script. Its ending is never `Cancelled` or `Exceeded`, which are errors here.
    ///
    /// It has the task's limits, since git runs whatever a task has named as a filter.
    pub async fn run(&self, command: Command) -> Result<Output, TaskError> {
        let confinement = Confinement { limits: Some(self.limits(self.new_quota())), ..self.confinement.clone() };
        match Box::pin(confinement.run(command)).await.map_err(task_error)? {
            Output { ending: Ending::Cancelled, .. } => Err(TaskError::cancelled()),
            output => self.exceeded(&output).map_or(Ok(output), Err),
        }
    }

    /// All that its commands can write to.
    pub fn writable(&self) -> Vec<PathBuf> {
        self.confinement.writable.iter().chain([&self.confinement.home, &self.scratch]).cloned().collect()
    }

    pub fn new_quota(&self) -> Arc<DiskQuota> {
        Arc::new(DiskQuota::new(self.writable(), self.resources.disk))
    }

    pub fn limits(&self, disk: Arc<DiskQuota>) -> Limits {
        Limits { memory: self.memory(), processes: self.processes(), disk }
    }

    fn memory(&self) -> u64 {
        self.resources.memory.or_else(|| Some(pinard_sandbox::machine_memory()? / 4 * 3)).unwrap_or(u64::MAX)
    }

    /// If a task could use up all that the service may have, the daemon could start nothing.
    fn processes(&self) -> u64 {
        pinard_sandbox::machine_processes().map_or(u64::MAX, |most| most / 4 * 3).min(self.resources.processes)
    }

    /// The task's failure, if that command was stopped at a limit.
    pub fn exceeded(&self, output: &Output) -> Option<TaskError> {
        let size = |bytes: u64| {
            if bytes.is_multiple_of(1_000_000) {
                ByteSize(bytes).display().si()
            } else {
                ByteSize(bytes).display().iec()
            }
        };
        let (did, key, remedy) = match output.ending {
            Ending::Exceeded(Resource::Memory) => {
                (format!("used more than {} of memory", size(self.memory())), "memory", "")
            }
            Ending::Exceeded(Resource::Processes) => {
                let is_capped = self.processes() < self.resources.processes;
                let remedy = if is_capped { " and the limit of Pinard's service or container" } else { "" };
                (format!("had more than {} processes and threads", self.processes()), "processes", remedy)
            }
            Ending::Exceeded(Resource::Disk) => (
                format!("wrote more than {}, or nearly filled the disk", size(self.resources.disk)),
                "disk",
                " or free some space",
            ),
            _ => return None,
        };
        Some(TaskError::failed(format!(
            "the task was stopped, since it {did}. If it needs that much, raise limits.{key}{remedy}"
        )))
    }

    /// Runs a command without which the task cannot be tried. `doing` completes "could not ...".
    pub async fn require(&self, doing: &str, command: Command) -> Result<Output, TaskError> {
        let output = self.run(command).await?;
        if output.success() { Ok(output) } else { Err(TaskError::blocked(failure(doing, &output))) }
    }
}

pub(crate) fn task_error(error: SandboxError) -> TaskError {
    match error {
        SandboxError::BadCommand(_) => TaskError::failed(error),
        SandboxError::Unavailable { .. } | SandboxError::Io { .. } => TaskError::blocked(error),
    }
}

/// Says how a command failed.
pub(crate) fn failure(doing: &str, output: &Output) -> String {
    let ending = match output.ending {
        Ending::Exited(code) => format!("exit code {code}"),
        _ => "it took too long".into(),
    };
    format!("could not {doing} ({ending}): {}", output.stderr.text().trim())
}

/// For the host's own file operations.
pub(crate) fn io_error(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> TaskError {
    move |error| {
        TaskError::blocked(format!("cannot use {}: {error}. Check its permissions and the free space", path.display()))
    }
}
