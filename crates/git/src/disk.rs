//! What takes room on the disk, and whether there is any left. Git's own messages seldom say that there is not.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// With fewer bytes free than this, a disk counts as full.
pub const LEAST_ROOM: u64 = 2 << 20;

/// So it does with room for fewer files than this.
const LEAST_FILES: u64 = 32;

/// What is free on the disk that holds `path`, or would. A disk that does not say has no limit.
pub fn free_bytes(path: &Path) -> u64 {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    match disk {
        Some(disk) if disk.f_files > 0 && disk.f_favail < LEAST_FILES => 0,
        Some(disk) if disk.f_blocks > 0 => disk.f_bavail.saturating_mul(disk.f_frsize),
        _ => u64::MAX,
    }
}

/// What these files and folders take on the disk. It follows no symlink, counts a file with several names once, and
/// passes over what it may not read. It blocks.
pub fn used_bytes(paths: &[PathBuf]) -> u64 {
    let (mut pending, mut linked, mut bytes) = (paths.to_vec(), HashSet::new(), 0);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.is_dir() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        } else if found.nlink() > 1 && !linked.insert(found.ino()) {
            continue;
        }
        bytes += found.blocks() * 512;
    }
    bytes
}
