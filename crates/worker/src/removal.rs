//! Removes a folder that a task has had its way with.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use pinard_types::TaskError;

use crate::task_environment::io_error;

/// Removes a folder, if it is there, and follows no symlink.
pub(crate) async fn remove(folder: &Path) -> Result<(), TaskError> {
    let owned = folder.to_owned();
    let removal = tokio::task::spawn_blocking(move || match fs::remove_dir_all(&owned) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Go's module cache, for one, makes its folders read-only.
        Err(_) => make_writable(&owned).and_then(|()| fs::remove_dir_all(&owned)),
        Ok(()) => Ok(()),
    });
    removal.await.map_err(io::Error::other).flatten().map_err(io_error(folder))
}

fn make_writable(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata()?.is_dir() {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}
