//! Repositories within the worktree. A commit of the worktree's holds none of their files.

use std::{collections::BTreeSet, ffi::OsStr, fs};

use bstr::{BString, ByteSlice};

use crate::{
    edits::{self, Edit, Edits},
    git::{Git, Result},
};

/// The paths that `.gitmodules` names.
pub(crate) fn registered(git: &Git) -> Result<BTreeSet<BString>> {
    if !git.file(b".gitmodules").is_file() {
        return Ok(BTreeSet::new());
    }
    let settings = git.records(["config", "--file", ".gitmodules", "--null", "--list"])?;
    let pairs = settings.iter().filter_map(|setting| setting.split_once_str("\n"));
    Ok(pairs.filter(|(key, _)| key.ends_with(b".path")).map(|(_, path)| path.into()).collect())
}

/// Every submodule that is checked out, at any depth, with its path from the worktree's top.
fn checked_out(git: &Git) -> Result<Vec<(BString, Git)>> {
    let mut all = vec![];
    for path in
        registered(git)?.into_iter().filter(|path| !path.split_str("/").any(|part| part == b".." || part.is_empty()))
    {
        let inner = git.within(&path);
        if path != "." && inner.dir.join(".git").exists() {
            all.extend(checked_out(&inner)?.into_iter().map(|(below, git)| (join(&path, &below), git)));
            all.push((path, inner));
        }
    }
    Ok(all)
}

fn join(folder: &[u8], path: &[u8]) -> BString {
    [folder, b"/", path].concat().into()
}

/// What is uncommitted in the submodules.
pub(crate) fn edits(git: &Git) -> Result<Edits> {
    let mut all = Edits::new();
    for (folder, inner) in checked_out(git)? {
        let diff = ["diff", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules", "HEAD", "--"];
        let mut found: Edits = edits::parse(&inner.records(diff)?).collect();
        // The worktree's own rules know the usual caches.
        let exclude = git.private("info/exclude");
        let rules = exclude.is_file().then(|| [OsStr::new("-X"), exclude.as_os_str()]).into_iter().flatten();
        let new = inner
            .records(["ls-files", "-z", "--others", "--exclude-standard"].map(OsStr::new).into_iter().chain(rules))?;
        found.extend(
            new.into_iter().filter(|path| !path.ends_with(b"/")).map(|path| (path, Edit { old: None, new: None })),
        );
        let mut now = edits::on_disk(&inner, found.keys())?;
        all.extend(
            found.into_iter().map(|(path, edit)| (join(&folder, &path), Edit { new: now.remove(&path), ..edit })),
        );
    }
    Ok(all)
}

/// Takes these edits out of the submodules, into their stashes.
pub(crate) fn stash(git: &Git, paths: &[BString]) -> Result<()> {
    let mut rest: Vec<_> = paths.iter().collect();
    for (folder, inner) in checked_out(git)? {
        let prefix = join(&folder, b"");
        let own: Vec<BString> = rest.iter().filter_map(|path| path.strip_prefix(&prefix[..])).map(Into::into).collect();
        rest.retain(|path| !path.starts_with(&prefix));
        let stash = ["-c", "user.name=Pinard", "-c", "user.email=pinard@invalid", "stash", "push", "--quiet", "-u"];
        inner.on_paths(&stash, &own)?;
    }
    Ok(())
}

/// Whether a repository that is no submodule was cloned from somewhere, and not made here.
pub(crate) fn is_a_clone(git: &Git, path: &[u8]) -> Result<bool> {
    let inner = git.within(path);
    Ok(inner.dir.join(".git").exists() && !inner.text(["remote"])?.is_empty())
}

/// Turns a repository that is no submodule into a plain folder. Its `.git` is kept in the worktree's.
pub(crate) fn dissolve(git: &Git, path: &BString) -> Result<()> {
    let own = git.file(path).join(".git");
    if own.symlink_metadata().is_ok() {
        let keep = tempfile::Builder::new().prefix("pinard-nested-").tempdir_in(git.private(""))?.keep();
        fs::rename(own, keep.join("git"))?;
    }
    git.call(["update-index", "--force-remove", "-z", "--stdin"]).input([&path[..], b"\0"].concat()).bytes().map(drop)
}
