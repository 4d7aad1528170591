//! Watches what a sandbox uses. That holds on any Linux, with or without [a cgroup](crate::cgroup).

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::DiskQuota;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Bubblewrap's process 1.
pub(crate) const OWN_PROCESSES: u64 = 1;
/// How far a command can get past its number of processes between two looks.
const SPARE_PROCESSES: u64 = 1024;

/// What a command may use, with all that it starts.
#[derive(Debug, Clone)]
pub struct Limits {
    /// In bytes, with swap, shared memory and the files in memory.
    pub memory: u64,
    /// Threads count too.
    pub processes: u64,
    /// The commands of one task share it.
    pub disk: Arc<DiskQuota>,
}

/// What there can be too much of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Memory,
    Processes,
    Disk,
}

impl Limits {
    /// For the sandbox's first shell. If the machine runs out of memory after all, the kernel picks the task.
    pub(crate) fn script(&self) -> String {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        // An older kernel would count the user's processes outside the sandbox too. dash has another letter than bash.
        let most = self.processes.saturating_add(SPARE_PROCESSES);
        let cap = if version >= vec![5, 14] { format!("ulimit -u {most} || ulimit -p {most};") } else { String::new() };
        format!("{{ echo 1000 >/proc/self/oom_score_adj; {cap} }} 2>/dev/null;")
    }

    /// Returns when the sandbox of that bubblewrap, which has to stand by now, is over a limit.
    pub(crate) async fn watch(&self, bubblewrap: u32, is_tmp_in_memory: bool) -> Resource {
        let disk = |limits: &Self, root: &Path| {
            let unlinked = || unlinked_bytes(&Vec::from_iter(processes_in(&root.join("proc"))));
            limits.disk.is_exceeded_with(unlinked).then_some(Resource::Disk)
        };
        // Apart, since measuring a large tree takes longer than filling the memory.
        tokio::select! {
            resource = self.keep_looking(bubblewrap, move |limits, root| limits.exceeded(root, is_tmp_in_memory)) => resource,
            resource = self.keep_looking(bubblewrap, disk) => resource,
        }
    }

    async fn keep_looking(
        &self,
        bubblewrap: u32,
        exceeded: impl Fn(&Self, &Path) -> Option<Resource> + Copy + Send + 'static,
    ) -> Resource {
        let mut root = None;
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let (limits, known) = (self.clone(), root.take());
            let look = tokio::task::spawn_blocking(move || {
                let root: PathBuf = known.or_else(|| root_of(bubblewrap))?;
                Some((exceeded(&limits, &root), root))
            });
            match look.await {
                Ok(Some((Some(resource), _))) => return resource,
                Ok(Some((None, found))) => root = Some(found),
                _ => {}
            }
        }
    }

    fn exceeded(&self, root: &Path, is_tmp_in_memory: bool) -> Option<Resource> {
        let processes: Vec<_> = processes_in(&root.join("proc")).collect();
        let statuses: Vec<_> = processes.iter().map(|process| read(&process.join("status"))).collect();
        let total = |fields: &[&str]| statuses.iter().map(|status| sum_of(status, fields)).sum::<u64>();
        if total(&["Threads"]) > self.processes.saturating_add(OWN_PROCESSES) {
            return Some(Resource::Processes);
        }
        let in_memory = ["dev", "tmp"].into_iter().filter(|folder| *folder == "dev" || is_tmp_in_memory);
        let files: u64 = in_memory.map(|folder| used_bytes(&root.join(folder))).sum();
        let is_too_much = |own: u64, shared: u64| (own << 10) + files.max(shared << 10) > self.memory;
        if is_too_much(total(&["RssAnon", "VmSwap"]), total(&["RssShmem"])) {
            // That has counted a page once for each process that shares it. The exact figures take longer to get.
            let exact =
                processes.iter().zip(&statuses).map(|(process, status)| match read(&process.join("smaps_rollup")) {
                    exact if exact.contains("Pss_Anon") => {
                        [&["Pss_Anon", "SwapPss"][..], &["Pss_Shmem"]].map(|it| sum_of(&exact, it))
                    }
                    _ => [&["RssAnon", "VmSwap"][..], &["RssShmem"]].map(|it| sum_of(status, it)),
                });
            let [own, shared] = exact.fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]]);
            if is_too_much(own, shared) {
                return Some(Resource::Memory);
            }
        }
        None
    }
}

/// The sandbox's root folder, by way of its process 1.
fn root_of(bubblewrap: u32) -> Option<PathBuf> {
    let is_its_child = |process: &PathBuf| sum_of(&read(&process.join("status")), &["PPid"]) == u64::from(bubblewrap);
    Some(processes_in(Path::new("/proc")).find(is_its_child)?.join("root"))
}

fn processes_in(proc: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(proc).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)).map(|it| it.path())
}

/// Empty if the process has ended. A process can give itself a name that is not UTF-8.
fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// Adds up the lines `Field: 12 kB` with those names.
pub(crate) fn sum_of(text: &str, fields: &[&str]) -> u64 {
    let values = text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| fields.contains(name));
    values.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).sum()
}

fn used_bytes(mount: &Path) -> u64 {
    rustix::fs::statvfs(mount).map_or(0, |it| it.f_blocks.saturating_sub(it.f_bfree) * it.f_frsize)
}

/// Of the files that are deleted and still open, which no folder shows.
fn unlinked_bytes(processes: &[PathBuf]) -> u64 {
    let open = processes.iter().flat_map(|process| fs::read_dir(process.join("fd"))).flatten().flatten();
    let unlinked = open.flat_map(|link| fs::metadata(link.path())).filter(|file| file.is_file() && file.nlink() == 0);
    unlinked.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)).collect::<BTreeMap<_, _>>().values().sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Confinement, Ending, Kind};

    async fn ending(script: &str) -> Ending {
        let (home, tmp) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let disk = Arc::new(DiskQuota::new(vec![home.path().into(), tmp.path().into()], 10_000_000));
        let (limits, tmp) = (Some(Limits { memory: 50_000_000, processes: 30, disk }), Some(tmp.path().into()));
        let confinement = Confinement { limits, tmp, ..Confinement::new(Kind::Bubblewrap, home.path()) };
        let command = Command { timeout: Some(Duration::from_secs(60)), ..Command::shell(script, home.path()) };
        confinement.run(command).await.unwrap().ending
    }

    #[tokio::test]
    #[ignore = "needs bubblewrap"]
    async fn what_is_used_counts_wherever_it_is_kept() {
        let write = "head -c 70000000 /dev/zero";
        for (script, resource) in [
            (
                "for _ in 1 2 3 4; do { head -c 20000000 /dev/zero; sleep 600; } | tail & done; wait".into(),
                Resource::Memory,
            ),
            (format!("{write} >/dev/shm/a; sleep 600"), Resource::Memory),
            ("for _ in $(seq 90); do (setsid sleep 600 &); done; sleep 600".into(), Resource::Processes),
            (format!("{write} >/tmp/a; sleep 600"), Resource::Disk),
            (format!("exec >a; rm a; {write}; sleep 600"), Resource::Disk),
            ("seq 4000 | xargs touch; sleep 600".into(), Resource::Disk),
        ] {
            assert_eq!(ending(&script).await, Ending::Exceeded(resource), "{script}");
        }
        let modest =
            "head -c 5000000 /dev/zero >a; seq 10 | xargs -P 10 -n 1 true; test $(cat /proc/self/oom_score_adj) = 1000";
        assert_eq!(ending(modest).await, Ending::Exited(0));
    }
}
