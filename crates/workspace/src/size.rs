//! The sizes at which a change is more likely a mistake than work.

use std::collections::BTreeSet;

use bstr::BString;

use crate::{
    edits::Edit,
    git::{Git, Result},
    objections::list,
};

const MOST_FILES: usize = 500;
const LARGEST_FILE: u64 = 10_000_000;
const MOST_BYTES: u64 = 50_000_000;

/// What is implausible about the size of these edits.
pub(crate) fn objections<'a>(
    git: &Git,
    edits: impl Iterator<Item = (&'a BString, &'a Edit)> + Clone,
) -> Result<Vec<String>> {
    let old: BTreeSet<_> = edits.clone().filter_map(|(_, edit)| Some(&edit.old.as_ref()?.id)).collect();
    let new: BTreeSet<_> = edits.clone().filter_map(|(_, edit)| Some(&edit.new.as_ref()?.id)).collect();
    // A file that has only moved counts for nothing.
    let has_moved = |edit: &Edit| match (&edit.old, &edit.new) {
        (None, Some(entry)) => old.contains(&entry.id),
        (Some(entry), None) => new.contains(&entry.id),
        _ => false,
    };
    let edits: Vec<_> = edits.filter(|(_, edit)| !has_moved(edit)).collect();
    let is_written = |edit: &Edit| edit.old.as_ref().map(|it| &it.id) != edit.new.as_ref().map(|it| &it.id);
    let written: Vec<_> = edits
        .iter()
        .filter(|(_, edit)| is_written(edit))
        .filter_map(|(path, edit)| Some((*path, edit.new.as_ref()?)))
        .collect();
    let mut sizes = vec![];
    if !written.is_empty() {
        let ids: String = written.iter().map(|(_, entry)| format!("{}\n", entry.id)).collect();
        let rows = git.call(["cat-file", "--batch-check=%(objectsize)"]).input(ids).text()?;
        sizes.extend(rows.lines().map(|size| size.parse().unwrap_or(0)));
    }
    let (mut reasons, total) = (vec![], sizes.iter().sum::<u64>());
    if edits.len() > MOST_FILES {
        let sample = edits.iter().step_by(edits.len().div_ceil(3)).map(|(path, _)| *path);
        reasons.push(format!("It changes {} files, such as {}.", edits.len(), list(sample)));
    }
    let large: Vec<_> =
        written.iter().zip(&sizes).filter(|(_, size)| **size > LARGEST_FILE).map(|((path, _), _)| *path).collect();
    if !large.is_empty() {
        reasons.push(format!("It writes {} MB, with files of over 10 MB: {}.", total / 1_000_000, list(large)));
    } else if total > MOST_BYTES {
        reasons.push(format!("It writes {} MB.", total / 1_000_000));
    }
    Ok(reasons)
}
