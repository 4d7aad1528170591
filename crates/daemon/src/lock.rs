//! Taking possession of a vignoble.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::Write,
    os::unix::fs::DirBuilderExt,
    time::Duration,
};

use pinard_config::Vignoble;
use pinard_runner::{Error, Result};

/// The lock that gives a vignoble one daemon. It ends with the process, however that ends.
#[derive(Debug)]
pub struct VignobleLock(File);

impl VignobleLock {
    /// Takes the lock, and makes `.state/` if need be.
    pub async fn take(vignoble: &Vignoble) -> Result<Self> {
        let (folder, path) = (vignoble.state(""), vignoble.state("daemon.lock"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| Error::io(&folder, error))?;
        // A vignoble is often kept in git, and this folder holds secrets. A full disk is reported elsewhere.
        let _ = File::create_new(folder.join(".gitignore")).and_then(|mut file| file.write_all(b"*\n"));
        let file = File::options().create(true).append(true).open(&path).map_err(|error| Error::io(&path, error))?;
        // A command that only asks whether a daemon runs holds the lock for a moment.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(Error::io(&path, error)),
            }
        }
        Err(Error::Setup(format!("another daemon is running on {}; stop it first", vignoble.root.display())))
    }
}

impl Drop for VignobleLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.0.unlock();
    }
}

/// Whether a daemon has the vignoble.
pub fn is_running(vignoble: &Vignoble) -> bool {
    File::open(vignoble.state("daemon.lock"))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
