//! The folders and files that are kept for one run.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use pinard_types::{RunId, TaskError};

use crate::{Managed, removal, task_environment::io_error};

/// Tasks write only to `dir`, `home` and `scratch`. No run's id starts with a dot, so the names beside `dir` are free.
pub(super) struct Layout {
    pub dir: PathBuf,
    /// A worktree that is being made.
    pub staging: PathBuf,
    /// A worktree that was destroyed, with its files kept until the run ends, or one that is being removed.
    aside: PathBuf,
    /// Holds those below.
    pub private: PathBuf,
    pub home: PathBuf,
    pub setup_done: PathBuf,
    /// It exists once a task has been let into the worktree or the home.
    pub touched: PathBuf,
    pub bundle: PathBuf,
    /// What a sandboxed worktree borrows.
    pub objects: PathBuf,
    pub scratch: PathBuf,
}

impl Layout {
    pub fn new(worktrees: &Path, homes: &Path, run: &RunId) -> Self {
        let private = homes.join(run.as_str());
        Self {
            dir: worktrees.join(run.as_str()),
            staging: worktrees.join(format!(".{run}.new")),
            aside: worktrees.join(format!(".{run}.old")),
            home: private.join("home"),
            setup_done: private.join("setup-done"),
            touched: private.join("touched"),
            objects: private.join("objects"),
            scratch: private.join("tmp"),
            bundle: private.join("snapshot.bundle"),
            private,
        }
    }

    /// Makes the home and the folder for worktrees, and resolves their symlinks.
    pub fn create(folders: &Managed, run: &RunId) -> Result<Self, TaskError> {
        let real = |folder: &Path| {
            fs::create_dir_all(folder).and_then(|()| fs::canonicalize(folder)).map_err(io_error(folder))
        };
        let layout = Self::new(&real(&folders.worktrees)?, &real(&folders.homes)?, run);
        DirBuilder::new().recursive(true).mode(0o700).create(&layout.home).map_err(io_error(&layout.home))?;
        Ok(layout)
    }

    /// Takes the worktree's name from it in one step, so that a half-removed one is never trusted.
    pub async fn set_aside(&self) -> Result<(), TaskError> {
        if self.dir.symlink_metadata().is_ok() {
            removal::remove(&self.aside).await?;
            fs::rename(&self.dir, &self.aside).map_err(io_error(&self.dir))?;
        }
        Ok(())
    }

    pub async fn remove(&self) -> Result<(), TaskError> {
        self.set_aside().await?;
        for folder in [&self.aside, &self.staging, &self.private] {
            removal::remove(folder).await?;
        }
        Ok(())
    }
}
