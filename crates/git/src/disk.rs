//! Whether there is room to write. Git's own messages seldom say that there is not.

use std::path::Path;

/// With fewer bytes free than this, a disk counts as full.
pub const LEAST_ROOM: u64 = 2 << 20;

/// What is free on the disk that holds `path`, or would. A disk that does not say has no limit.
pub fn free_bytes(path: &Path) -> u64 {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    disk.filter(|disk| disk.f_blocks > 0).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}
