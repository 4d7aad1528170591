//! `aoc daemon` as a child process.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::{Duration, Instant},
};

use pinard_types::{Control, RunState, Status};
use pinard_web::{Address, ControlClient};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{process::Child, time::sleep};

use crate::{PATIENCE, Result, proc::Process, world::World};

pub struct Daemon {
    pub process: Process,
    pub started: Instant,
    child: Child,
    address: PathBuf,
    log: PathBuf,
}

impl Daemon {
    pub fn start(world: &World) -> Result<Self> {
        let (log, started) = (world.home().join("daemon.log"), Instant::now());
        let child = world.aoc("daemon").stderr(File::create(&log)?).spawn()?;
        let process = Process(child.id().ok_or("the daemon ended at once")?);
        Ok(Self { process, started, child, address: world.vignoble().join(".state/control.json"), log })
    }

    pub async fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_raw(self.process.0.cast_signed()).ok_or("the daemon has no id")?, Signal::TERM)?;
        if self.child.wait().await?.success() { Ok(()) } else { Err(self.failure("the daemon did not stop cleanly")) }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Asks for the status until `probe` finds `what` in it. Each answer costs the daemon time, hence the `pause`.
    pub async fn until<T>(
        &mut self,
        what: &str,
        pause: Duration,
        mut probe: impl FnMut(&Self, Status) -> Option<T>,
    ) -> Result<T> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE && self.child.try_wait()?.is_none() {
            if let Some(address) = Address::read(&self.address) {
                let status = ControlClient::new(address)?.status().await?;
                if let Some(run) = status.runs.iter().find(|run| run.state == RunState::Failed) {
                    return Err(self.failure(&format!("{} has failed", run.id)));
                }
                if let Some(found) = probe(self, status) {
                    return Ok(found);
                }
            }
            sleep(pause).await;
        }
        Err(self.failure(&format!("waited in vain for {what}")))
    }

    /// Waits without asking the daemon anything.
    pub async fn until_it_logs(&mut self, text: &str, pause: Duration) -> Result<()> {
        let began = Instant::now();
        while !self.log().contains(text) {
            if began.elapsed() > PATIENCE || self.child.try_wait()?.is_some() {
                return Err(self.failure(&format!("waited in vain for {text:?}")));
            }
            sleep(pause).await;
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> Box<dyn std::error::Error> {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!("{what}. Its log ends:\n{}", lines[lines.len().saturating_sub(20)..].join("\n")).into()
    }
}
