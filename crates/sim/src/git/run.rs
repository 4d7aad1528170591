//! Running git with nothing of the user's or the system's configuration.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use jiff::Timestamp;

use crate::error::{Failure, Outcome};

/// Given a bare name and a new environment, the standard library forks, which is slow in a large process.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or("git".into()));

/// Who makes a commit, and when.
pub(crate) struct Signature {
    pub name: String,
    pub email: String,
    pub time: Timestamp,
}

pub(crate) struct Git<'a> {
    command: Command,
    input: &'a [u8],
}

impl<'a> Git<'a> {
    pub fn new(dir: &Path, args: &[&str]) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.current_dir(dir).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("LC_ALL", "C")]);
        // The objects of a push are in the repository before any ref names them, so nothing may prune.
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsync=none"]).args(args);
        Self { command, input: &[] }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    pub fn signed(self, by: &Signature) -> Self {
        ["GIT_AUTHOR", "GIT_COMMITTER"].iter().fold(self, |git, role| {
            git.env(&format!("{role}_NAME"), &by.name)
                .env(&format!("{role}_EMAIL"), &by.email)
                .env(&format!("{role}_DATE"), format!("@{} +0000", by.time.as_second()))
        })
    }

    pub fn output(mut self) -> Outcome<Output> {
        let cannot_run = |cause| Failure::internal(format!("cannot run git: {cause}. Install git 2.34 or later"));
        let mut child = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let stdin = child.stdin.take().filter(|_| !self.input.is_empty());
        std::thread::scope(|scope| {
            // Git may answer before it has read everything. If it stops reading, its exit code says why.
            stdin.map(|mut stdin| scope.spawn(move || stdin.write_all(self.input)));
            child.wait_with_output().map_err(cannot_run)
        })
    }

    /// For commands whose exit code is the answer.
    pub fn succeeds(self) -> Outcome<bool> {
        Ok(self.output()?.status.success())
    }

    pub fn bytes(self) -> Outcome<Vec<u8>> {
        let output = self.output()?;
        if !output.status.success() {
            return Err(Failure::internal(format!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
        }
        Ok(output.stdout)
    }

    pub fn text(self) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().into())
    }
}
