//! What to run, and what came of it.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, time::Duration};

use tokio_util::sync::CancellationToken;

use crate::{Captured, Resource, ports::Ports};

/// A program to run.
#[derive(Debug, Clone)]
pub struct Command {
    /// The program, looked up in the command's own `PATH`, and its arguments.
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// Variables on top of the few that every command gets.
    pub env: BTreeMap<String, String>,
    /// Folders within the private home that come before the machine's on the `PATH`.
    pub home_programs: &'static [&'static str],
    /// With none, standard input is empty.
    pub stdin: Option<Vec<u8>>,
    /// A file of the host that takes all of standard output, which is then not captured.
    pub stdout_file: Option<PathBuf>,
    /// How many bytes of each stream are kept: half from its start and half from its end.
    pub output_limit: usize,
    /// What this process is to serve in the command's own network.
    pub ports: Option<Ports>,
    pub timeout: Option<Duration>,
    pub cancel: CancellationToken,
}

impl Command {
    /// A program with its arguments, with no time limit, that keeps 1 MiB of each stream.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: cwd.into(),
            env: BTreeMap::new(),
            home_programs: &[],
            stdin: None,
            stdout_file: None,
            output_limit: 1 << 20,
            ports: None,
            timeout: None,
            cancel: CancellationToken::new(),
        }
    }

    /// A script for `sh -c`.
    pub fn shell(script: &str, cwd: impl Into<PathBuf>) -> Self {
        Self::new(["/bin/sh", "-c", "--", script], cwd)
    }
}

/// What a command did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Captured,
    pub stderr: Captured,
}

impl Output {
    /// Whether the command exited with 0.
    pub fn success(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// With this code, as a shell reports it: 127 if the program was not found, 128 + N after signal N.
    Exited(i32),
    TimedOut,
    /// It was killed at one of its [limits](crate::Limits).
    Exceeded(Resource),
    Cancelled,
}
