//! How much this machine has, or lets this process use.

use std::{fs, path::Path};

use crate::limits::sum_of;

/// The bytes of memory that this machine has, or that its container or service may use, if it says.
pub fn machine_memory() -> Option<u64> {
    let installed = sum_of(&fs::read_to_string("/proc/meminfo").ok()?, &["MemTotal"]) << 10;
    [own_limit("memory.max"), own_limit("memory.limit_in_bytes")].into_iter().flatten().chain([installed]).min()
}

/// How many processes and threads this process's container or service may have.
pub fn machine_processes() -> Option<u64> {
    own_limit("pids.max")
}

/// The lowest value of that file in this process's cgroup and those above it, in either version of cgroups.
fn own_limit(file: &str) -> Option<u64> {
    lowest(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?, file)
}

fn lowest(mount: &Path, listed: &str, file: &str) -> Option<u64> {
    let own = listed.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    let own = own.filter(|(controller, _)| file.starts_with(controller));
    let folders =
        own.flat_map(|(controller, path)| Path::new(path).ancestors().map(move |it| mount.join(controller).join(it)));
    folders.filter_map(|folder| fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_a_process_is_its_own() {
        let mount = tempfile::tempdir().unwrap();
        for (folder, value) in [("a/b", "max"), ("a", "500"), ("", "900"), ("c", "1"), ("pids", "70")] {
            fs::create_dir_all(mount.path().join(folder)).unwrap();
            fs::write(mount.path().join(folder).join("pids.max"), format!("{value}\n")).unwrap();
        }
        let found =
            ["0::/a/b\n", "0::/\n", "5:cpu:/c\n4:pids:/docker/x\n", ""].map(|it| lowest(mount.path(), it, "pids.max"));
        assert_eq!(found, [Some(500), Some(900), Some(70), None]);
    }
}
