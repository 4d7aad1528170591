//! Finding tasks' processes. Without Linux's /proc, none are found.

use std::{fs, path::Path};

use crate::world::eventually;

/// The processes that work in `folder` and do not end. One that was just killed may take a moment to go.
pub async fn lasting_in(folder: &Path) -> Vec<String> {
    let gone = eventually(async || working_in(folder).is_empty().then_some(())).await;
    gone.map_or_else(|| working_in(folder), |()| vec![])
}

pub fn working_in(folder: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let found = processes.filter(|process| process.file_name().to_string_lossy().parse::<u32>().is_ok());
    let found = found.filter_map(|process| {
        let cwd = fs::read_link(process.path().join("cwd")).ok()?;
        // A worktree is renamed to `.<run>.old` before it is removed.
        let cwd = cwd.to_str()?.replace(" (deleted)", "").replace("/worktrees/.", "/worktrees/").replace(".old", "");
        Path::new(&cwd).starts_with(folder).then_some(())?;
        let command = fs::read_to_string(process.path().join("cmdline")).ok()?.replace('\0', " ");
        Some(format!("the process {} ({})", process.file_name().display(), command.trim()))
    });
    found.collect()
}
