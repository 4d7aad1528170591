//! A worker's mirrors: what they get from the daemon's, and what they send back.

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use pinard_git::{Check, Mirror};
use pinard_types::{Backoff, Branches, RunId, TaskError, TaskOutcome};

use super::{lfs_transfer, task_client::TaskClient};
use crate::{
    packs,
    protocol::{ClaimedTask, TaskRequest, Transfer, TransferError},
};

/// How often a transfer may fail although NATS can be reached.
const TRIES: u32 = 5;
const BACKOFF: Backoff = Backoff::seconds(1, 8);

const BETWEEN_COLLECTIONS: Duration = Duration::from_hours(1);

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
            forget(&mirror, run.as_str()).await;
        }
    }

    /// Only those that this worker has opened are free of an earlier one's runs.
    pub async fn collect_forever(&self) -> Infallible {
        loop {
            tokio::time::sleep(BETWEEN_COLLECTIONS).await;
            for (name, mirror) in Mirror::all_in(&self.folder) {
                let is_open = self.open.lock().contains_key(&format!("{name}.git"));
                if is_open
                    && mirror.has_grown().await
                    && let Err(error) = mirror.collect(true).await
                {
                    tracing::warn!("{} is not packed: {error}", mirror.path().display());
                }
            }
        }
    }

    fn path(&self, transfer: &Transfer) -> Result<PathBuf, TaskError> {
        let within = Path::new(&transfer.mirror);
        let is_plain = within.components().all(|part| matches!(part, Component::Normal(_)));
        let is_a_mirror = is_plain && transfer.mirror.ends_with(".git");
        is_a_mirror
            .then(|| self.folder.join(within))
            .ok_or_else(|| TaskError::failed(format!("{within:?} is no mirror")))
    }
}

/// What stays costs only room.
async fn forget(mirror: &Mirror, run: &str) {
    if mirror.unpin_except(run, &[]).await.is_ok() {
        let _ = mirror.remove_borrower(run);
    }
}

/// Brings in what the mirrors lack for the task.
pub(super) async fn fetch(client: &TaskClient, claim: &ClaimedTask) -> Result<(), TaskError> {
    let mirrors = &client.worker.mirrors;
    for (index, transfer) in claim.transfers.iter().enumerate() {
        let slot = mirrors.open.lock().entry(transfer.mirror.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        let mirror = open(&mut slot, &mirrors.path(transfer)?).await?;
        let (run, _in_use) = (&claim.task.at.run, mirror.in_use().await);
        persist(client, || bring(client, &mirror, index, transfer)).await?;
        if let Some(checkout) = claim.task.checkout.as_ref().filter(|_| index == 0) {
            mirrors.of_runs.lock().insert(run.clone(), mirror.clone());
            let noted =
                mirror.add_borrower(run.as_str()).and_then(|()| mirror.note_shown(run.as_str(), &transfer.commits));
            noted.map_err(TaskError::blocked)?;
            persist(client, || lfs_transfer::fetch(client, &mirror, checkout)).await?;
        }
    }
    Ok(())
}

/// Brings in what a task's `git fetch` is about to be told of, since git takes the objects from the mirror.
pub(super) async fn fetch_latest(client: &TaskClient, run: &RunId, listed: Branches) -> Result<(), TaskError> {
    let Some(mirror) = client.worker.mirrors.of_runs.lock().get(run).cloned() else { return Ok(()) };
    let wanted: BTreeSet<_> = listed.tips.into_values().chain(listed.tags.into_values()).collect();
    let _in_use = mirror.in_use().await;
    mirror.note_shown(run.as_str(), &wanted).map_err(TaskError::blocked)?;
    persist(client, || async {
        if mirror.has_whole(&wanted).await.map_err(TransferError::blocked)? {
            return Ok(());
        }
        let known = mirror.held().await.map_err(TransferError::blocked)?;
        let name = client
            .ask::<Result<String, TransferError>>(TaskRequest::FetchLatest { known })
            .await
            .map_err(TransferError::Final)??;
        let pack = packs::receive(&client.worker.link, &mirror, &name).await?;
        mirror.import_pack(pack.path(), &wanted, Check::Lenient).await.map_err(TransferError::blocked)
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
        None => {
            let mirror = Mirror::open(path).await.map_err(TaskError::blocked)?;
            // A worker starts with no worktrees.
            for run in mirror.borrowing_runs().map_err(TaskError::blocked)? {
                forget(&mirror, &run).await;
            }
            Ok(slot.insert(mirror).clone())
        }
    }
}

async fn bring(client: &TaskClient, mirror: &Mirror, index: usize, transfer: &Transfer) -> Result<(), TransferError> {
    let known = mirror.held().await.map_err(TransferError::blocked)?;
    if transfer.commits.is_subset(&known) {
        return Ok(());
    }
    if !mirror.has_whole(&transfer.commits).await.map_err(TransferError::blocked)? {
        let name = client
            .ask::<Result<String, TransferError>>(TaskRequest::Fetch { transfer: index, known })
            .await
            .map_err(TransferError::Final)??;
        let pack = packs::receive(&client.worker.link, mirror, &name).await?;
        mirror.import_pack(pack.path(), &transfer.commits, Check::Lenient).await.map_err(TransferError::blocked)?;
    }
    mirror.hold(&transfer.commits).await.map_err(TransferError::blocked)
}

/// Gives the daemon the outcome, and with it what the snapshot adds to the commits that the daemon has.
pub(super) async fn report(client: &TaskClient, claim: &ClaimedTask, outcome: &TaskOutcome) -> Result<(), TaskError> {
    let attempt = || async {
        let mut pack = None;
        if let Some((snapshot, transfer)) = outcome.snapshot.as_ref().zip(claim.transfers.first())
            && !transfer.commits.contains(&snapshot.state)
        {
            let mirror = Mirror::at(client.worker.mirrors.path(transfer).map_err(TransferError::Final)?);
            if let Some(checkout) = &claim.task.checkout {
                lfs_transfer::send(client, &mirror, checkout, snapshot).await?;
            }
            let wanted = BTreeSet::from([snapshot.state.clone()]);
            pack = Some(packs::send(&client.worker.link, &mirror, &wanted, &transfer.commits).await?);
        }
        client.ask(TaskRequest::Finish { outcome: outcome.clone(), pack }).await.map_err(TransferError::Final)?
    };
    client.job.over.run_until_cancelled(persist(client, attempt)).await.unwrap_or(Ok(()))
}

/// Tries a transfer again through any outage, and a few times besides.
async fn persist<F: Future<Output = Result<(), TransferError>>>(
    client: &TaskClient,
    attempt: impl Fn() -> F,
) -> Result<(), TaskError> {
    let (link, mut failures) = (&client.worker.link, 0_u32);
    loop {
        link.until_up().await;
        let why = match attempt().await {
            Ok(()) => return Ok(()),
            Err(TransferError::Final(error)) => return Err(error),
            Err(TransferError::Transport(why)) => why,
        };
        failures += u32::from(link.is_up());
        if failures == TRIES {
            let remedy =
                "check that JetStream has room for the repository, and the permissions in docs/guides/fleet.md";
            return Err(TaskError::blocked(format!("commits do not get through NATS: {why}; {remedy}")));
        }
        if let Some(earlier) = failures.checked_sub(1) {
            tokio::time::sleep(BACKOFF.pause(earlier)).await;
        }
    }
}
