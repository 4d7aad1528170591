//! Replacing a damaged mirror with one that is built beside it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::{GitError, Mirror, names};

const PINS: &str = "refs/pinard";

impl Mirror {
    /// The mirror that is to take this one's place, once it has been fetched into. It outlasts a kill.
    pub async fn successor(&self) -> Result<Self, GitError> {
        Self::open(self.path().with_added_extension("new")).await
    }

    /// Puts `successor` in this mirror's place, with each pin whose commits can still be read.
    ///
    /// It gives the folder where the damaged mirror now is, which may hold the only copy of somebody's work.
    pub async fn replace_with(&self, successor: Self) -> Result<Option<PathBuf>, GitError> {
        let _alone = self.tracking.lock().await;
        let (path, tips) = (self.path(), successor.remote_branches().await?);
        let fetched: String = tips.values().map(|sha| format!("^{sha}\n")).collect();
        for (name, sha) in pins_in(path) {
            match successor.salvage(path, &name, &sha, &fetched).await {
                Ok(()) | Err(GitError::Failed { .. } | GitError::BadName { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let mut places = (1_u32..).map(|number| path.with_added_extension(format!("damaged-{number}")));
        let aside = places.find(|place| !place.exists()).filter(|_| path.symlink_metadata().is_ok());
        if let Some(aside) = &aside {
            fs::rename(path, aside).map_err(GitError::io(path))?;
            // It may have the only copy of an unpushed file.
            let _ = fs::rename(aside.join("lfs"), successor.path().join("lfs"));
        }
        fs::rename(successor.path(), path).map_err(GitError::io(path))?;
        Ok(aside)
    }

    async fn salvage(&self, damaged: &Path, name: &str, sha: &str, fetched: &str) -> Result<(), GitError> {
        let sha = names::sha(sha)?;
        let whole = || self.git(&["rev-list", "--objects", "--quiet", sha, "--not", "--all"]).bytes();
        if whole().await.is_err() {
            // Git splits this list at colons, unless the path is quoted.
            let objects = damaged.join("objects").display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
            let pack = self.git(&["pack-objects", "--revs", "--stdout", "--quiet", "--no-reuse-object"]);
            let pack = pack.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{objects}\""));
            let pack = pack.input(format!("{sha}\n{fetched}")).bytes().await?;
            self.git(&["index-pack", "--stdin"]).input(pack).bytes().await?;
            whole().await?;
        }
        self.git(&["update-ref", name, sha]).bytes().await.map(drop)
    }
}

/// Full name to commit, read from the files: git gives up on all refs when one of them is broken.
fn pins_in(mirror: &Path) -> BTreeMap<String, String> {
    let read = |name: &str| String::from_utf8_lossy(&fs::read(mirror.join(name)).unwrap_or_default()).into_owned();
    let packed = read("packed-refs");
    let packed = packed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| name.starts_with(PINS));
    let mut pins: BTreeMap<_, _> = packed.map(|(sha, name)| (name.to_owned(), sha.to_owned())).collect();
    let mut pending = vec![PINS.to_owned()];
    while let Some(name) = pending.pop() {
        match fs::read_dir(mirror.join(&name)) {
            Ok(entries) => pending.extend(entries.flatten().map(|it| format!("{name}/{}", it.file_name().display()))),
            Err(_) => _ = pins.insert(name.clone(), read(&name).trim().to_owned()),
        }
    }
    pins
}
