//! One call of the `git` program, free of the user's configuration.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::{GitError, damage};

const SETTINGS: [(&str, &str); 9] = [
    ("core.hooksPath", "/dev/null"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // A journal names a snapshot once it is pinned, so by then it must be on the disk.
    ("core.fsync", "objects,reference"),
    ("core.fsyncMethod", "batch"),
    // Runs share a mirror, and by default git hardly waits for a lock.
    ("core.packedRefsTimeout", "20000"),
    ("core.filesRefLockTimeout", "20000"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
];

/// These change nothing, so one that outlives a killed daemon does no harm.
const READS: [&str; 9] =
    ["cat-file", "diff", "for-each-ref", "grep", "hash-object", "ls-tree", "merge-base", "rev-list", "rev-parse"];

const MAX_STUMBLES: usize = 100;

/// A call that is being put together.
pub(crate) struct Git {
    command: Command,
    name: String,
    mirror: PathBuf,
    settings: usize,
    input: Vec<u8>,
}

/// A call that ran, well or not.
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    name: String,
    mirror: PathBuf,
}

impl Git {
    /// `args` starts with git's subcommand.
    pub fn new(mirror: &Path, args: &[&str]) -> Self {
        // Given a bare name and a new environment, the standard library forks, which is slow in a large process.
        let mut command = Command::new(which::which("git").unwrap_or("git".into()));
        command.args(args).env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_DIR", mirror).envs([
            ("LC_ALL", "C"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let name = args.first().copied().unwrap_or_default().to_owned();
        let git = Self { command, name, mirror: mirror.into(), settings: 0, input: vec![] };
        SETTINGS.iter().fold(git, |git, (key, value)| git.setting(key, value))
    }

    /// Sets a configuration key through the environment, which other users cannot read.
    pub fn setting(mut self, key: &str, value: &str) -> Self {
        let index = self.settings;
        self.settings += 1;
        self.command.env("GIT_CONFIG_COUNT", self.settings.to_string());
        self.env(&format!("GIT_CONFIG_KEY_{index}"), key).env(&format!("GIT_CONFIG_VALUE_{index}"), value)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Reads standard input from where `file` stands.
    pub fn input_file(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Writes standard output to `file`.
    pub fn output_file(mut self, file: std::fs::File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Git takes a ref that is deleted while it lists them for a broken one, and runs that share a mirror delete refs
    /// at any time. So a call that stumbles over a ref is repeated, until it names the same one twice.
    pub async fn run(mut self) -> Result<Ran, GitError> {
        let mut ran = self.run_once().await?;
        let mut stumbles = BTreeSet::new();
        while (self.name == "fetch" || READS.contains(&self.name.as_str()))
            && stumbles.len() < MAX_STUMBLES
            && damage::broken_ref(&ran.stderr).is_some_and(|name| stumbles.insert(name.to_owned()))
        {
            ran = self.run_once().await?;
        }
        if damage::hints_at_damage(&ran.stderr) {
            damage::suspect(&self.mirror);
        }
        Ok(ran)
    }

    async fn run_once(&mut self) -> Result<Ran, GitError> {
        let mut watchdog = (!READS.contains(&self.name.as_str())).then(watchdog).transpose()?;
        let group = watchdog.as_ref().and_then(pid);
        self.command.process_group(group.map_or(0, |group| group.as_raw_nonzero().get()));
        let mut child = self.command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => GitError::NoGit("the `git` program is not on the PATH".into()),
            _ => GitError::io("git")(error),
        })?;
        let mut running = Running(group.or(pid(&child)));
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its own message says why.
                let _ = stdin.write_all(&self.input).await;
            }
        };
        let (output, ()) = tokio::join!(child.wait_with_output(), feed);
        running.0 = None;
        if let Some(watchdog) = &mut watchdog {
            // Waiting closes its input, and so ends it.
            let _ = watchdog.wait().await;
        }
        let output = output.map_err(GitError::io("git"))?;
        let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let (name, mirror) = (self.name.clone(), self.mirror.clone());
        Ok(Ran { code: output.status.code(), stdout: output.stdout, stderr, name, mirror })
    }

    /// The output of a call that must succeed.
    pub async fn bytes(self) -> Result<Vec<u8>, GitError> {
        let ran = self.run().await?;
        if ran.code == Some(0) { Ok(ran.stdout) } else { Err(ran.failure()) }
    }

    /// Like [`Self::bytes`], as text without the last line break.
    pub async fn text(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end_matches('\n').to_owned())
    }

    /// The answer of a call that exits with 0 for yes and 1 for no.
    pub async fn holds(self) -> Result<bool, GitError> {
        let ran = self.run().await?;
        match ran.code {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(ran.failure()),
        }
    }
}

impl Ran {
    pub fn failure(self) -> GitError {
        GitError::Failed { command: self.name, mirror: self.mirror, said: self.stderr }
    }
}

/// Leads a process group, and ends it when this process dies. Else a fetch or a push would go on under the next daemon.
fn watchdog() -> Result<Child, GitError> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read -r _; kill -s TERM 0"]).env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map_err(GitError::io("/bin/sh"))
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// Ends git and its helpers when a call is dropped. On SIGTERM, unlike SIGKILL, git removes its lock files.
struct Running(Option<Pid>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}
