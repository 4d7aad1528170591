//! What has to be shown of the user's home for the programs on the `PATH` to run, and no more than that.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use super::names_in;

/// An installation's code. Beside it lie settings that may hold a login: pip.conf, .condarc, uv-receipt.toml, etc/npmrc.
const CODE: &str =
    "bin lib lib64 libexec include share pyvenv.cfg ssl/cacert.pem ssl/cert.pem ssl/certs ssl/openssl.cnf
    boot conf/logging conf/logging.properties conf/security";
/// How the folder with the headers and libraries of conda's compilers ends.
const SYSROOT: &str = "-conda-linux-gnu";
/// How many links and interpreters are followed from one program.
const MOST_HOPS: usize = 10;

/// Files and folders outside the system's.
#[derive(Debug, Clone, Default)]
pub(crate) struct Installations {
    pub shown: BTreeSet<PathBuf>,
    /// Files with secrets, such as the scripts that activate a virtual environment, where people export theirs.
    pub hidden: BTreeSet<PathBuf>,
}

impl Installations {
    /// Those behind the folders of `path`, and behind each program in the folders `own`. Nothing in `known` is listed.
    pub(super) fn find(path: &[PathBuf], own: &[PathBuf], home: Option<&Path>, known: &[PathBuf]) -> Self {
        let mut search = Search { home, known, found: Self::default() };
        for folder in path {
            search.add_installation(folder, false);
        }
        for folder in own.iter().filter(|folder| folder.is_dir()) {
            search.found.shown.insert(folder.clone());
            names_in(folder).for_each(|name| search.follow(&folder.join(name)));
        }
        // What `pip install --user` has put there, for its scripts in ~/.local/bin.
        search.found.shown.extend(home.into_iter().flat_map(user_sites));
        search.found
    }
}

/// The folders of `pip install --user`, one for each version of Python.
pub fn user_sites(home: &Path) -> Vec<PathBuf> {
    let lib = home.join(".local/lib");
    let pythons = names_in(&lib).filter(|name| name.starts_with("python"));
    pythons.map(|name| lib.join(name).join("site-packages")).filter(|folder| folder.is_dir()).collect()
}

struct Search<'a> {
    home: Option<&'a Path>,
    known: &'a [PathBuf],
    found: Installations,
}

impl Search<'_> {
    fn is_known(&self, path: &Path) -> bool {
        self.known.iter().any(|known| path.starts_with(known))
    }

    /// Adds what a program in `bin` needs, if that folder is part of a Python, Node, conda or Go installation.
    /// Where a program of the user's leads there, a `lib` beside it is sign enough.
    fn add_installation(&mut self, bin: &Path, is_linked: bool) {
        let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) else { return };
        // These hold much besides programs.
        let real = |path: &Path| path.canonicalize().unwrap_or(path.to_owned());
        let is_shared = prefix.ends_with(".local")
            || self
                .home
                .is_some_and(|home| [home, &home.join(".local")].iter().any(|it| real(it).starts_with(real(prefix))));
        if is_shared || self.is_known(bin) || self.found.shown.contains(bin) {
            return;
        }
        let has = |name: &str| prefix.join(name).exists();
        let has_python = || names_in(&prefix.join("lib")).any(|name| name.starts_with("python"));
        if has("pkg/tool") && has("VERSION") {
            self.found.shown.insert(prefix.to_owned());
        } else if has("pyvenv.cfg")
            || has("conda-meta")
            || has("lib/node_modules")
            || has_python()
            || (is_linked && has("lib"))
        {
            self.found.shown.extend(CODE.split_whitespace().filter(|name| has(name)).map(|name| prefix.join(name)));
            self.found
                .shown
                .extend(names_in(prefix).filter(|name| name.ends_with(SYSROOT)).map(|name| prefix.join(name)));
            let scripts = names_in(bin).filter(|name| name.to_lowercase().contains("activate"));
            self.found.hidden.extend(scripts.map(|name| bin.join(name)));
            self.follow(&bin.join("python"));
        }
    }

    /// Adds each link and interpreter on the way from a program to the file that runs.
    fn follow(&mut self, program: &Path) {
        let is_a_program =
            |file: &Path| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let hops =
            std::iter::successors(Some(program.to_owned()), |file| link_target(file).or_else(|| interpreter(file)));
        for file in hops.take(MOST_HOPS).take_while(|file| is_a_program(file)) {
            file.parent().into_iter().for_each(|bin| self.add_installation(bin, true));
            if !self.is_known(&file) && !file.ancestors().any(|folder| self.found.shown.contains(folder)) {
                let packages = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
                self.found.shown.insert(packages.unwrap_or(&file).to_owned());
            }
        }
    }
}

/// Where a link leads, with no `..` in it.
fn link_target(link: &Path) -> Option<PathBuf> {
    let (target, mut path) = (fs::read_link(link).ok()?, link.parent()?.canonicalize().ok()?);
    for part in target.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            part => path.push(part),
        }
    }
    Some(path)
}

/// The program after a script's `#!`.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = vec![];
    // Opening a named pipe would wait for ever.
    File::open(Some(script).filter(|script| script.is_file())?).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    Some(PathBuf::from(line.split_whitespace().next()?)).filter(|path| path.is_absolute())
}
