//! Watchers, run supervision, action handlers and the broker's rules.
//!
//! Three things go on side by side, and meet only in the store. `poll` reads GitLab and commits what the policy
//! decides. `runs` drives the processes that have something to do. `outbox` sends the writes that both have queued.

mod actions;
mod answer;
mod background;
mod bindings;
mod broker;
mod budgets;
mod capsules;
mod control;
mod cuvees;
mod error;
mod estate;
mod fleet;
mod memory;
mod notifier;
mod operating;
mod outbox;
mod places;
mod poll;
mod retention;
mod runs;
mod schedules;
mod settings;
mod site;
mod startup;
mod status;
mod tmux;
mod usage;
mod workers;

use std::{path::PathBuf, sync::Arc};

pub use error::Error;
use estate::Estate;
use pinard_config::Vignoble;
use pinard_engine::Engine;
use pinard_types::{Clock, Control, Fleet};
pub use settings::Settings;
pub use startup::{Occupancy, is_running};
pub use status::Offline;
use tokio_util::sync::CancellationToken;

/// The text of a built-in process file, such as `swe.js`.
pub type Builtins = fn(&str) -> Option<&'static str>;

/// All that a daemon is made from.
pub struct Setup {
    pub vignoble: Vignoble,
    pub settings: Settings,
    pub engine: Engine,
    pub clock: Arc<dyn Clock>,
    /// The other machines, if NATS is on.
    pub fleet: Option<Arc<dyn Fleet>>,
    pub builtins: Builtins,
    /// A file that takes the place of every vigne's process.
    pub process_file: Option<PathBuf>,
    /// The proof that no other daemon has the vignoble.
    pub occupancy: Occupancy,
}

/// One vignoble's daemon.
pub struct Daemon(Arc<Estate>);

impl Daemon {
    /// Opens the state, and checks the token and the projects.
    pub async fn start(setup: Setup) -> Result<Self, Error> {
        startup::start(setup).await.map(Self)
    }

    /// The daemon as an operator sees it.
    pub fn control(&self) -> Arc<dyn Control> {
        Arc::new(control::Operator(self.0.clone()))
    }

    /// Puts edited settings in force. False if they are refused: then `status` says why, and the old ones stay.
    pub async fn adopt(&self, edited: Result<Settings, String>) -> bool {
        let adopted = async { settings::adopt(&self.0, edited.map_err(Error::Setup)?).await }.await;
        let kept = |error| Error::Setup(format!("the old ones stay in force, because {error}"));
        self.0.report(settings::PART, adopted.map_err(kept)).is_some()
    }

    /// Works until `stop` fires, then ends the running tasks. They go on at the next start.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Error> {
        let estate = &self.0;
        notifier::prepare(estate)?;
        fleet::prepare(estate)?;
        runs::resume_all(estate)?;
        let watching = Box::pin(async {
            tokio::join!(
                poll::forever(estate),
                outbox::forever(estate),
                notifier::forever(estate),
                retention::forever(estate),
                schedules::forever(estate),
                tmux::forever(estate)
            )
        });
        let working = async {
            stop.run_until_cancelled(watching).await;
            estate.supervisors.stop_all().await;
        };
        // Workers are answered to the last, so that the tasks that are stopped can bring their snapshots.
        tokio::select! {
            () = working => {}
            () = fleet::serve(estate) => {}
        }
        Ok(())
    }
}
