//! The bare repository itself: making it, and fixing it after a kill.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::Mutex;

use crate::{GitError, program::Git};

/// Kept in the mirror's own file too, so that a person's git does not prune what worktrees borrow.
const CONFIG: [(&str, &str); 3] = [("gc.auto", "0"), ("maintenance.auto", "false"), ("gc.pruneExpire", "never")];

/// The daemon's bare copy of one repository.
#[derive(Debug, Clone)]
pub struct Mirror {
    path: Arc<Path>,
    /// Held while the record of the remote's refs is changed.
    pub(crate) tracking: Arc<Mutex<()>>,
    pub(crate) first_fetch: Arc<Mutex<()>>,
}

impl Mirror {
    /// Opens the mirror, and creates it if it is missing.
    ///
    /// It removes the lock files that a kill left, so call it only while nothing else uses the mirror.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, GitError> {
        let mirror = Self::at(path);
        let path = mirror.path();
        fs::create_dir_all(path).and_then(|()| remove_leftovers(path)).map_err(GitError::io(path))?;
        // The last key is written last, and each step before it can be repeated.
        let is_configured = fs::read_to_string(path.join("config")).is_ok_and(|text| text.contains("pruneExpire"));
        if !is_configured || !["HEAD", "objects", "refs"].iter().all(|name| path.join(name).exists()) {
            check_version(&mirror.git(&["version"]).text().await?)?;
            mirror.git(&["init", "--quiet", "--bare", "--template=", "--initial-branch=main"]).bytes().await?;
            for (key, value) in CONFIG {
                mirror.git(&["config", key, value]).bytes().await?;
            }
        }
        Ok(mirror)
    }

    /// Names a mirror that exists already.
    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = std::path::absolute(&path).unwrap_or_else(|_| PathBuf::from(path.as_ref()));
        Self { path: path.into(), tracking: Arc::default(), first_fetch: Arc::default() }
    }

    /// The mirror's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn git(&self, args: &[&str]) -> Git {
        Git::new(&self.path, args)
    }
}

/// Removes lock files and half-received objects. A git that is just being ended may be removing them too.
fn remove_leftovers(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match remove_if_left_over(folder, &entry?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed?,
        }
    }
    Ok(())
}

fn remove_if_left_over(folder: &Path, entry: &fs::DirEntry) -> io::Result<()> {
    let (name, is_objects) = (entry.file_name().to_string_lossy().into_owned(), folder.ends_with("objects"));
    let is_left_over = name.ends_with(".lock")
        || (name == "packed-refs.new" && folder.join("objects").is_dir())
        || (name.starts_with("tmp_") && folder.ends_with("objects/pack"));
    match entry.file_type()?.is_dir() {
        true if is_objects && name.starts_with("tmp_objdir-") => fs::remove_dir_all(entry.path()),
        // The folders of loose objects are many, and hold no lock.
        true if is_objects && name.len() == 2 => Ok(()),
        true => remove_leftovers(&entry.path()),
        false if is_left_over => fs::remove_file(entry.path()),
        false => Ok(()),
    }
}

fn check_version(said: &str) -> Result<(), GitError> {
    let numbers: Vec<u32> = said.split([' ', '.']).filter_map(|part| part.parse().ok()).take(2).collect();
    if numbers.len() == 2 && numbers < vec![2, 34] {
        return Err(GitError::NoGit(format!("{said} is too old")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_git_is_refused() {
        assert!(check_version("git version 2.9.5").is_err());
        for said in ["git version 2.34.1", "git version 2.39.5 (Apple Git-154)", "git version 3.0.0"] {
            assert!(check_version(said).is_ok(), "{said}");
        }
    }
}
