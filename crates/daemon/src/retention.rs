//! Removing what old runs have left. Their unpushed work stays in the mirror.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path, sync::Arc, time::Duration};

use jiff::Timestamp;
use pinard_config::{Config, Vignoble};
use pinard_engine::RunDir;
use pinard_policy::Run;
use pinard_runner::{Error, Result, Runner};
use pinard_store::Store;
use pinard_types::action::{Collect, Collected, CollectedRun};

use crate::mirrors::{self, Which};

const DAY: Duration = Duration::from_hours(24);
/// How far our clock is believed when it is ahead of the forge's last answer.
const MOST_AHEAD: Duration = Duration::from_hours(1);

/// Collects at the start, and then daily.
pub(crate) async fn forever(runner: &Arc<Runner>) {
    let collect = async || {
        // Nobody is watching, so one clock's word is not enough.
        if runner.settings().forge_time().is_some() {
            let collected =
                remove_old_runs(runner, Collect::default()).await.and_then(|Collected { problems, .. }| {
                    if problems.is_empty() { Ok(()) } else { Err(Error::failed(problems.join(". "))) }
                });
            runner.report("removing old runs", collected);
        }
    };
    loop {
        // Side by side, so that it keeps its time of day.
        tokio::join!(runner.clock.sleep(DAY), collect());
    }
}

/// What `aoc gc` does.
pub(crate) async fn collect(runner: &Arc<Runner>, args: Collect) -> Result<Collected> {
    let mut collected = remove_old_runs(runner, args).await?;
    mirrors::collect(&runner.vignoble, &runner.store, Which::All, &mut collected).await?;
    Ok(collected)
}

async fn remove_old_runs(runner: &Arc<Runner>, args: Collect) -> Result<Collected> {
    let (runner, current, ours) = (runner.clone(), runner.settings(), runner.clock.now());
    let latest = current.forge_time().and_then(|theirs| theirs.checked_add(MOST_AHEAD).ok());
    let now = latest.map_or(ours, |latest| latest.min(ours));
    let sweeping = move || sweep(&runner.vignoble, &runner.store, &current.config, &args, now);
    let collected = tokio::task::spawn_blocking(sweeping).await.map_err(Error::failed)??;
    if !collected.dry_run && !collected.runs.is_empty() {
        tracing::info!("removed {} old run(s), {} bytes", collected.runs.len(), collected.bytes);
    }
    Ok(collected)
}

pub(crate) fn sweep(
    vignoble: &Vignoble,
    store: &Store,
    config: &Config,
    args: &Collect,
    now: Timestamp,
) -> Result<Collected> {
    let mut collected = Collected { dry_run: args.dry_run, ..Collected::default() };
    let age = args.older_than_seconds.map(Duration::from_secs).or(config.retention);
    let Some(limit) = age.and_then(|age| now.checked_sub(age).ok()) else { return Ok(collected) };
    for (run, ended_at) in store.read(|state| state.runs_ended_by(limit))? {
        match remove(vignoble, store, &run, args.dry_run) {
            Ok(Some(bytes)) => collected.runs.push(CollectedRun { id: run.id().clone(), ended_at, bytes }),
            Ok(None) => {}
            Err(error) => collected.problems.push(format!("{} stays: {error}", run.id())),
        }
    }
    if !args.dry_run
        && let Err(error) = store.shrink(!collected.runs.is_empty())
    {
        collected.problems.push(format!("the database is not made smaller: {error}"));
    }
    collected.bytes = collected.runs.iter().map(|run| run.bytes).sum();
    Ok(collected)
}

/// Gives the size of what goes; none if the run's last words are still on their way.
fn remove(vignoble: &Vignoble, store: &Store, run: &Run, dry_run: bool) -> Result<Option<u64>> {
    let dir = RunDir::new(vignoble.run_dir(run.parcelle(), run.id()));
    dir.check_format()?;
    let Some(rows) = store.read(|state| state.spent_bytes(run.id()))? else { return Ok(None) };
    // The files go first: that needs no room on the disk, and after a kill the row has it done again.
    let files = match measure(dir.path(), !dry_run) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !dir.path().exists() => Ok(0),
        Ok(bytes) if !dry_run => fs::remove_dir_all(dir.path()).map(|()| bytes),
        measured => measured,
    };
    let files = files.map_err(|error| Error::io(dir.path(), error))?;
    if !dry_run {
        store.write(|state| state.remove_run(run.id()))?;
    }
    Ok(Some(files + rows))
}

/// The size of a folder's files. It follows no symlink. With `unlock`, it opens up what a task has made read-only.
fn measure(top: &Path, unlock: bool) -> io::Result<u64> {
    let (mut pending, mut bytes) = (vec![top.to_owned()], 0);
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata()?;
        if !found.is_dir() {
            bytes += found.len();
            continue;
        }
        if unlock {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        }
        for entry in fs::read_dir(&path)? {
            pending.push(entry?.path());
        }
    }
    Ok(bytes)
}
