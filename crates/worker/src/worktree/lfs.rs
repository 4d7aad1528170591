//! The content of Git LFS files, on its way into a worktree and out of it.

use std::{fs, io};

use pinard_git::lfs_path;
use pinard_sandbox::Command;
use pinard_types::{Snapshot, TaskError};
use tokio_util::sync::CancellationToken;

use super::{Known, Worktree};
use crate::task_environment::io_error;

const CHECK_OUT: &str = concat!(include_str!("prelude.sh"), include_str!("lfs.sh"));

impl Worktree<'_> {
    pub(super) async fn check_out_lfs_objects(&self, known: &mut Known) -> Result<(), TaskError> {
        let Some(ids) = self.checkout.lfs_objects.as_ref().filter(|_| known.lfs_objects != self.checkout.lfs_objects)
        else {
            return Ok(());
        };
        for (id, file) in ids.iter().filter_map(|id| Some((id, self.lender()?.lfs_file(id)?))) {
            let link = self.layout.private.join(lfs_path(id).map_err(TaskError::failed)?);
            match fs::create_dir_all(link.parent().unwrap_or(&link)).and_then(|()| fs::hard_link(&file, &link)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    _ = fs::copy(&file, &link).map_err(io_error(&link))?
                }
                linked => linked.map_err(io_error(&link))?,
            }
        }
        let environment = self.offline(&self.layout.dir);
        environment.require("check out the Git LFS files", environment.script(CHECK_OUT, &[])).await?;
        known.lfs_objects.clone_from(&self.checkout.lfs_objects);
        Ok(())
    }

    /// Brings the content for a snapshot's new pointers into the mirror. One that has none is noticed at the push.
    pub(super) async fn keep_lfs_objects(&self, snapshot: &Snapshot) -> Result<(), TaskError> {
        if self.checkout.lfs_objects.is_none() {
            return Ok(());
        }
        let pushed = self.checkout.remote_branches.values().chain([&self.checkout.base]);
        let new = self.mirror.lfs_objects_added([&snapshot.state], pushed).await.map_err(TaskError::blocked)?;
        let (environment, copy) = (self.offline(&self.layout.dir), &self.layout.bundle);
        for id in new.iter().filter(|id| self.mirror.lfs_file(id).is_none()) {
            let path = lfs_path(id).map_err(TaskError::failed)?;
            let read = environment.script(r#"[ ! -f ".git/$1" ] || cat ".git/$1""#, &[&path.to_string_lossy()]);
            let read = Command { stdout_file: Some(copy.clone()), cancel: CancellationToken::new(), ..read };
            environment.require("read a Git LFS file", read).await?;
            let stored = self.mirror.store_lfs_object(id, copy).await;
            let _ = fs::remove_file(copy);
            stored.map_err(TaskError::blocked)?;
        }
        Ok(())
    }
}
