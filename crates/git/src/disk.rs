//! Whether there is room to write. Git's own messages seldom say that there is not.

use std::path::Path;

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
