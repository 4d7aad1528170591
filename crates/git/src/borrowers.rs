//! Who relies on objects that no ref may keep.
//!
//! A worktree can use any commit that it has ever been shown, also after the forge has dropped its branch. So each run
//! has a file that lists those.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use crate::{GitError, Mirror};

/// How often a lock is tried. Waiting for it in the kernel could not be cancelled.
const BETWEEN_TRIES: Duration = Duration::from_millis(20);

/// Until it is dropped, no object is removed.
pub struct InUse(#[expect(dead_code, reason = "it is only held")] Option<File>);

impl Mirror {
    /// For whoever stores or finds an object, until a ref or a borrower's list keeps it.
    pub async fn in_use(&self) -> InUse {
        InUse(self.lock_objects(File::try_lock_shared).await)
    }

    /// None if it stays in use for longer than `patience`.
    pub(crate) async fn unused(&self, patience: Duration) -> Option<File> {
        tokio::time::timeout(patience, self.lock_objects(File::try_lock)).await.ok()?
    }

    async fn lock_objects(&self, lock: fn(&File) -> Result<(), TryLockError>) -> Option<File> {
        let folder = File::open(self.path().join("objects")).ok()?;
        loop {
            match lock(&folder) {
                Ok(()) => return Some(folder),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(BETWEEN_TRIES).await,
                Err(TryLockError::Error(_)) => return None,
            }
        }
    }

    /// Starts a run's list, before it is shown anything.
    pub fn add_borrower(&self, run: &str) -> Result<(), GitError> {
        let folder = self.borrowers();
        let made =
            fs::create_dir_all(&folder).and_then(|()| File::options().create(true).append(true).open(folder.join(run)));
        made.map(drop).map_err(GitError::io(folder))
    }

    /// False for a run that is older than the lists, or than this mirror. Nobody knows what it has been shown.
    pub fn has_borrower(&self, run: &str) -> bool {
        self.borrowers().join(run).exists()
    }

    /// Adds to a run's list, if it has one.
    pub fn note_shown<'a>(&self, run: &str, ids: impl IntoIterator<Item = &'a String>) -> Result<(), GitError> {
        let path = self.borrowers().join(run);
        let noted = fs::read_to_string(&path).and_then(|text| {
            let mut known: HashSet<_> = text.lines().collect();
            // Each begins its line, since a kill may have cut the last one short.
            let new: String =
                ids.into_iter().filter(|id| known.insert(id.as_str())).map(|id| format!("\n{id}")).collect();
            if new.is_empty() {
                return Ok(());
            }
            let mut file = File::options().append(true).open(&path)?;
            file.write_all(new.as_bytes()).and_then(|()| file.sync_data())
        });
        unless_missing(noted).map_err(GitError::io(path))
    }

    /// For a run whose worktree is gone.
    pub fn remove_borrower(&self, run: &str) -> Result<(), GitError> {
        let path = self.borrowers().join(run);
        unless_missing(fs::remove_file(&path)).map_err(GitError::io(path))
    }

    /// The runs that have a list.
    pub fn borrowing_runs(&self) -> Result<Vec<String>, GitError> {
        let names = |entries: fs::ReadDir| entries.map(|it| Ok(it?.file_name().display().to_string())).collect();
        unless_missing(fs::read_dir(self.borrowers()).and_then(names)).map_err(GitError::io(self.borrowers()))
    }

    /// All that the lists name.
    pub(crate) fn shown(&self) -> Result<BTreeSet<String>, GitError> {
        let mut ids = BTreeSet::new();
        for path in self.borrowing_runs()?.into_iter().map(|run| self.borrowers().join(run)) {
            let text = unless_missing(fs::read_to_string(&path)).map_err(GitError::io(path))?;
            ids.extend(text.lines().filter(|id| matches!(id.len(), 40 | 64)).map(str::to_owned));
        }
        Ok(ids)
    }

    fn borrowers(&self) -> PathBuf {
        self.path().join("borrowers")
    }
}

pub(crate) fn unless_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}
