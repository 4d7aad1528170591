//! A root folder of the user's, such as an unpacked image, in place of the machine's.
//!
//! Its links lead somewhere only inside the sandbox, so none is followed here.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// One entry of a folder.
pub(crate) enum Entry {
    Folder,
    File,
    Link(PathBuf),
}

/// The entries of the folder that is at `folder` inside, by their paths inside.
pub(crate) fn entries(rootfs: &Path, folder: &Path) -> Vec<(PathBuf, Entry)> {
    let entry = |found: fs::DirEntry| {
        let kind = found.file_type().ok()?;
        let entry = match fs::read_link(found.path()) {
            Ok(target) => Entry::Link(target),
            Err(_) if kind.is_dir() => Entry::Folder,
            Err(_) => kind.is_file().then_some(Entry::File)?,
        };
        Some((folder.join(found.file_name()), entry))
    };
    fs::read_dir(outside(rootfs, folder)).into_iter().flatten().flatten().filter_map(entry).collect()
}

/// Where a path of the sandbox's is on this machine.
pub(crate) fn outside(rootfs: &Path, path: &Path) -> PathBuf {
    rootfs.join(path.strip_prefix("/").unwrap_or(path))
}

/// The usual `PATH`, and what its `/etc/environment` sets.
pub(crate) fn variables(rootfs: &Path) -> BTreeMap<String, OsString> {
    let file = rootfs.join("etc/environment");
    let is_its_own = file.canonicalize().is_ok_and(|real| real == file);
    let text = if is_its_own { fs::read_to_string(file).unwrap_or_default() } else { String::new() };
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    let set = lines
        .filter(|(name, _)| !name.starts_with('#'))
        .map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\''])));
    [("PATH", PATH)].into_iter().chain(set).map(|(name, value)| (name.into(), value.into())).collect()
}
