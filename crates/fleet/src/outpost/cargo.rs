//! A worker's mirrors: what they get from the daemon's, and what they send back.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use pinard_git::{Check, Mirror};
use pinard_types::{Backoff, Branches, RunId, TaskError, TaskOutcome};

use super::line::Line;
use crate::{
    packs,
    protocol::{Load, Matter, Order, Snag},
};

/// How often a transfer may fail although NATS can be reached.
const TRIES: u32 = 5;
const BACKOFF: Backoff = Backoff::seconds(1, 8);

pub(super) struct Mirrors {
    folder: PathBuf,
    /// By path. Each holds its mirror once that is open, and is locked while commits are brought in.
    open: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Mirror>>>>>,
    /// The mirror that has each run's snapshots.
    of_runs: Mutex<HashMap<RunId, Mirror>>,
}

impl Mirrors {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default(), of_runs: Mutex::default() }
    }

    pub async fn unpin(&self, run: &RunId) {
        let mirror = self.of_runs.lock().remove(run);
        if let Some(mirror) = mirror {
            // A pin that stays costs only a ref.
            let _ = mirror.unpin_except(run.as_str(), &[]).await;
        }
    }

    fn path(&self, load: &Load) -> Result<PathBuf, TaskError> {
        let within = Path::new(&load.mirror);
        let is_plain = within.components().all(|part| matches!(part, Component::Normal(_)));
        let is_a_mirror = is_plain && load.mirror.ends_with(".git");
        is_a_mirror
            .then(|| self.folder.join(within))
            .ok_or_else(|| TaskError::failed(format!("{within:?} is no mirror")))
    }
}

/// Brings in what the mirrors lack for the task.
pub(super) async fn fetch(line: &Line, order: &Order) -> Result<(), TaskError> {
    let mirrors = &line.outpost.mirrors;
    for (index, load) in order.loads.iter().enumerate() {
        let slot = mirrors.open.lock().entry(load.mirror.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        let mirror = open(&mut slot, &mirrors.path(load)?).await?;
        persist(line, || bring(line, &mirror, index, load)).await?;
        if index == 0 {
            mirrors.of_runs.lock().insert(order.task.at.run.clone(), mirror);
        }
    }
    Ok(())
}

/// Brings in what a task's `git fetch` is about to be told of, since git takes the objects from the mirror.
pub(super) async fn fetch_latest(line: &Line, run: &RunId, listed: Branches) -> Result<(), TaskError> {
    let Some(mirror) = line.outpost.mirrors.of_runs.lock().get(run).cloned() else { return Ok(()) };
    let wanted: BTreeSet<_> = listed.tips.into_values().chain(listed.tags.into_values()).collect();
    persist(line, || async {
        if mirror.has_whole(&wanted).await.map_err(Snag::blocked)? {
            return Ok(());
        }
        let known = mirror.held().await.map_err(Snag::blocked)?;
        let name = line.ask::<Result<String, Snag>>(Matter::FetchLatest { known }).await.map_err(Snag::Final)??;
        let pack = packs::receive(&line.outpost.link, &mirror, &name).await?;
        mirror.import_pack(pack.path(), &wanted, Check::Lenient).await.map_err(Snag::blocked)
    })
    .await
}

/// All that a damaged mirror held can be fetched again, so it is simply made anew.
async fn open(slot: &mut Option<Mirror>, path: &Path) -> Result<Mirror, TaskError> {
    let found = Mirror::at(path);
    if found.is_suspect() && !(path.is_dir() && found.is_sound().await.unwrap_or(false)) {
        *slot = None;
        if path.exists() {
            tracing::warn!("{} is damaged, and is made anew", path.display());
            tokio::fs::remove_dir_all(path)
                .await
                .map_err(|it| TaskError::blocked(format!("{}: {it}", path.display())))?;
        }
    }
    match slot {
        Some(mirror) => Ok(mirror.clone()),
        None => Ok(slot.insert(Mirror::open(path).await.map_err(TaskError::blocked)?).clone()),
    }
}

async fn bring(line: &Line, mirror: &Mirror, index: usize, load: &Load) -> Result<(), Snag> {
    let known = mirror.held().await.map_err(Snag::blocked)?;
    if load.commits.is_subset(&known) {
        return Ok(());
    }
    if !mirror.has_whole(&load.commits).await.map_err(Snag::blocked)? {
        let name =
            line.ask::<Result<String, Snag>>(Matter::Fetch { load: index, known }).await.map_err(Snag::Final)??;
        let pack = packs::receive(&line.outpost.link, mirror, &name).await?;
        mirror.import_pack(pack.path(), &load.commits, Check::Lenient).await.map_err(Snag::blocked)?;
    }
    mirror.hold(&load.commits).await.map_err(Snag::blocked)
}

/// Gives the daemon the outcome, and with it what the snapshot adds to the commits that the daemon has.
pub(super) async fn report(line: &Line, order: &Order, outcome: &TaskOutcome) -> Result<(), TaskError> {
    let attempt = || async {
        let mut pack = None;
        if let Some((snapshot, load)) = outcome.snapshot.as_ref().zip(order.loads.first())
            && !load.commits.contains(&snapshot.state)
        {
            let mirror = Mirror::at(line.outpost.mirrors.path(load).map_err(Snag::Final)?);
            let wanted = BTreeSet::from([snapshot.state.clone()]);
            pack = Some(packs::send(&line.outpost.link, &mirror, &wanted, &load.commits).await?);
        }
        line.ask(Matter::Finish { outcome: outcome.clone(), pack }).await.map_err(Snag::Final)?
    };
    line.job.over.run_until_cancelled(persist(line, attempt)).await.unwrap_or(Ok(()))
}

/// Tries a transfer again through any outage, and a few times besides.
async fn persist<F: Future<Output = Result<(), Snag>>>(line: &Line, attempt: impl Fn() -> F) -> Result<(), TaskError> {
    let (link, mut failures) = (&line.outpost.link, 0_u32);
    loop {
        link.until_up().await;
        let why = match attempt().await {
            Ok(()) => return Ok(()),
            Err(Snag::Final(error)) => return Err(error),
            Err(Snag::Transport(why)) => why,
        };
        failures += u32::from(link.is_up());
        if failures == TRIES {
            let remedy = "check that JetStream has room for the repository, and the permissions in docs/fleet.md";
            return Err(TaskError::blocked(format!("commits do not get through NATS: {why}; {remedy}")));
        }
        if let Some(earlier) = failures.checked_sub(1) {
            tokio::time::sleep(BACKOFF.pause(earlier)).await;
        }
    }
}
