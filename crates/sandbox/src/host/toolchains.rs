//! The user's version managers, and their places on the `PATH`.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{logins::holds_login, names_in};

pub(super) const SYSTEM_PATH: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

/// The managers that keep their shims, versions and settings in one folder: its variable, and its usual name.
const WITH_SHIMS: [(&str, &str); 5] = [
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NODENV_ROOT", ".nodenv"),
    ("GOENV_ROOT", ".goenv"),
    ("ASDF_DATA_DIR", ".asdf"),
];

/// What the version managers add to a command's surroundings.
#[derive(Debug, Default)]
pub(super) struct Toolchains {
    pub shown: Vec<PathBuf>,
    /// The files in those folders that hold secrets.
    pub hidden: Vec<PathBuf>,
    pub variables: BTreeMap<String, OsString>,
    /// Folders for the `PATH`, before the system's.
    pub leading: Vec<PathBuf>,
    /// Folders for the end of the `PATH`.
    pub programs: Vec<PathBuf>,
}

impl Toolchains {
    /// Each manager is where its variable says, or where the `PATH` leads, or in its usual place in the home.
    pub fn find(variable: impl Fn(&str) -> Option<OsString>, path: &[PathBuf], home: Option<&Path>) -> Self {
        let root = |name: &str, usual: &str| {
            let on_path = path.iter().flat_map(|folder| folder.ancestors()).find(|folder| folder.ends_with(usual));
            let places =
                [variable(name).map(PathBuf::from), on_path.map(Path::to_owned), home.map(|it| it.join(usual))];
            places.into_iter().flatten().find(|root| root.is_absolute() && root.is_dir())
        };
        let mut found = Self::default();
        for (name, usual) in WITH_SHIMS {
            if let Some(root) = root(name, usual) {
                // Behind the system, pyenv would supply `python`, which Debian lacks, and Debian `python3` and `pip`.
                let folders = if name == "PYENV_ROOT" { &mut found.leading } else { &mut found.programs };
                folders.extend([root.join("shims"), root.join("bin")]);
                found.add(name, root);
            }
        }
        if let Some(root) = root("NVM_DIR", ".nvm") {
            // A second version would lend its global packages to the first.
            if !path.iter().any(|folder| folder.starts_with(&root)) {
                found.programs.extend(newest_node(&root));
            }
            found.add("NVM_DIR", root);
        }
        // CARGO_HOME is not passed on: cargo writes there, and it holds the registry tokens.
        let cargo = root("CARGO_HOME", ".cargo");
        found.shown.extend(cargo.iter().map(|root| root.join("bin")));
        found.programs.extend(cargo.iter().map(|root| root.join("bin")));
        let beside_cargo = cargo.map(|root| root.with_file_name(".rustup")).filter(|root| root.is_dir());
        if let Some(root) = root("RUSTUP_HOME", ".rustup").or(beside_cargo) {
            found.add("RUSTUP_HOME", root);
        }
        found
    }

    fn add(&mut self, variable: &str, root: PathBuf) {
        self.variables.insert(variable.to_owned(), root.clone().into());
        // The plugins rbenv-vars and nodenv-vars export what this file says.
        self.hidden.extend(Some(root.join("vars")).filter(|file| file.is_file()));
        let inside = |folder: PathBuf| names_in(&folder).map(move |name| folder.join(name));
        let versions = inside(root.join("versions"))
            .chain(inside(root.join("versions/node")))
            .chain(inside(root.join("installs")).flat_map(inside));
        let settings = versions.flat_map(|version| ["etc/npmrc", "pip.conf"].map(|name| version.join(name)));
        self.hidden.extend(settings.filter(|file| holds_login(file)));
        self.shown.push(root);
    }
}

/// A service's `PATH` lacks what a login shell adds. `trailing` comes last, so that it takes the place of no program.
pub(super) fn complete_path(mut path: Vec<PathBuf>, mut leading: Vec<PathBuf>, trailing: Vec<PathBuf>) -> Vec<PathBuf> {
    let system = SYSTEM_PATH.map(PathBuf::from);
    leading.retain(|folder| !path.contains(folder) && folder.is_dir());
    let at = path.iter().position(|folder| system.contains(folder)).unwrap_or(path.len());
    path.splice(at..at, leading);
    let missing: Vec<_> =
        system.into_iter().chain(trailing).filter(|folder| !path.contains(folder) && folder.is_dir()).collect();
    [path, missing].concat()
}

/// The programs of the newest Node under nvm's folder.
fn newest_node(root: &Path) -> Option<PathBuf> {
    let versions = root.join("versions/node");
    let numbers = |name: &String| name.split(['v', '.']).filter_map(|part| part.parse().ok()).collect::<Vec<u32>>();
    Some(versions.join(names_in(&versions).max_by_key(numbers)?).join("bin"))
}
