//! `aoc daemon start|stop|restart|status`

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use pinard_config::{Environment, Vignoble};
use pinard_web::Address;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;

use super::{log, pid, settings::Reader};
use crate::{
    commands::Context,
    failure::{Failure, Outcome},
    inside, link, output,
    source::process_file,
};

const PATIENCE: Duration = Duration::from_secs(60);
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Verb {
    /// Start the daemon in the background, and wait until it is ready
    Start,
    /// Stop the daemon, and wait until it has ended; unfinished runs go on at the next start
    Stop,
    /// Check the settings, stop the daemon, and start it in the background
    Restart,
    /// Say whether the daemon runs; the exit code is 1 if not
    Status,
}

#[derive(Serialize)]
struct State {
    running: bool,
    /// False while it signs in to the forge.
    ready: bool,
    pid: Option<u32>,
    log: String,
}

impl State {
    fn of(vignoble: &Vignoble) -> Self {
        let pid = pid::read(vignoble);
        let ready = Address::read(&vignoble.state(link::ADDRESS_FILE)).is_some_and(|address| Some(address.pid) == pid);
        Self { running: pid.is_some(), ready, pid, log: log::file(vignoble).display().to_string() }
    }
}

impl Verb {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>, inherited: &Environment) -> Outcome {
        let vignoble = &Vignoble::find(environment)?;
        let was_running = pid::read(vignoble).is_some();
        match self {
            Self::Start if was_running => output::tell("It was started before."),
            Self::Start => start(vignoble, environment, inherited).await?,
            Self::Stop => stop(vignoble).await?,
            Self::Restart => {
                // A daemon that works is not given up for one that cannot start.
                Reader::new(vignoble, inherited).await?.read().await?;
                stop(vignoble).await?;
                start(vignoble, environment, inherited).await?;
            }
            Self::Status => {}
        }
        let state = State::of(vignoble);
        let text = match (state.pid, state.ready) {
            (Some(pid), true) => format!("The daemon is running, as process {pid}. Its log is {}", state.log),
            (Some(pid), false) => format!("The daemon is starting, as process {pid}. Its log is {}", state.log),
            (None, _) if was_running => "The daemon has stopped.".into(),
            (None, _) => "No daemon is running.".into(),
        };
        output::report(json, &state, text);
        if state.running || matches!(self, Self::Stop) {
            return Ok(());
        }
        Err(Failure::failed(format!("{} has no daemon; `aoc daemon start` starts one", vignoble.root.display())))
    }
}

async fn start(vignoble: &Vignoble, environment: &Environment, inherited: &Environment) -> Outcome {
    // A file with no name, since the daemon outlives whoever would read a pipe.
    let mut last_words = tempfile::tempfile().map_err(Failure::at(&std::env::temp_dir()))?;
    let mut warnings = Warnings::from_now(vignoble);
    let mut daemon = spawn(vignoble, environment, inherited, &last_words)?;
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        let (ended, state) = (daemon.try_wait().map_err(Failure::failed)?, State::of(vignoble));
        warnings.pass_on();
        match ended {
            Some(status) => return Err(refusal(status, &mut last_words)),
            None if state.ready && state.pid == Some(daemon.id()) => return Ok(()),
            None => tokio::time::sleep(BETWEEN_LOOKS).await,
        }
    }
    Err(Failure::failed(
        "the daemon is not ready yet, and goes on trying; see its log, or end it with `aoc daemon stop`",
    ))
}

fn spawn(vignoble: &Vignoble, environment: &Environment, inherited: &Environment, stderr: &File) -> Outcome<Child> {
    let mut command = Command::new(inside::program()?);
    command.args(["daemon", "--detached"]).current_dir(&vignoble.root);
    // The daemon reads the `env` file itself. What it inherited, no edit of that file could change.
    for name in environment.variables.keys().filter(|name| !inherited.variables.contains_key(*name)) {
        command.env_remove(name);
    }
    // These may be relative to a folder that the daemon is not in.
    command.env("AOC_CONFIG", &vignoble.file).env("PINARD_CREDENTIALS", inherited.credentials_path());
    command.envs(process_file(environment)?.map(|file| ("PINARD_PROCESS_FILE", file)));
    command.env_remove("CLICOLOR_FORCE").stdin(Stdio::null()).stdout(Stdio::null());
    let spawned = stderr.try_clone().and_then(|stderr| command.stderr(stderr).spawn());
    spawned.map_err(|error| Failure::failed(format!("cannot start the daemon: {error}")))
}

/// The error of a daemon that ended before it was ready, as if it were this command's own.
fn refusal(status: ExitStatus, stderr: &mut File) -> Failure {
    let said = stderr.rewind().and_then(|()| io::read_to_string(stderr)).unwrap_or_default();
    match (said.split_once("error: "), status.code()) {
        (Some((_, message)), Some(2)) => Failure::usage(message.trim_end()),
        (Some((_, message)), _) => Failure::failed(message.trim_end()),
        (None, _) => Failure::failed(format!("the daemon ended before it was ready ({status}); see its log")),
    }
}

async fn stop(vignoble: &Vignoble) -> Outcome {
    let Some(id) = pid::read(vignoble) else { return Ok(()) };
    match i32::try_from(id).ok().and_then(Pid::from_raw).map(|process| kill_process(process, Signal::TERM)) {
        Some(Err(error)) if pid::read(vignoble) == Some(id) => {
            return Err(Failure::failed(format!(
                "cannot stop process {id}: {error}; do it as the user who started it"
            )));
        }
        _ => {}
    }
    let deadline = Instant::now() + PATIENCE;
    while pid::read(vignoble) == Some(id) {
        if Instant::now() > deadline {
            return Err(Failure::failed("the daemon has not ended yet; another `aoc daemon stop` ends it at once"));
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    Ok(())
}

/// The warnings in the log, which a person who starts the daemon should not have to look for.
struct Warnings<'a> {
    vignoble: &'a Vignoble,
    read: u64,
}

impl<'a> Warnings<'a> {
    fn from_now(vignoble: &'a Vignoble) -> Self {
        Self { vignoble, read: fs::metadata(log::file(vignoble)).map_or(0, |file| file.len()) }
    }

    fn pass_on(&mut self) {
        let new = self.unread().unwrap_or_default();
        for (_, warning) in String::from_utf8_lossy(&new).lines().filter_map(|line| line.split_once(" WARN ")) {
            output::warn(output::printable(warning));
        }
    }

    fn unread(&mut self) -> io::Result<Vec<u8>> {
        let (mut file, mut new) = (File::open(log::file(self.vignoble))?, vec![]);
        if file.metadata()?.len() < self.read {
            self.read = 0;
        }
        file.seek(io::SeekFrom::Start(self.read))?;
        self.read += file.read_to_end(&mut new)? as u64;
        Ok(new)
    }
}
