//! Counts what a task writes. An ordinary user can set no quota, so its folders are measured.
//!
//! That takes long in a large tree. So it is done when the disk has lost enough room to matter, and else seldom.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use parking_lot::Mutex;

/// The most that is kept free for the daemon and the other tasks. On a fuller disk, it is a tenth of what was free.
const RESERVE: u64 = 1 << 30;
/// What a file is taken to cost at least, since it takes an inode.
const LEAST_FILE: u64 = 4096;
/// Room that others free can hide a loss, so the folders are measured this often in any case.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// The pause is also this many times as long as the last measuring took.
const PAUSE_FACTOR: u32 = 100;

/// How much may be written to some folders, from now on.
#[derive(Debug)]
pub struct DiskQuota {
    folders: Vec<PathBuf>,
    limit: u64,
    since: SystemTime,
    /// For each folder, at the start.
    free: Vec<u64>,
    last: Mutex<Measurement>,
}

#[derive(Debug)]
struct Measurement {
    /// For each folder.
    free: Vec<u64>,
    /// What was last measured, and what the disks have lost since.
    at_most: u64,
    due: Instant,
}

impl DiskQuota {
    pub fn new(folders: Vec<PathBuf>, limit: u64) -> Self {
        let free: Vec<_> = folders.iter().map(|folder| free_bytes(folder)).collect();
        let last = Mutex::new(Measurement { free: free.clone(), at_most: 0, due: Instant::now() + LEAST_PAUSE });
        // The clock that dates files lags by a tick.
        Self { folders, limit, since: SystemTime::now() - Duration::from_millis(10), free, last }
    }

    /// The bytes of the files in those folders that have changed since then. It blocks.
    pub fn written_since(folders: &[PathBuf], since: SystemTime) -> u64 {
        Self { since, ..Self::new(folders.into(), 0) }.written().0
    }

    /// Whether too much is written. It measures only if the disks' loss could mean that, and then it blocks.
    pub(crate) fn is_exceeded(&self) -> bool {
        self.measure(false, || 0)
    }

    /// The same, for a caller that can wait for the measuring that is due from time to time.
    pub(crate) fn is_exceeded_with(&self, unlinked: impl FnOnce() -> u64) -> bool {
        self.measure(true, unlinked)
    }

    fn measure(&self, can_wait: bool, unlinked: impl FnOnce() -> u64) -> bool {
        let mut last = self.last.lock();
        let free: Vec<_> = self.folders.iter().map(|folder| free_bytes(folder)).collect();
        let lost = last.free.iter().zip(&free).map(|(before, now)| before.saturating_sub(*now)).max().unwrap_or(0);
        let allowed = self.free.iter().zip(&free).map(|(first, now)| share(*first, *now)).fold(self.limit, u64::min);
        (last.free, last.at_most) = (free, last.at_most.saturating_add(lost));
        let (began, guess) = (Instant::now(), last.at_most);
        if guess <= allowed && !(can_wait && began >= last.due) {
            return false;
        }
        drop(last);
        let (written, is_whole) = self.written();
        // A folder that a task has made unreadable may hold all that was lost.
        let written = (written + unlinked()).max(if is_whole { 0 } else { guess });
        let mut last = self.last.lock();
        last.at_most = written + last.at_most.saturating_sub(guess);
        last.due = began + LEAST_PAUSE.max(began.elapsed() * PAUSE_FACTOR);
        written > allowed
    }

    /// The bytes of what has changed, and whether every folder could be read. It follows no link.
    fn written(&self) -> (u64, bool) {
        let since = self.since.duration_since(UNIX_EPOCH).unwrap_or_default();
        let since = (since.as_secs().cast_signed(), i64::from(since.subsec_nanos()));
        let is_outermost = |it: &&PathBuf| !self.folders.iter().any(|other| other != *it && it.starts_with(other));
        let (mut pending, mut bytes, mut is_whole) =
            (Vec::from_iter(self.folders.iter().filter(is_outermost).cloned()), 0, true);
        let mut unless_gone = |error: io::Error| is_whole &= error.kind() == io::ErrorKind::NotFound;
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).map_err(&mut unless_gone).into_iter().flatten().flatten() {
                let Ok(file) = entry.metadata().map_err(&mut unless_gone) else { continue };
                if (file.ctime(), file.ctime_nsec()) >= since {
                    bytes += (file.blocks() * 512).max(LEAST_FILE) / file.nlink().max(1);
                }
                pending.extend(file.is_dir().then(|| entry.path()));
            }
        }
        (bytes, is_whole)
    }
}

/// How much a task may have written to a disk that had `first` bytes free at its start.
///
/// At the reserve, only the task that has taken most of the room is stopped. If the disk goes on filling, others are.
fn share(first: u64, free: u64) -> u64 {
    match RESERVE.min(first / 10) {
        reserve if free >= reserve => u64::MAX,
        reserve if free >= reserve / 4 => (first - free) / 2,
        reserve => reserve,
    }
}

/// A disk that runs out of inodes is as full as one that runs out of blocks.
fn free_bytes(folder: &Path) -> u64 {
    match rustix::fs::statvfs(folder) {
        Ok(disk) if disk.f_blocks > 0 => {
            let in_files = if disk.f_files > 0 { disk.f_favail.saturating_mul(LEAST_FILE * 4) } else { u64::MAX };
            disk.f_bavail.saturating_mul(disk.f_frsize).min(in_files)
        }
        _ => u64::MAX,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filling_disk_stops_the_task_that_took_most_of_it_before_any_other() {
        assert_eq!([2 << 30, 1 << 29, 1 << 27].map(|free| share(50 << 30, free) >> 30), [u64::MAX >> 30, 24, 1]);
        assert_eq!([100, 80, 10].map(|free| share(1000, free)), [u64::MAX, 460, 100]);
    }
}
