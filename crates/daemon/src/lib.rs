//! Polls the forges, sends the outbox, fires schedules, and answers operators.
//!
//! Three things go on side by side, and meet only in the [`Context`]. `poll` reads a forge and commits what the policy
//! decides. The [`Runner`] drives the processes that have something to do. `outbox` sends the writes that both have
//! queued.

mod answer;
mod bindings;
mod capsules;
mod control;
mod cuvees;
mod expiry;
mod fleet;
mod groups;
mod lock;
mod mirrors;
mod notifier;
mod offline;
mod operating;
mod outbox;
mod poll;
mod reload;
mod retention;
mod schedules;
mod spawn;
mod startup;
mod status;
mod tmux;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use lock::{VignobleLock, is_running};
pub use offline::Offline;
use pinard_config::Vignoble;
use pinard_engine::Engine;
use pinard_runner::{Builtins, Connect, Context, Processes, Result, Runner, Secret, Services};
pub use pinard_runner::{Error, Settings};
use pinard_types::{Clock, Control, Fleet, Webhooks};
use poll::Pollers;
use tokio_util::sync::CancellationToken;

/// All that a daemon is made from.
pub struct Setup {
    pub vignoble: Vignoble,
    pub settings: Settings,
    pub connect: Connect,
    pub engine: Engine,
    pub clock: Arc<dyn Clock>,
    /// The other machines, if NATS is on.
    pub fleet: Option<Arc<dyn Fleet>>,
    pub builtins: Builtins,
    /// A file that takes the place of every vigne's process.
    pub process_file: Option<PathBuf>,
    /// The proof that no other daemon has the vignoble.
    pub lock: VignobleLock,
}

/// One vignoble's daemon.
pub struct Daemon {
    runner: Arc<Runner>,
    pollers: Arc<Pollers>,
    connect: Connect,
    /// Held while the settings are replaced.
    editing: tokio::sync::Mutex<()>,
    _lock: VignobleLock,
}

impl Daemon {
    /// Opens the state, and checks the tokens and the projects.
    pub async fn start(setup: Setup) -> Result<Self> {
        let Setup { vignoble, settings, connect, engine, clock, fleet, builtins, process_file, lock } = setup;
        let processes = Processes { builtins, root: vignoble.root.clone(), file: process_file };
        let context: Arc<Context> = startup::open(vignoble, settings, connect, clock).await?.into();
        let runner = Runner::new(Services::new(context, engine, processes, fleet));
        Ok(Self { pollers: Arc::new(Pollers::new(&runner)), runner, connect, editing: Default::default(), _lock: lock })
    }

    /// The daemon as an operator sees it.
    pub fn control(&self) -> Arc<dyn Control> {
        Arc::new(control::Operator {
            runner: self.runner.clone(),
            pollers: self.pollers.clone(),
            shown: Default::default(),
        })
    }

    /// What has been refused since the settings last changed.
    pub fn refused(&self) -> Vec<Secret> {
        self.runner.refused.lock().iter().cloned().collect()
    }

    /// Where the forges' webhooks go.
    pub fn webhooks(&self) -> Arc<Webhooks> {
        let pollers = self.pollers.clone();
        Arc::new(move |forge, delivery| Ok(pollers.take_webhook(forge, delivery)?))
    }

    /// Puts edited settings in force. False if they are refused: then `status` says why, and the old ones stay.
    pub async fn adopt(&self, edited: std::result::Result<Settings, String>) -> bool {
        let _editing = self.editing.lock().await;
        let adopted = async { reload::adopt(&self.runner, edited.map_err(Error::Setup)?, self.connect).await }.await;
        let kept = |error| Error::Setup(format!("the old ones stay in force, because {error}"));
        self.runner.report("the settings", adopted.map_err(kept)).is_some()
    }

    /// Works until `stop` fires, then ends the running tasks. They go on at the next start.
    pub async fn run(&self, stop: CancellationToken) -> Result<()> {
        let runner = &self.runner;
        notifier::prepare(runner)?;
        pinard_runner::usage::price_calls(runner)?;
        fleet::prepare(runner)?;
        let waking = runner.resume_all()?;
        let watching = Box::pin(async {
            tokio::join!(
                waking,
                self.pollers.forever(),
                outbox::forever(runner),
                notifier::forever(runner),
                retention::forever(runner),
                mirrors::forever(runner),
                expiry::forever(runner),
                groups::forever(runner, &self.editing),
                watch_the_disk(runner),
                schedules::forever(runner),
                tmux::forever(runner)
            )
        });
        let working = async {
            stop.run_until_cancelled(watching).await;
            runner.stop_all().await;
        };
        // Workers are answered to the last, so that the tasks that are stopped can bring their snapshots.
        tokio::select! {
            () = working => {}
            () = fleet::serve(runner) => {}
        }
        Ok(())
    }
}

/// Runs look for themselves, but others can fill it while all of them wait.
async fn watch_the_disk(runner: &Runner) {
    loop {
        runner.disk.has_room(runner).await;
        tokio::time::sleep(runner.settings().config.poll_interval.min(Duration::from_secs(30))).await;
    }
}
