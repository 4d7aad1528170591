//! A daemon inside the test, since the binary has no way to be given another clock.

use std::sync::Arc;

use pinard_agent::{HttpModel, Provider};
use pinard_config::{Config, Credentials, Environment, Vignoble};
use pinard_daemon::{Daemon, Settings, Setup, VignobleLock};
use pinard_engine::Engine;
use pinard_types::{Control, ManualClock};
use pinard_worker::{Folders, Managed, Worker};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Home, eventually};

#[path = "../../src/forges.rs"]
mod forges;

/// It stops when it is dropped. `aoc` cannot reach it.
pub struct Clocked {
    pub control: Arc<dyn Control>,
    daemon: Arc<Daemon>,
    vignoble: Vignoble,
    stop: DropGuard,
    running: JoinHandle<()>,
}

impl Clocked {
    /// Starts on the vignoble in `home`, where `builtins` gives the processes.
    pub async fn start(home: &Home, clock: &ManualClock, builtins: pinard_runner::Builtins) -> Self {
        Self::start_in(&Environment { variables: home.variables.clone(), current_dir: home.path("") }, clock, builtins)
            .await
    }

    pub async fn start_in(environment: &Environment, clock: &ManualClock, builtins: pinard_runner::Builtins) -> Self {
        let (settings, vignoble, clock) =
            (settings(environment, clock), Vignoble::find(environment).unwrap(), Arc::new(clock.clone()));
        let setup = Setup {
            settings,
            engine: Engine::new(clock.clone()),
            fleet: None,
            builtins,
            process_file: None,
            connect: forges::connect,
            lock: VignobleLock::take(&vignoble).await.unwrap(),
            vignoble: vignoble.clone(),
            clock,
        };
        let (daemon, stop) = (Arc::new(Daemon::start(setup).await.unwrap()), CancellationToken::new());
        let (control, guard) = (daemon.control(), stop.clone().drop_guard());
        Self {
            control,
            daemon: daemon.clone(),
            vignoble,
            stop: guard,
            running: tokio::spawn(async move { daemon.run(stop).await.unwrap() }),
        }
    }

    /// Gives it the settings as they are with these variables.
    #[allow(dead_code, reason = "the soak in benches/unattended uses it")]
    pub async fn reload(&self, environment: &Environment, clock: &ManualClock) {
        assert!(self.daemon.adopt(Ok(settings(environment, clock))).await);
    }

    /// Returns once the vignoble is free for the next daemon.
    pub async fn stop(self) {
        let Self { control, daemon, vignoble, stop, running } = self;
        drop((control, daemon, stop));
        running.await.unwrap();
        eventually(async || (!pinard_daemon::is_running(&vignoble)).then_some(())).await.unwrap();
    }
}

fn settings(environment: &Environment, clock: &ManualClock) -> Settings {
    let vignoble = Vignoble::find(environment).unwrap();
    let config = Config::load(&vignoble, environment).unwrap();
    let provider = Provider {
        name: "openai".into(),
        base_url: Some(config.models.base_url.clone().expect("a story's model is on loopback")),
        api_key: environment.secret("MODEL_KEY"),
        key_variable: "MODEL_KEY".into(),
        settings: config.models.settings,
    };
    let [mirrors, worktrees, homes] = ["mirrors", "worktrees", "homes"].map(|name| vignoble.state(name));
    let folders = Folders::Managed(Managed { mirrors, worktrees, homes, hidden: vec![] });
    let worker = Worker::new(folders, Arc::new(HttpModel::new(provider).unwrap()), Arc::new(clock.clone()));
    let executor = Arc::new(worker.with_program(env!("CARGO_BIN_EXE_aoc").into()));
    Settings { config, credentials: Credentials::load(environment, None).unwrap(), executor }
}
