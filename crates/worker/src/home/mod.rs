//! Readies a private home, so that package managers reach the machine's indexes and what they install can be run.

mod access;
mod indexes;
mod java;
mod logins;

use std::path::PathBuf;

use pinard_sandbox::{Kind, user_sites};
use pinard_types::{SandboxSettings, TaskError};

use self::access::Passed;
pub(crate) use self::{
    indexes::{Indexes, Setting, Tool},
    logins::Logins,
};
use crate::{settings::User, task_environment::TaskEnvironment};

const PREPARE: &str = concat!(include_str!("files.sh"), include_str!("python.sh"));

/// Takes the place of npm's global settings. With `prefix` in a variable or in ~/.npmrc, nvm would refuse to work.
const NPMRC: &str = ".local/share/pinard/npmrc";
const PYENV_HOOKS: &str = ".local/share/pinard/pyenv.d";

/// After each `pip install`, pyenv would try to write its shims, and fail the command since they are read-only.
const NO_REHASH: &str = r#"if [[ "$PYENV_COMMAND $*" == *pip* ]]; then
    pyenv-rehash() { :; }
    export -f pyenv-rehash
fi
"#;

/// The files that a private home was last given, as names and texts in turn.
#[derive(Debug, Default)]
pub(crate) struct Prepared(Vec<String>);

/// Gives the environment the variables and folders that go with those files, and writes the files if they are new.
pub(crate) async fn prepare(
    environment: &mut TaskEnvironment,
    user: &User,
    settings: &SandboxSettings,
    prepared: &mut Prepared,
) -> Result<(), TaskError> {
    let (home, is_sandboxed) = (environment.confinement.home.clone(), environment.confinement.kind != Kind::None);
    let passed = Passed {
        variables: environment.env.keys().cloned().collect(),
        read_only: environment.confinement.read_only.clone(),
        ..passed_by(user, settings)
    };
    let Indexes { mut files, mut variables, global_npmrc, shown, hidden, .. } =
        read_indexes(user, is_sandboxed, &passed);
    let in_home = |name: &str| home.join(name).display().to_string();

    files.insert(NPMRC.into(), global_npmrc + "prefix=${HOME}/.local\n");
    variables.insert("NPM_CONFIG_GLOBALCONFIG".into(), in_home(NPMRC));
    // An index that wants a login is then passed over, where pip would crash at its own prompt.
    variables.insert("PIP_NO_INPUT".into(), "1".into());
    if is_sandboxed {
        // The system is read-only here, so pip can only install into the private home.
        variables.insert("PIP_BREAK_SYSTEM_PACKAGES".into(), "1".into());
        variables.insert("PYENV_HOOK_PATH".into(), in_home(PYENV_HOOKS));
        files.insert(format!("{PYENV_HOOKS}/exec/no-rehash.bash"), NO_REHASH.into());
    }
    if let Some(users_home) = user.home() {
        // Python looks for the packages of `pip install --user` in the home, which is now another.
        for folder in user_sites(users_home) {
            let Ok(name) = folder.strip_prefix(users_home) else { continue };
            let quoted = serde_json::json!(folder.to_string_lossy());
            files.insert(format!("{}/pinard.pth", name.display()), format!("import site; site.addsitedir({quoted})\n"));
        }
        // asdf's choice of versions.
        let versions = std::fs::read_to_string(users_home.join(".tool-versions"));
        files.extend(versions.map(|text| (".tool-versions".into(), text)));
    }

    // What the settings pass in stands, and npm reads its variables in either case.
    variables.retain(|name, _| !environment.env.keys().any(|own| own.eq_ignore_ascii_case(name)));
    environment.env.extend(variables);
    environment.confinement.read_only.extend(shown);
    environment.confinement.hidden.extend(hidden);

    let flag = if is_sandboxed { "yes" } else { "" };
    let args: Vec<_> = [flag.to_owned()].into_iter().chain(files.into_iter().flat_map(<[_; 2]>::from)).collect();
    if prepared.0 != args {
        let command = environment.script(PREPARE, &args.iter().map(String::as_str).collect::<Vec<_>>());
        environment.require("prepare the private home", command).await?;
        prepared.0 = args;
    }
    Ok(())
}

/// What this machine's package managers are set to, as far as a sandboxed task is concerned.
pub(crate) fn indexes(user: &User, settings: &SandboxSettings) -> Indexes {
    read_indexes(user, true, &passed_by(user, settings))
}

fn passed_by(user: &User, settings: &SandboxSettings) -> Passed {
    let home_files = settings.home_files.iter().filter_map(|name| Some(user.home_file(name)?.0)).collect();
    Passed { variables: settings.env.clone(), home_files, read_only: vec![] }
}

fn read_indexes(user: &User, is_sandboxed: bool, passed: &Passed) -> Indexes {
    let mut indexes = Indexes::of(user, &system_files(), is_sandboxed, passed);
    java::add(&mut indexes, user);
    indexes
}

/// The settings that hold for every user of this machine, the weakest first.
fn system_files() -> Vec<PathBuf> {
    let mut files =
        ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc"].map(PathBuf::from).to_vec();
    for (program, name) in [("node", "etc/npmrc"), ("python3", "pip.conf"), ("go", "go.env")] {
        let paths = pinard_sandbox::find_program(program).into_iter().flat_map(|it| [it.canonicalize().ok(), Some(it)]);
        files.extend(paths.flatten().filter_map(|path| Some(path.parent()?.parent()?.join(name))));
    }
    files.dedup();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Who answers to `python` and to `pip`, with these folders first on the `PATH`.
    fn answers(folders: &str) -> String {
        let script = r#"program() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
            program link/python '[ "$1" != -c ] && echo linked'
            program dead/python 'exit 127'; program dead/pip 'exit 127'; program dead/python3 'echo system'
            for name in python python3 pip pip3; do program whole/$name 'echo whole'; done
            for folder in $2; do first=$first$HOME/$folder:; done
            PATH=$first$PATH; sh -c "$1" sh '' >/dev/null
            PATH=$HOME/.local/share/pinard/python/bin:$PATH; python; pip"#;
        let home = tempfile::tempdir().unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path()).current_dir(home.path());
        String::from_utf8(shell.args(["-c", script, "sh", PREPARE, folders]).output().unwrap().stdout).unwrap()
    }

    #[test]
    fn python_and_pip_follow_python3_past_a_dead_shim_or_a_lone_link() {
        assert_eq!(answers("dead"), "system\nsystem\n");
        assert_eq!(answers("link whole"), "whole\nwhole\n");
    }
}
