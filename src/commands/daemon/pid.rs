//! Which process the daemon is. The number counts only while its file is locked, so a stale one is never signalled.

use std::{
    fs::{File, TryLockError},
    io,
    io::Write,
};

use pinard_config::Vignoble;
use pinard_daemon::VignobleLock;

use crate::failure::{Failure, Outcome};

const FILE: &str = "daemon.pid";

/// Names this process as the daemon, for as long as it lives.
pub fn claim(vignoble: &Vignoble, _only_daemon: &VignobleLock) -> Outcome {
    let path = vignoble.state(FILE);
    let claimed = File::create(&path).and_then(|mut file| {
        file.write_all(format!("{}\n", std::process::id()).as_bytes())?;
        file.lock().map(|()| file)
    });
    // The system lifts the lock when the process is gone, and that is what `stop` waits for.
    claimed.map(std::mem::forget).map_err(Failure::at(&path))
}

/// A daemon that could not start leaves no number behind.
pub fn withdraw(vignoble: &Vignoble) {
    let _ = std::fs::remove_file(vignoble.state(FILE));
}

/// The daemon's process id, if there is a daemon.
pub fn read(vignoble: &Vignoble) -> Option<u32> {
    let file = File::open(vignoble.state(FILE)).ok()?;
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    io::read_to_string(file).ok().filter(|_| is_held)?.trim().parse().ok()
}
