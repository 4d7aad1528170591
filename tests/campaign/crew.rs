//! Workers on other machines, and their NATS, which have troubles of their own.

use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use super::{a_while, saboteur::Tally};
use crate::world::{
    World,
    fleet::{Machine, Nats},
};

const WORKER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Crew {
    nats: Nats,
    workers: [Machine; 2],
}

impl Crew {
    /// Takes all tasks off the daemon's machine.
    pub async fn join(world: &mut World) -> Self {
        let nats = Nats::start().await;
        world.home.edit("vignes.yaml", "limits: {", "limits: {workers: 0, ");
        world.use_nats(&format!("url: '{}', user: daemon, worker_timeout: {WORKER_TIMEOUT:?}", nats.url()));
        Self { workers: [(); 2].map(|()| nats.start_worker(world, "hand", "")), nats }
    }

    /// Kills, stops and freezes them until `calm`, and leaves all of them working.
    pub async fn trouble(&mut self, world: &World, mut dice: Rng, calm: &CancellationToken) -> Tally {
        let mut tally = Tally::default();
        while calm.run_until_cancelled(a_while(&mut dice, Duration::from_secs(15))).await.is_some() {
            let worker = &mut self.workers[dice.usize(..2)];
            let what = match dice.u8(..4) {
                0 => {
                    self.nats.kill().await;
                    a_while(&mut dice, WORKER_TIMEOUT * 2).await;
                    self.nats.resume().await;
                    "restarts of NATS"
                }
                1 => {
                    worker.signal(Signal::STOP);
                    a_while(&mut dice, WORKER_TIMEOUT * 4).await;
                    worker.signal(Signal::CONT);
                    "workers frozen"
                }
                choice => {
                    if choice == 2 {
                        worker.signal(Signal::TERM);
                        a_while(&mut dice, WORKER_TIMEOUT).await;
                    }
                    *worker = self.nats.start_worker(world, "hand", "");
                    "workers replaced"
                }
            };
            tally.count(what, 1);
        }
        tally
    }

    pub fn logs(&self) -> String {
        self.workers.iter().map(Machine::log).chain([self.nats.log()]).collect::<Vec<_>>().join("\n")
    }
}
