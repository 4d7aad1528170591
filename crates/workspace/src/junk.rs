//! Tells caches, dependency folders and core dumps from work. The worktree ignores the best-known names from its start.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
};

use bstr::{BString, ByteSlice};

use crate::{edits, git::Git};

/// A file by which a tool marks a folder as its own, whatever the folder is called.
const MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta/history", "CACHEDIR.TAG", "CMakeCache.txt"];

/// Folders that hold dependencies or a build's products if `setup` or planning made them. An agent's may hold source.
const GENERATED: &str =
    "_build bower_components build cache coverage deps dist env log logs obj out target tmp vendor venv";
/// A new folder with more files than this was filled by a tool, whatever it is called.
const MOST_BY_HAND: usize = 1000;
/// A planner's trial in a folder such as `.github` or `cache` has no more files than this.
const MOST_IN_A_TRIAL: usize = 20;

/// The folder, with a final slash, that a new file at `path` marks as a tool's. A test's inputs are somebody's work.
pub(crate) fn marked_folder(path: &[u8]) -> Option<BString> {
    let folder = MARKS.iter().find_map(|mark| path.strip_suffix(mark.as_bytes())).filter(|it| it.ends_with(b"/"))?;
    let is_for_inputs =
        |name: &[u8]| ["fixtures", "test"].iter().any(|it| name.trim_with(|c| c == '_').starts_with_str(it));
    (!folder.split_str("/").any(is_for_inputs)).then(|| folder.into())
}

/// The folders that hold these new files and are left out whole, whatever is put there later. `is_new` says of a folder
/// that git tracks nothing in it.
pub(crate) fn generated_folders(
    files: &[BString],
    by_setup: bool,
    is_new: impl Fn(&[u8]) -> bool,
) -> BTreeSet<BString> {
    let mut counts = BTreeMap::<_, usize>::new();
    files.iter().flat_map(|path| folders_of(path)).for_each(|folder| *counts.entry(folder).or_default() += 1);
    let is_generated = |folder: &&[u8]| {
        let (name, count) = (folder.rsplit_str("/").nth(1).unwrap_or_default(), counts[folder]);
        let is_named_so = name.starts_with(b".") || GENERATED.split(' ').any(|it| name == it.as_bytes());
        is_new(folder)
            && (count > MOST_BY_HAND || name == b"venv" || (is_named_so && (by_setup || count > MOST_IN_A_TRIAL)))
    };
    let by_name = files.iter().filter_map(|path| folders_of(path).find(is_generated)).map(BString::from);
    by_name.chain(files.iter().filter_map(|path| marked_folder(path)).filter(|folder| is_new(folder))).collect()
}

/// Whether a file is more likely written by a program than by an agent: a log, a database, an object file.
pub(crate) fn is_a_product(git: &Git, path: &[u8]) -> bool {
    path.ends_with(b".log") || edits::is_binary(&start_of(git, path))
}

/// The first bytes of a plain file.
fn start_of(git: &Git, path: &[u8]) -> Vec<u8> {
    let mut start = vec![];
    if git.file(path).symlink_metadata().is_ok_and(|it| it.is_file()) {
        // What cannot be read is left to git, which says why.
        _ = File::open(git.file(path)).and_then(|file| file.take(8000).read_to_end(&mut start));
    }
    start
}

/// The folders above a path, outermost first, each with a final slash.
pub(crate) fn folders_of(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|slash| &path[..=slash])
}

/// Whether a new file is what a crash leaves: a core dump, or one of Java's reports.
pub(crate) fn is_a_dump(git: &Git, path: &[u8]) -> bool {
    let name = path.rsplit_str("/").next().unwrap_or_default();
    let is_javas = |(start, end): (&str, &str)| name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes());
    // The file's type is in its ELF header, in either byte order.
    let is_a_core = |start: &[u8]| start.starts_with(b"\x7fELF") && matches!(start.get(16..18), Some([4, 0] | [0, 4]));
    [("hs_err_pid", ".log"), ("java_pid", ".hprof")].into_iter().any(is_javas)
        || (name.contains_str("core") && is_a_core(&start_of(git, path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_left_out_whole_by_its_mark_or_by_its_name() {
        let files = [
            "py/pyvenv.cfg",
            "pyvenv.cfg",
            "my-pyvenv.cfg",
            "tests/fixtures/a/pyvenv.cfg",
            "src/CACHEDIR.TAG",
            "a/vendor/b/build/c",
            ".gems/x",
            ".github/new.yml",
            "generated/api.py",
            "build",
        ];
        let found =
            generated_folders(&files.map(BString::from), true, |folder| folder != b"src/" && folder != b".github/");
        assert_eq!(Vec::from_iter(found), [".gems/", "a/vendor/", "py/"]);

        let many =
            |folder: &'static str, count| (0..count).map(move |number| BString::from(format!("{folder}/{number}")));
        let files: Vec<_> =
            many(".gitlab", 2).chain(many("deps", 21)).chain(many("a", 1000)).chain(many("b", 1001)).collect();
        assert_eq!(Vec::from_iter(generated_folders(&files, false, |_| true)), ["b/", "deps/"]);
    }
}
