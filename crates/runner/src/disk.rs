//! A full disk. A reserve in `.state/` is there to be given up, so that people can be told and a run can be stopped.

use std::{
    fs::File,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use pinard_config::Vignoble;
use pinard_git::{LEAST_ROOM, free_bytes, used_bytes};
use pinard_policy::Run;
use pinard_types::RunId;
use rustix::{fs::FallocateFlags, io::Errno};

use crate::{Context, Error, Result};

pub(crate) const PART: &str = "the disk";
const RESERVE: &str = "reserve";
/// On a small disk it is an eighth.
const LARGEST_RESERVE: u64 = 64 << 20;
/// Measuring the runs takes long.
const BETWEEN_MEASUREMENTS: Duration = Duration::from_secs(10);

/// Whether runs may work.
#[derive(Default)]
pub struct Disk {
    /// While it is full: when the runs were last measured.
    measured_at: tokio::sync::Mutex<Option<Instant>>,
}

impl Disk {
    /// A full disk is no run's failure. It is shown as a problem, and the runs wait.
    pub async fn has_room(&self, context: &Context) -> bool {
        let (vignoble, mut measured_at) = (&context.vignoble, self.measured_at.lock().await);
        if !is_full(vignoble) && fill_reserve(vignoble) {
            *measured_at = None;
            return context.report(PART, Ok(())).is_some();
        }
        if measured_at.is_some_and(|at| at.elapsed() < BETWEEN_MEASUREMENTS) {
            return false;
        }
        let (root, largest) = (vignoble.root.display(), largest_runs(context).await.unwrap_or_default());
        let problem =
            format!("{root} has no room left; {largest}free some, as with `aoc gc`, and the runs go on by themselves");
        context.report::<()>(PART, Err(Error::Setup(problem.clone())));
        let tell =
            || context.call_a_person(&format!("disk/{}", pinard_policy::budget::day(context.clock.now())), &problem);
        if measured_at.replace(Instant::now()).is_none() && tell().is_err() {
            shrink_reserve(vignoble, |size| size - size / 8);
            let _ = tell();
        }
        false
    }
}

/// The start of a sentence that names those which take the most; empty if there is no run.
async fn largest_runs(context: &Context) -> Result<String> {
    let (runs, vignoble) = (context.store.read(|state| state.unreaped_runs())?, context.vignoble.clone());
    let sizes = tokio::task::spawn_blocking(move || use_by_run(&vignoble, &runs)).await.map_err(Error::failed)?;
    let Some((largest, _)) = sizes.first() else { return Ok(String::new()) };
    let sizes: Vec<_> =
        sizes.iter().take(3).map(|(run, bytes)| format!("{run} takes {}", ByteSize(*bytes).display().iec())).collect();
    Ok(format!("{}. `aoc stop {largest}` ends that run and removes its worktree. Or ", sizes.join(", ")))
}

/// What each takes on this machine, the largest first. It blocks.
pub fn use_by_run(vignoble: &Vignoble, runs: &[Run]) -> Vec<(RunId, u64)> {
    let size = |run: &Run| {
        let [worktree, home] = ["worktrees", "homes"].map(|folder| vignoble.state(folder).join(run.id().as_str()));
        (run.id().clone(), used_bytes(&[worktree, home, vignoble.run_dir(run.parcelle(), run.id())]))
    };
    let mut sizes: Vec<_> = runs.iter().map(size).collect();
    sizes.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    sizes
}

/// Gives up half of what is left of the reserve, if nothing can be written otherwise.
pub fn free_reserve_if_full(vignoble: &Vignoble) {
    if is_full(vignoble) {
        shrink_reserve(vignoble, |size| size / 2);
    }
}

pub(crate) fn is_full(vignoble: &Vignoble) -> bool {
    [vignoble.state(""), vignoble.root.join("parcelles")].iter().any(|folder| free_bytes(folder) < LEAST_ROOM)
}

fn reserve(vignoble: &Vignoble) -> PathBuf {
    vignoble.state(RESERVE)
}

pub(crate) fn shrink_reserve(vignoble: &Vignoble, to: fn(u64) -> u64) {
    // Whatever needs the room says so if this fails.
    let _ =
        File::options().write(true).open(reserve(vignoble)).and_then(|file| file.set_len(to(file.metadata()?.len())));
}

/// False if there is no room for it.
fn fill_reserve(vignoble: &Vignoble) -> bool {
    let (path, wanted) = (reserve(vignoble), size_of_reserve(&vignoble.state("")));
    let held = path.metadata().map_or(0, |found| found.size());
    if held >= wanted {
        return true;
    } else if free_bytes(&path) < wanted - held + LEAST_ROOM {
        return false;
    }
    let file = File::options().create(true).write(true).truncate(false).open(&path);
    // A file system that cannot set room aside has no reserve.
    !file.is_ok_and(|file| rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, wanted) == Err(Errno::NOSPC))
}

fn size_of_reserve(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |disk| LARGEST_RESERVE.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 8))
}
