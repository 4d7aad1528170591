//! Finds the conflicts that are still open.
//!
//! Git leaves no marker in a binary file, a link, or a file that one side deleted, so any `git add` would pass for its
//! resolution. Such a file is replaced with a few lines that do have markers, and say how to choose.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use bstr::{BString, ByteSlice};

use crate::{
    edits::{self, Entry},
    git::{Git, Result},
    history,
};

/// A comment in MERGE_MSG, which a snapshot keeps. From then on a file without markers has been resolved.
const MARKED: &str = "# Pinard has put markers in every file in conflict.";
const CHOICE: &str = "<<<<<<< ours
Both sides changed this file, and git could not merge it.
To keep our version: git checkout --ours -- FILE
=======
To keep theirs: git checkout --theirs -- FILE
To keep neither, or a side that deleted it: git rm --force FILE
`git show :2:FILE` and `git show :3:FILE` print the two versions.
>>>>>>> theirs
";

/// Finds a marker, and what is left of those lines if only their markers are taken out.
const SIGNS: &str = "-G^(<{7,}|>{7,}) |^Both sides changed this file, and git could not merge it";

/// The paths that the index has in conflict, each with the versions of our side and of theirs.
fn unmerged(git: &Git) -> Result<BTreeMap<BString, [Option<Entry>; 2]>> {
    let mut all = BTreeMap::<_, [Option<Entry>; 2]>::new();
    for (path, entry, stage) in edits::parse_index(&git.call(["ls-files", "--unmerged", "-z"]).bytes()?) {
        let sides = all.entry(path).or_default();
        if let 2 | 3 = stage {
            sides[usize::from(stage - 2)] = Some(entry);
        }
    }
    Ok(all)
}

/// The files that still need an agent, after a merge of Pinard's or of its own, a cherry-pick or a stash.
pub(crate) fn open(git: &Git) -> Result<Vec<String>> {
    if ["rebase-merge", "rebase-apply"].iter().any(|name| git.private(name).exists()) {
        return Ok(vec!["(a rebase is unfinished: continue it or abort it)".into()]);
    }
    let unmerged = unmerged(git)?;
    let mut open = BTreeSet::new();
    if !unmerged.is_empty() {
        mark(git, &unmerged)?;
        let is_a_submodule = |sides: &[Option<Entry>; 2]| sides.iter().flatten().any(Entry::is_gitlink);
        open.extend(unmerged.iter().filter(|(_, sides)| is_a_submodule(sides)).map(|(path, _)| path.clone()));
    }
    let merging = merging(git)?;
    if !unmerged.is_empty() || !merging.is_empty() {
        let sides: Vec<_> = merging.iter().map(String::as_str).chain(["HEAD"]).collect();
        let mut marked = with_new_markers(git, &sides, None)?;
        // Outside a merge, a marker elsewhere may be a test's input.
        marked.retain(|path| !merging.is_empty() || unmerged.contains_key(path));
        open.extend(marked);
    }
    Ok(open.iter().map(ToString::to_string).collect())
}

/// The files that still have the markers that one of the `merges` committed, as of `head`.
pub(crate) fn committed(git: &Git, merges: &[history::Commit], head: &str) -> Result<Vec<String>> {
    let mut open = BTreeSet::new();
    for merge in merges {
        let sides: Vec<_> = merge.parents.iter().map(String::as_str).collect();
        let then = with_new_markers(git, &sides, Some(&merge.id))?;
        if !then.is_empty() {
            open.extend(&then & &with_new_markers(git, &sides, Some(head))?);
        }
    }
    Ok(open.iter().map(ToString::to_string).collect())
}

/// The commits that are being merged into HEAD.
pub(crate) fn merging(git: &Git) -> Result<Vec<String>> {
    Ok(git.read_private("MERGE_HEAD")?.to_string().lines().map(Into::into).collect())
}

/// The files whose markers come from none of the `sides`, in a commit or else in the working tree.
fn with_new_markers(git: &Git, sides: &[&str], commit: Option<&str>) -> Result<BTreeSet<BString>> {
    let mut common: Option<BTreeSet<_>> = None;
    for side in sides {
        let diff = ["diff", "-z", "--name-only", "--no-renames", "--no-textconv", "--text", SIGNS, side];
        let files = git.records(diff.into_iter().chain(commit).chain(["--"]))?.into_iter().collect();
        common = Some(common.map_or_else(|| BTreeSet::clone(&files), |so_far| &so_far & &files));
    }
    Ok(common.unwrap_or_default())
}

/// Puts markers in the files that git has left as one side has them, unless that has been done for this merge.
fn mark(git: &Git, unmerged: &BTreeMap<BString, [Option<Entry>; 2]>) -> Result<()> {
    let message = git.read_private("MERGE_MSG")?;
    if message.contains_str(MARKED) {
        return Ok(());
    }
    let on_disk = edits::on_disk(git, unmerged.keys())?;
    for (path, sides) in unmerged {
        let Some(found) = on_disk.get(path).filter(|found| sides.iter().flatten().any(|side| side == *found)) else {
            continue;
        };
        // Of two text files git leaves markers, so a task has chosen this side.
        let is_plain = |side: &Option<Entry>| side.as_ref().is_some_and(|side| side.mode.starts_with("100"));
        let never_merges = || -> Result<bool> {
            let value =
                git.call(["check-attr", "-z", "--stdin", "merge"]).input([&path[..], b"\0"].concat()).bytes()?;
            Ok(value.ends_with(b"\0unset\0") || value.ends_with(b"\0binary\0"))
        };
        let other = sides.iter().flatten().find(|side| *side != found);
        let is_binary = |entry| edits::content(git, entry).map(|content| edits::is_binary(&content));
        if !sides.iter().all(is_plain) || is_binary(Some(found))? || is_binary(other)? || never_merges()? {
            fs::remove_file(git.file(path))?;
            fs::write(git.file(path), CHOICE)?;
        }
    }
    git.write_private("MERGE_MSG", [&message[..], b"\n", MARKED.as_bytes(), b"\n"].concat())
}
