//! `aoc worker`

mod executor;

use std::{
    fs::{DirBuilder, File, TryLockError},
    num::NonZeroUsize,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use pinard_config::{Credentials, Environment, Nats};
use pinard_fleet::{Link, Role, WorkerClient};
use pinard_types::{Isolation, worker_label};
use pinard_worker::Managed;

use self::executor::{Restrictions, WorkerExecutor};
use super::{Context, daemon::log};
use crate::{
    failure::{Failure, Outcome},
    nats, signals,
};

#[derive(clap::Args)]
pub struct Args {
    /// The vignoble to work for: its folder's name, less a leading `vignoble-`
    #[arg(long, value_name = "NAME")]
    vignoble_name: String,
    /// How many tasks to carry out at once
    #[arg(long, value_name = "COUNT", default_value = "2")]
    slots: NonZeroUsize,
    /// Also take the tasks that ask for this label; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_parser = worker_label, value_delimiter = ',')]
    labels: Vec<String>,
    /// What `aoc status` calls this worker [default: the machine's name]
    #[arg(long)]
    name: Option<String>,
    /// The folder for mirrors and worktrees [default: ~/.local/state/pinard/workers/<vignoble>]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    restrictions: Restrictions,
}

impl Args {
    pub(super) async fn run(mut self, Context { environment, .. }: Context<'_>) -> Outcome {
        let (stop, mut warnings) = (signals::stop_on_signal()?, vec![]);
        let vignoble = self.vignoble_name.trim();
        if vignoble.is_empty() || vignoble.contains('/') || vignoble.starts_with('.') {
            return Err(Failure::usage("--vignoble-name takes the name that `aoc status` shows there, not a path"));
        }
        log::to_standard_error(environment);
        super::claim_cgroup();
        let settings = Nats::load(environment, &mut warnings)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        match pinard_worker::probe(Isolation::Bubblewrap).await {
            Err(error) if self.restrictions.needs_the_sandbox() => return Err(Failure::usage(error)),
            Err(error) => tracing::warn!("only tasks with `sandbox: none` can run here: {error}"),
            Ok(()) => {}
        }

        let dir = self
            .dir
            .as_ref()
            .map_or_else(|| usual_dir(environment, vignoble), |dir| Ok(environment.current_dir.join(dir)))?;
        let _occupancy = occupy(&dir)?;
        let [mirrors, worktrees, homes] = ["mirrors", "worktrees", "homes"].map(|name| dir.join(name));
        let folders = Managed { mirrors, worktrees, homes, hidden: Credentials::files_with_secrets(environment) };
        let mut environment = environment.clone();
        environment.variables.remove(&settings.password_env);
        let executor = WorkerExecutor::new(folders, environment, self.restrictions).await?;

        let address = nats::address(&settings);
        let opening = Box::pin(Link::open_patiently(&address, vignoble, &Role::Worker));
        let Some(link) = stop.run_until_cancelled(opening).await else {
            return Ok(());
        };
        let name = self.name.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
        self.labels.sort();
        self.labels.dedup();
        let slots = self.slots.get().min(u16::MAX.into());
        let client = WorkerClient::new(link?, name, self.labels, slots, &dir, Arc::new(executor), stop);
        client.serve().await.map_err(Failure::usage)?;
        tracing::info!("stopped; its runs go on elsewhere");
        Ok(())
    }
}

fn usual_dir(environment: &Environment, vignoble: &str) -> Outcome<PathBuf> {
    let in_the_home = || environment.get("HOME").map(|home| Path::new(home).join(".local/state"));
    let state = environment.get("XDG_STATE_HOME").map(PathBuf::from).or_else(in_the_home);
    let state = state.ok_or_else(|| Failure::usage("HOME is not set; name a folder to work in with --dir"))?;
    Ok(state.join("pinard/workers").join(vignoble))
}

/// A worker removes the worktrees that it finds, so the folder has to be a worker's, and no other one's just now.
fn occupy(dir: &Path) -> Outcome<File> {
    let path = dir.join("worker.lock");
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(Failure::at(dir))?;
    if !path.exists() && ["mirrors", "worktrees", "homes"].iter().any(|name| dir.join(name).exists()) {
        return Err(Failure::usage(format!("{} is in use for something else; give --dir a new folder", dir.display())));
    }
    let file = File::options().create(true).append(true).open(&path).map_err(Failure::at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(Failure::at(&path)(error)),
        Err(TryLockError::WouldBlock) => Err(Failure::usage(format!(
            "another worker is using {}; raise that one's --slots, or give this one its own --dir",
            dir.display()
        ))),
    }
}
