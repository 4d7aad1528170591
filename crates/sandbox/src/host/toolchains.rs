//! The user's version managers, and the `PATH` that a login shell would have with them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::names_in;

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
    pub variables: BTreeMap<String, OsString>,
    /// Folders for the `PATH`.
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
                found.programs.extend([root.join("shims"), root.join("bin")]);
                found.add(name, root);
            }
        }
        if let Some(root) = root("NVM_DIR", ".nvm") {
            // A second version would lend its global packages to the first.
            if !path.iter().any(|folder| folder.starts_with(&root)) {
                found.programs.extend(default_node(&root));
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
        self.shown.push(root);
    }
}

/// A service's `PATH` lacks what a login shell adds. That goes before the system's folders, as it does there: behind
/// them, pyenv would supply `python`, which Debian lacks, and Debian `python3` and `pip`.
pub(super) fn complete_path(mut path: Vec<PathBuf>, mut added: Vec<PathBuf>) -> Vec<PathBuf> {
    let system = SYSTEM_PATH.map(PathBuf::from);
    added.retain(|folder| !path.contains(folder) && folder.is_dir());
    let at = path.iter().position(|folder| system.contains(folder)).unwrap_or(path.len());
    path.splice(at..at, added);
    let missing: Vec<_> = system.into_iter().filter(|folder| !path.contains(folder) && folder.is_dir()).collect();
    [path, missing].concat()
}

/// The programs of the Node that nvm's alias `default` leads to, or else of the newest.
fn default_node(root: &Path) -> Option<PathBuf> {
    let alias = |name: &String| Some(fs::read_to_string(root.join("alias").join(name)).ok()?.trim().to_owned());
    let wanted = std::iter::successors(Some("default".to_owned()), alias).take(10).last()?;
    if wanted == "system" {
        return None;
    }
    let versions = root.join("versions/node");
    let numbers = |name: &String| name.split(['v', '.']).filter_map(|part| part.parse().ok()).collect::<Vec<u32>>();
    let best = names_in(&versions).max_by_key(|name| (numbers(name).starts_with(&numbers(&wanted)), numbers(name)))?;
    Some(versions.join(best).join("bin"))
}
