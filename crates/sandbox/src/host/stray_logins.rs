//! Finds the logins that lie among the programs that a command is shown, as in `/opt/maven/conf`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Host, logins::holds_login, maven_settings};
use crate::Confinement;

/// Files that are there to hold a login.
const LOGINS: &str = "credentials credentials.toml .credentials.json auth.json .netrc netrc .git-credentials .pypirc
    .env .envrc settings-security.xml anaconda.token";
/// Settings that may hold one.
const SETTINGS: &str = "npmrc .npmrc yarnrc .yarnrc .yarnrc.yml pip.conf pip.ini uv.toml uv-receipt.toml condarc
    .condarc gemrc .gemrc gitconfig .gitconfig config config.toml config.json settings.toml env go.env
    gradle.properties init.gradle init.gradle.kts";
/// Folders of code, which are large.
const CODE: &str = "bin sbin shims lib lib32 lib64 libexec include share man doc docs src node_modules site-packages
    pkgs pkg objects refs registry toolchains caches repository jmods legal test tests";
/// As in `versions/node/v22/etc/npmrc`.
const DEPTH: usize = 5;
/// How many folders are read below each that is shown.
const MOST_FOLDERS: usize = 2000;
const LARGEST_FILE: u64 = 1 << 20;

/// Hides them. What the confinement itself shows stays as it is.
pub fn hide_logins(confinement: &mut Confinement) {
    let host = Host::current();
    let named: Vec<_> = confinement.read_only.iter().flat_map(|path| path.canonicalize()).collect();
    // The distribution's own files hold nobody's login.
    let shown = host.shown.iter().chain(&host.installations.shown).flat_map(|path| path.canonicalize());
    let roots = shown.filter(|root| !["/usr", "/nix", "/etc"].iter().any(|it| root.starts_with(it)));
    let roots = roots.filter(|root| !is_listed(CODE, root)).chain(["/usr/local", "/usr/etc"].map(PathBuf::from));
    for file in roots.flat_map(|root| logins_below(&root)) {
        match file.parent() {
            _ if named.iter().any(|path| file.starts_with(path)) => {}
            Some(folder) if file.ends_with("settings.xml") => {
                confinement.hidden.push(folder.to_owned());
                confinement.read_only.extend(maven_settings(folder));
            }
            _ => confinement.hidden.push(file),
        }
    }
}

fn logins_below(root: &Path) -> Vec<PathBuf> {
    let (mut folders, mut found) = (std::collections::VecDeque::from([(root.to_owned(), 1)]), vec![]);
    for _ in 0..MOST_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let is_small = || entry.metadata().is_ok_and(|file| file.len() < LARGEST_FILE);
            let is_settings =
                is_listed(SETTINGS, &path) || path.ends_with("settings.xml") || folder.ends_with("init.d");
            if kind.is_dir() && [".ssh", ".aws", ".gnupg"].iter().any(|name| path.ends_with(name)) {
                found.push(path);
            } else if kind.is_dir() && depth < DEPTH && !is_listed(CODE, &path) {
                folders.push_back((path, depth + 1));
            } else if kind.is_file() && (is_listed(LOGINS, &path) || (is_settings && is_small() && holds_login(&path)))
            {
                found.push(path);
            }
        }
    }
    found
}

fn is_listed(names: &str, path: &Path) -> bool {
    path.file_name().is_some_and(|name| names.split_whitespace().any(|listed| name == listed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_found_wherever_a_tool_keeps_it_and_plain_settings_are_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("cargo/credentials.toml", "", true),
            ("conda/.condarc", "channels:\n  - https://me:word@example.com/c", true),
            ("maven/conf/settings.xml", "<password>word</password>", true),
            ("pyenv/.git/config", "[remote]\nurl = https://token@example.com/a", true),
            ("yarn/.yarnrc.yml", "npmAuthToken: word", true),
            ("cargo/config.toml", "[net]\nretry = 3", false),
            ("node/etc/npmrc", "fund=false", false),
        ];
        for (name, text, _) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        let found = logins_below(root.path());
        for (name, _, is_found) in files {
            assert_eq!(found.contains(&root.path().join(name)), is_found, "{name}");
        }
    }
}
