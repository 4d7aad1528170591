//! The differences between two sets of files.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::{
    git::{Git, Result, records, terminated},
    history::Commit,
};

/// A file as a commit or the index has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: String,
    pub id: String,
}

/// What became of one path. None is an absent file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub(crate) type Edits = BTreeMap<BString, Edit>;

impl Entry {
    pub fn is_gitlink(&self) -> bool {
        self.mode == "160000"
    }
}

/// From one commit or tree to another.
pub(crate) fn between(git: &Git, from: &str, to: &str) -> Result<Edits> {
    if from == to {
        return Ok(Edits::new());
    }
    let output = git.ask(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to])?;
    Ok(parse(&records(&output.unwrap_or_default())).collect())
}

/// What a commit itself changes. For a merge, that is in the files that differ from every parent's.
pub(crate) fn of_commit(git: &Git, commit: &Commit) -> Result<Edits> {
    let Some((first, others)) = commit.parents.split_first() else { return Ok(Edits::new()) };
    let mut edits = between(git, first, &commit.id)?;
    for other in others {
        let beyond = between(git, other, &commit.id)?;
        edits.retain(|path, _| beyond.contains_key(path));
    }
    Ok(edits)
}

/// Reads git's raw diff format: `:old-mode new-mode old-id new-id status`, then the path.
pub(crate) fn parse(records: &[BString]) -> impl Iterator<Item = (BString, Edit)> {
    let entry = |mode: &str, id: &str| (mode != "000000").then(|| Entry { mode: mode.into(), id: id.into() });
    records.as_chunks().0.iter().filter_map(move |[row, path]| {
        match row.to_str().ok()?.trim_start_matches(['\n', ':']).split(' ').collect::<Vec<_>>()[..] {
            [old_mode, new_mode, old, new, _] => {
                Some((path.clone(), Edit { old: entry(old_mode, old), new: entry(new_mode, new) }))
            }
            _ => None,
        }
    })
}

/// Reads `git ls-files --stage -z`: each path with its entry and its stage.
pub(crate) fn parse_index(output: &[u8]) -> impl Iterator<Item = (BString, Entry, u8)> {
    output.split_str("\0").filter_map(|record| {
        let (row, path) = record.split_once_str("\t")?;
        let [mode, id, stage] = row.to_str().ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some((path.into(), Entry { mode: mode.into(), id: id.into() }, stage.parse().ok()?))
    })
}

/// What these files of the working tree would be if they were added. It stores nothing, and skips what is no file.
pub(crate) fn on_disk<'a>(git: &Git, paths: impl IntoIterator<Item = &'a BString>) -> Result<BTreeMap<BString, Entry>> {
    let is_a_file = |path: &&BString| git.file(path).symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink());
    let input = terminated(paths.into_iter().filter(is_a_file));
    if input.is_empty() {
        return Ok(BTreeMap::new());
    }
    let scratch = tempfile::tempdir()?;
    let call = |args: &[&str]| git.call(args).env("GIT_INDEX_FILE", scratch.path().join("index"));
    let add = ["-c", "core.safecrlf=false", "update-index", "--add", "--info-only", "-z", "--stdin"];
    call(&add).input(input).bytes()?;
    Ok(parse_index(&call(&["ls-files", "--stage", "-z"]).bytes()?).map(|(path, entry, _)| (path, entry)).collect())
}

/// A file's bytes. Those of a submodule are its commit's id, and an absent file has none.
pub(crate) fn content(git: &Git, entry: Option<&Entry>) -> Result<Vec<u8>> {
    match entry {
        None => Ok(vec![]),
        Some(entry) if entry.is_gitlink() => Ok(entry.id.clone().into()),
        Some(entry) => Ok(git.ask(&["cat-file", "blob", &entry.id])?.unwrap_or_default()),
    }
}

pub(crate) fn is_of_a_binary(git: &Git, edit: &Edit) -> Result<bool> {
    Ok(is_binary(&content(git, edit.new.as_ref().or(edit.old.as_ref()))?))
}

/// As git decides it.
pub(crate) fn is_binary(content: &[u8]) -> bool {
    content.iter().take(8000).any(|byte| *byte == 0)
}
