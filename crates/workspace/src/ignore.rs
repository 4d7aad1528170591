//! The worktree's own ignore rules, in `.git/info/exclude`.

use std::{collections::BTreeSet, fs::OpenOptions, io::Write};

use bstr::{BString, ByteSlice};

use crate::git::{Git, Result};

const FILE: &str = "info/exclude";

/// The rule for exactly this file, or for this folder if it ends in a slash.
fn rule(path: &BString) -> Vec<u8> {
    let escaped = path.iter().flat_map(|&byte| match byte {
        b'[' | b']' | b'*' | b'?' | b'\\' | b' ' => vec![b'\\', byte],
        b'\n' | b'\r' => vec![b'?'],
        _ => vec![byte],
    });
    [b'/'].into_iter().chain(escaped).collect()
}

/// Those of the paths that have no rule of their own.
pub(crate) fn not_yet(git: &Git, paths: impl IntoIterator<Item = BString>) -> Result<Vec<BString>> {
    let rules = git.read_private(FILE)?;
    let rules: BTreeSet<_> = rules.lines().collect();
    Ok(paths.into_iter().filter(|path| !rules.contains(&rule(path)[..])).collect())
}

/// Has git ignore these paths.
pub(crate) fn add(git: &Git, paths: impl IntoIterator<Item = BString>) -> Result<()> {
    let new = not_yet(git, paths)?;
    if new.is_empty() {
        return Ok(());
    }
    write(git, git.read_private(FILE)?.lines().map(Vec::from).chain(new.iter().map(rule)))
}

/// A `!` rule in a project's .gitignore outranks ours, but not one in the folder itself. This gives the untracked files
/// that git still sees.
pub(crate) fn enforce(git: &Git, folders: &BTreeSet<BString>) -> Result<Vec<BString>> {
    let list = || git.records(["ls-files", "-z", "--others", "--exclude-standard"]);
    let visible = list()?;
    let mut overridden = folders.iter().filter(|folder| visible.iter().any(|path| path.starts_with(folder))).peekable();
    if overridden.peek().is_none() {
        return Ok(visible);
    }
    for folder in overridden {
        let file = git.file(folder).join(".gitignore");
        OpenOptions::new().create(true).append(true).open(file)?.write_all(b"\n*\n")?;
    }
    list()
}

/// Takes back [`add`].
pub(crate) fn remove<'a>(git: &Git, paths: impl IntoIterator<Item = &'a BString>) -> Result<()> {
    let unwanted: BTreeSet<_> = paths.into_iter().map(rule).collect();
    write(git, git.read_private(FILE)?.lines().map(Vec::from).filter(|line| !unwanted.contains(line)))
}

fn write(git: &Git, lines: impl Iterator<Item = Vec<u8>>) -> Result<()> {
    git.write_private(FILE, lines.flat_map(|line| line.into_iter().chain([b'\n'])).collect::<Vec<_>>())
}

/// The untracked files and folders that the project's own rules do not ignore.
pub(crate) fn hidden_by_pinard(git: &Git) -> Result<Vec<BString>> {
    git.records([
        "ls-files",
        "-z",
        "--others",
        "--directory",
        "--no-empty-directory",
        "--exclude-per-directory=.gitignore",
    ])
}
