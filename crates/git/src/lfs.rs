//! The content of Git LFS files. It is kept in the mirror's `lfs/objects`, and the `git-lfs` program carries it to and
//! from the forge.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};

use crate::{GitError, Mirror, Remote, names, program::Git};

/// What can be downloaded again is kept for this long.
const SPARE_FOR: Duration = Duration::from_hours(24);

/// The id in a blob that is a pointer.
pub(crate) fn pointed_at(blob: &[u8]) -> Option<String> {
    let mut lines = str::from_utf8(blob).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1\n")?.lines();
    lines.find_map(|line| line.strip_prefix("oid sha256:")).filter(|id| is_an_id(id)).map(Into::into)
}

fn is_an_id(id: &str) -> bool {
    id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Where an object is below a folder that git-lfs reads, such as `.git`.
pub fn lfs_path(id: &str) -> Result<PathBuf, GitError> {
    if !is_an_id(id) {
        return Err(GitError::BadName { what: "id of a Git LFS object", name: id.into() });
    }
    Ok(["lfs/objects", &id[..2], &id[2..4], id].iter().collect())
}

impl Mirror {
    /// Whether one of the commit's .gitattributes gives any file to Git LFS.
    pub async fn uses_lfs(&self, sha: &str) -> Result<bool, GitError> {
        let search = self.git(&[
            "grep",
            "--quiet",
            "--fixed-strings",
            "filter=lfs",
            names::sha(sha)?,
            "--",
            ":(glob)**/.gitattributes",
        ]);
        search.env("GIT_LITERAL_PATHSPECS", "0").holds().await
    }

    /// The object's file, if the mirror has it.
    pub fn lfs_file(&self, id: &str) -> Option<PathBuf> {
        Some(self.path().join(lfs_path(id).ok()?)).filter(|file| file.is_file())
    }

    /// The same, for a blob that may be a pointer.
    pub fn lfs_file_for(&self, blob: &[u8]) -> Option<PathBuf> {
        self.lfs_file(&pointed_at(blob)?)
    }

    /// The objects that the files of these commits point at.
    pub async fn lfs_objects_at(&self, commits: &BTreeSet<String>) -> Result<BTreeSet<String>, GitError> {
        let trees = commits.iter().map(|sha| Ok(format!("{}^{{tree}}\n", names::sha(sha)?)));
        self.lfs_objects(trees.collect::<Result<_, GitError>>()?).await
    }

    /// Those that are new in `wanted`, and in the commits between `known` and them.
    pub async fn lfs_objects_added<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a String>,
        known: impl IntoIterator<Item = &'a String>,
    ) -> Result<BTreeSet<String>, GitError> {
        let revisions = wanted.into_iter().map(|id| ("", id)).chain(known.into_iter().map(|id| ("^", id)));
        let revisions = revisions.map(|(sign, id)| Ok(format!("{sign}{}\n", names::sha(id)?)));
        self.lfs_objects(revisions.collect::<Result<_, GitError>>()?).await
    }

    /// Those that only the runs' pins lead to.
    pub async fn unpushed_lfs_objects(&self) -> Result<BTreeSet<String>, GitError> {
        self.lfs_objects_added(self.all_pins().await?.values(), self.fetched_refs().await?.values()).await
    }

    async fn lfs_objects(&self, revisions: String) -> Result<BTreeSet<String>, GitError> {
        let filters = ["--filter=object:type=blob", "--filter=blob:limit=1024", "--filter-provided-objects"];
        let list = self.git(
            &[&["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"][..], &filters].concat(),
        );
        let blobs = self
            .git(&["cat-file", "--buffer", "--batch=%(objectsize)"])
            .input(list.input(revisions).bytes().await?)
            .bytes()
            .await?;
        let mut rest = &blobs[..];
        let next = || {
            let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
            let (blob, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(blob)
        };
        Ok(std::iter::from_fn(next).filter_map(pointed_at).collect())
    }

    /// Takes in an object from a place that is not trusted, and says whether the file has that id's content.
    pub async fn store_lfs_object(&self, id: &str, file: &Path) -> Result<bool, GitError> {
        let (id, file, path) = (id.to_owned(), file.to_owned(), self.path().join(lfs_path(id)?));
        let store = move || {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let (mut copy, mut hash) = (tempfile::NamedTempFile::new_in(folder)?, Sha256::new());
            io::copy(&mut File::open(file)?, &mut copy)?;
            io::copy(&mut copy.reopen()?, &mut hash)?;
            if hex::encode(hash.finalize()) != id {
                return Ok(false);
            }
            copy.as_file().sync_all()?;
            copy.persist(&path).map(|_| true).map_err(|it| it.error)
        };
        tokio::task::spawn_blocking(store)
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(GitError::io(self.path().join("lfs")))
    }

    /// Downloads the content of a commit's files.
    pub async fn fetch_lfs(&self, remote: &Remote, sha: &str) -> Result<(), GitError> {
        let ran = remote.run_lfs(self.lfs(&["fetch", &remote.url, names::sha(sha)?])?).await?;
        if ran.code == Some(0) { Ok(()) } else { Err(remote.lfs_failure(&ran)) }
    }

    /// Uploads what a push of `sha` needs. It gives the server's refusal, if there is one.
    pub(crate) async fn upload_lfs(&self, remote: &Remote, sha: &str) -> Result<Option<String>, GitError> {
        if !self.path().join("lfs").exists() {
            return Ok(None);
        }
        let new = self.lfs_objects_added([&sha.to_owned()], self.fetched_refs().await?.values()).await?;
        let new: Vec<_> = new.iter().filter(|id| self.lfs_file(id).is_some()).map(String::as_str).collect();
        for ids in new.chunks(500) {
            let ran = remote.run_lfs(self.lfs(&[&["push", "--object-id", &remote.url], ids].concat())?).await?;
            match remote.lfs_failure(&ran) {
                _ if ran.code == Some(0) => {}
                error if error.is_transient() => return Err(error),
                error => return Ok(Some(error.to_string())),
            }
        }
        Ok(None)
    }

    fn lfs(&self, args: &[&str]) -> Result<Git, GitError> {
        which::which("git-lfs").map_err(|_| GitError::NoLfs)?;
        let git = self
            .git(&[&["lfs"], args].concat())
            .setting("lfs.locksverify", "false")
            .setting("lfs.transfer.maxretries", "1");
        // It writes its hooks wherever they are looked for.
        Ok(git.setting("core.hooksPath", &self.path().join("lfs/hooks").to_string_lossy()))
    }

    /// Keeps what the forge lacks, what a worktree has a link to, and what is recent.
    pub(crate) async fn drop_spare_lfs_objects(&self) -> Result<(), GitError> {
        let mut files = vec![self.path().join("lfs/objects")];
        for _ in 0..3 {
            files = files.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
        }
        let is_old = |found: fs::Metadata| {
            found.nlink() == 1 && found.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > SPARE_FOR))
        };
        files.retain(|file| file.metadata().is_ok_and(is_old));
        if !files.is_empty() {
            let unpushed = self.unpushed_lfs_objects().await?;
            files.retain(|file| !unpushed.contains(&file.file_name().unwrap_or_default().display().to_string()));
        }
        files.iter().try_for_each(|file| fs::remove_file(file).map_err(GitError::io(file)))
    }
}
