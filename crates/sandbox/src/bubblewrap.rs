//! A confinement as bubblewrap's arguments.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::{Confinement, rootfs, rootfs::Entry};

const TMP: &str = "/tmp";

/// Where a path really leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Resolved {
    pub real: PathBuf,
    pub is_folder: bool,
}

/// Follows a path's symlinks on this machine.
pub(crate) fn resolve(path: &Path) -> Option<Resolved> {
    path.canonicalize().ok().map(|real| Resolved { is_folder: real.is_dir(), real })
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Mount {
    ReadOnly,
    Writable,
    EmptyFolder,
    UnreadableFile,
    Link(PathBuf),
    /// Read-only, from that path.
    From(PathBuf),
    Proc,
    Dev,
}

/// Sorted by path, which puts each folder before what lies in it: the order in which they must be mounted.
type Mounts = BTreeMap<PathBuf, Mount>;

/// Bubblewrap's options. `system` is shown read-only, and `resolve` is all that is known of the machine.
pub(crate) fn arguments(
    confinement: &Confinement,
    system: &[PathBuf],
    cwd: &Path,
    resolve: impl Fn(&Path) -> Option<Resolved>,
) -> Vec<OsString> {
    let mut arguments = Vec::new();
    let mut add = |option: &str, values: &[&Path]| {
        arguments.push(option.into());
        arguments.extend(values.iter().map(OsString::from));
    };
    add("--unshare-all", &[]);
    if confinement.network {
        add("--share-net", &[]);
    }
    add("--die-with-parent", &[]);
    add("--new-session", &[]);
    add("--cap-drop", &["ALL".as_ref()]);
    let mut mounts = mounts(confinement, system, resolve);
    if let Some(root) = &confinement.rootfs {
        lay_under(&mut mounts, root, "/".as_ref());
    }
    for (path, mount) in &mounts {
        match mount {
            Mount::ReadOnly => add("--ro-bind", &[path, path]),
            Mount::Writable => add("--bind", &[path, path]),
            Mount::EmptyFolder => match confinement.tmp.as_ref().filter(|_| path == Path::new(TMP)) {
                Some(folder) => add("--bind", &[folder, path]),
                None => add("--tmpfs", &[path]),
            },
            Mount::UnreadableFile => add("--ro-bind", &["/dev/null".as_ref(), path]),
            Mount::Link(target) => add("--symlink", &[target, path]),
            Mount::From(source) => add("--ro-bind", &[source, path]),
            Mount::Proc => add("--proc", &[path]),
            Mount::Dev => add("--dev", &[path]),
        }
    }
    // Otherwise a write outside would seem to work, and be lost.
    for (path, _) in mounts.iter().filter(|(path, mount)| **mount == Mount::EmptyFolder && *path != Path::new(TMP)) {
        add("--remount-ro", &[path]);
    }
    if !mounts.contains_key(Path::new("/")) {
        add("--remount-ro", &["/".as_ref()]);
    }
    add("--chdir", &[cwd]);
    arguments
}

/// Everything is mounted at its real path, so that a symlink is no way round what is hidden.
fn mounts(confinement: &Confinement, system: &[PathBuf], resolve: impl Fn(&Path) -> Option<Resolved>) -> Mounts {
    let mut mounts = Mounts::from([(TMP.into(), Mount::EmptyFolder)]);
    let mut links = BTreeMap::new();
    let read_only = system.iter().chain(&confinement.read_only).map(|path| (path, Mount::ReadOnly));
    let writable = confinement.writable.iter().chain([&confinement.home]).map(|path| (path, Mount::Writable));
    for (path, mount) in read_only.chain(writable) {
        let Some(Resolved { real, .. }) = resolve(path) else { continue };
        if real != *path && path.is_absolute() && !path.iter().any(|part| part == "..") {
            links.insert(path.clone(), real.clone());
        }
        mounts.insert(real, mount);
    }
    mounts.extend([("/proc".into(), Mount::Proc), ("/dev".into(), Mount::Dev)]);

    let mut hidden: Vec<_> = confinement.hidden.iter().filter_map(|path| resolve(path)).collect();
    hidden.sort_by(|a, b| a.real.cmp(&b.real));
    for Resolved { real, is_folder } in hidden {
        let is_shown = matches!(nearest(&mounts, &real), Some((_, Mount::ReadOnly | Mount::Writable)));
        // The very folder that the command is to work in cannot be hidden from it.
        if is_shown && mounts.get(&real) != Some(&Mount::Writable) {
            mounts.insert(real, if is_folder { Mount::EmptyFolder } else { Mount::UnreadableFile });
        }
    }
    for (path, real) in links {
        // Within a folder that is shown, the host's own link is there already.
        if !mounts.contains_key(&path) && matches!(nearest(&mounts, &path), None | Some((_, Mount::EmptyFolder))) {
            mounts.insert(path, Mount::Link(real));
        }
    }
    let anchors = anchors(&mounts);
    mounts.extend(anchors.into_iter().map(|folder| (folder, Mount::Writable)));
    mounts
}

/// Adds a folder of the root folder's. It is shown entry by entry where another mount needs a place in it.
fn lay_under(mounts: &mut Mounts, root: &Path, folder: &Path) {
    for (path, entry) in rootfs::entries(root, folder) {
        let is_in_the_way = mounts.keys().any(|other| other.starts_with(&path));
        match entry {
            Entry::Folder if is_in_the_way && !mounts.contains_key(&path) => lay_under(mounts, root, &path),
            _ if is_in_the_way => {}
            Entry::Link(target) => _ = mounts.insert(path, Mount::Link(target)),
            _ => _ = mounts.insert(path.clone(), Mount::From(rootfs::outside(root, &path))),
        }
    }
}

/// The writable folders on the way to another mount. A mount point cannot be renamed, so mounting them stops one
/// command from moving a protected file to where the next would find it bare.
fn anchors(mounts: &Mounts) -> Vec<PathBuf> {
    let between = |path: &Path| match nearest(mounts, path.parent()?)? {
        (outer, Mount::Writable) => {
            Some(path.ancestors().skip(1).take_while(|folder| *folder != outer).map(Path::to_owned).collect::<Vec<_>>())
        }
        _ => None,
    };
    mounts.keys().filter_map(|path| between(path)).flatten().collect()
}

/// The mount at `path`, or the closest one above it.
fn nearest<'a>(mounts: &'a Mounts, path: &Path) -> Option<(&'a PathBuf, &'a Mount)> {
    path.ancestors().find_map(|folder| mounts.get_key_value(folder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    /// A machine where `/bin` and `/srv` are symlinks, and a name with a dot is a file.
    fn machine(path: &Path) -> Option<Resolved> {
        let real = path.to_str()?.replace("/bin", "/usr/bin").replace("/srv", "/opt");
        (!real.contains("missing")).then(|| Resolved { is_folder: !real.contains('.'), real: real.into() })
    }

    fn line(confinement: &Confinement) -> String {
        let system = ["/usr", "/bin", "/opt", "/missing"].map(PathBuf::from);
        arguments(confinement, &system, "/w".as_ref(), machine).join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_hidden_folder_is_covered_after_what_holds_it_and_before_what_is_shown_in_it() {
        let confinement = Confinement {
            writable: vec!["/opt/pinard/tree".into()],
            hidden: vec!["/srv/pinard".into(), "/opt/pinard/key.pem".into(), "/not/shown".into()],
            ..Confinement::new(Kind::Bubblewrap, "/h")
        };
        assert_eq!(
            line(&confinement),
            "--unshare-all --die-with-parent --new-session --cap-drop ALL --symlink /usr/bin /bin --dev /dev \
             --bind /h /h --ro-bind /opt /opt --tmpfs /opt/pinard --bind /opt/pinard/tree /opt/pinard/tree \
             --proc /proc --tmpfs /tmp --ro-bind /usr /usr --ro-bind /usr/bin /usr/bin --remount-ro /opt/pinard \
             --remount-ro / --chdir /w"
        );
    }

    #[test]
    fn the_network_is_shared_only_on_request() {
        let closed = Confinement::new(Kind::Bubblewrap, "/h");
        assert!(!line(&closed).contains("--share-net"));
        assert!(line(&Confinement { network: true, ..closed }).starts_with("--unshare-all --share-net"));
    }
}
