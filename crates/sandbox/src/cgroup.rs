//! A cgroup for each command, where the service manager has delegated one to this process.
//!
//! The kernel then holds a command to its limits at once, and counts memory that [no look](crate::limits) finds.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use crate::{Limits, Resource, limits::OWN_PROCESSES};

static DELEGATED: OnceLock<PathBuf> = OnceLock::new();

/// Takes over this process's cgroup, if that is delegated. Call it before any other process is started.
///
/// Says whether commands now get cgroups.
pub fn claim_cgroup() -> io::Result<bool> {
    let listed = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let Some(own) = listed.lines().find_map(|line| line.strip_prefix("0::/")) else { return Ok(false) };
    let folder = Path::new("/sys/fs/cgroup").join(own);
    // systemd's marks, from its version 251 on.
    let has_mark = |name: &&str| rustix::fs::getxattr(&folder, *name, &mut [0; 8][..]).is_ok();
    if !["user.delegate", "trusted.delegate"].iter().any(has_mark) || !claim(&folder, std::process::id())? {
        return Ok(false);
    }
    DELEGATED.get_or_init(|| folder);
    Ok(true)
}

/// A cgroup with processes of its own can give no controller to its children, so this process moves into one of them.
fn claim(folder: &Path, process: u32) -> io::Result<bool> {
    let read = |name: &str| fs::read_to_string(folder.join(name));
    let controllers = read("cgroup.controllers")?;
    let has = |wanted: &&str| controllers.split_whitespace().any(|name| name == *wanted);
    if !["memory", "pids"].iter().all(has) || read("cgroup.procs")?.trim() != process.to_string() {
        return Ok(false);
    }
    fs::create_dir_all(folder.join("pinard"))?;
    fs::write(folder.join("pinard/cgroup.procs"), process.to_string())?;
    fs::write(folder.join("cgroup.subtree_control"), "+memory +pids")?;
    Ok(true)
}

/// One command's.
pub(crate) struct Cgroup(PathBuf);

impl Cgroup {
    /// None if there is none to be had. The command is watched in any case.
    pub fn new(limits: &Limits) -> Option<Self> {
        Self::within(DELEGATED.get()?, limits).ok()
    }

    fn within(parent: &Path, limits: &Limits) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let folder = parent.join(format!("command-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&folder)?;
        let cgroup = Self(folder);
        let set = |name: &str, value: u64| fs::write(cgroup.0.join(name), value.to_string());
        set("memory.max", limits.memory)?;
        set("memory.oom.group", 1)?;
        // The outer bubblewrap is in it too.
        set("pids.max", limits.processes.saturating_add(OWN_PROCESSES + 1))?;
        // A kernel that does not count swap lacks the file.
        let _ = set("memory.swap.max", 0);
        Ok(cgroup)
    }

    /// The file that a process writes its id to, to join.
    pub fn entrance(&self) -> PathBuf {
        self.0.join("cgroup.procs")
    }

    /// The limit that the kernel has enforced, if any.
    pub fn exceeded(&self) -> Option<Resource> {
        let has_happened = |file: &str, event: &str| {
            let events = fs::read_to_string(self.0.join(file)).unwrap_or_default();
            events.lines().filter_map(|line| line.split_once(' ')).any(|(name, count)| name == event && count != "0")
        };
        let memory = has_happened("memory.events", "oom_kill").then_some(Resource::Memory);
        memory.or(has_happened("pids.events", "max").then_some(Resource::Processes))
    }
}

impl Drop for Cgroup {
    /// It can be removed only when its killed processes are gone.
    fn drop(&mut self) {
        let is_busy = |folder: &Path| fs::remove_dir(folder).is_err_and(|it| it.kind() == io::ErrorKind::ResourceBusy);
        let folder = std::mem::take(&mut self.0);
        if is_busy(&folder) {
            let _ = std::thread::Builder::new().spawn(move || {
                (0..100).take_while(|_| is_busy(&folder)).for_each(|_| std::thread::sleep(Duration::from_millis(100)));
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::DiskQuota;

    /// Plain files stand in for the kernel's, so this shows only what is read and written.
    #[test]
    fn only_a_cgroup_with_nobody_else_in_it_is_claimed_and_a_commands_gets_its_limits() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (controllers, processes, is_claimed) in
            [("cpu pids\n", "7\n", false), ("memory pids\n", "7\n8\n", false), ("cpu memory pids\n", "7\n", true)]
        {
            fs::write(path("cgroup.controllers"), controllers).unwrap();
            fs::write(path("cgroup.procs"), processes).unwrap();
            assert_eq!((claim(folder.path(), 7).unwrap(), path("pinard").exists()), (is_claimed, is_claimed));
        }
        let limits = Limits { memory: 1000, processes: 10, disk: Arc::new(DiskQuota::new(vec![], 1)) };
        let cgroup = Cgroup::within(folder.path(), &limits).unwrap();
        let values = ["memory.max", "pids.max"].map(|name| fs::read_to_string(cgroup.0.join(name)).unwrap());
        assert_eq!(values, ["1000", "12"]);
        fs::write(cgroup.0.join("memory.events"), "max 3\noom 0\noom_kill 0\n").unwrap();
        assert_eq!(cgroup.exceeded(), None);
        fs::write(cgroup.0.join("pids.events"), "max 1\n").unwrap();
        assert_eq!(cgroup.exceeded(), Some(Resource::Processes));
    }
}
