//! The `sandbox` setting, read on this machine.

use std::{
    collections::BTreeMap,
    env,
    path::{Component, Path, PathBuf},
};

use pinard_agent::Launch;
use pinard_sandbox::{Confinement, Kind};
use pinard_types::{Isolation, Network, SandboxSettings, Task, TaskError};

/// The user whom the worker runs as.
#[derive(Debug, Clone, Default)]
pub(crate) struct User {
    pub variables: BTreeMap<String, String>,
}

pub(crate) fn kind(isolation: Isolation) -> Kind {
    match isolation {
        Isolation::Bubblewrap => Kind::Bubblewrap,
        Isolation::None => Kind::None,
    }
}

impl User {
    pub fn current() -> Self {
        let as_text = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { variables: as_text.collect() }
    }

    pub fn home(&self) -> Option<&Path> {
        self.variables.get("HOME").map(Path::new).filter(|home| home.is_absolute())
    }

    /// What the settings allow, before any folder to work in is added.
    pub fn confinement(&self, settings: &SandboxSettings, home: &Path) -> Result<Confinement, TaskError> {
        let read_only = settings.read_only.iter().map(|path| self.absolute("sandbox.read_only", path));
        let read_only = read_only.collect::<Result<_, _>>()?;
        let network = settings.network == Network::Open;
        let rootfs = settings.rootfs.as_ref().map(|path| self.rootfs(path, home)).transpose()?;
        let mut confinement = Confinement { read_only, network, rootfs, ..Confinement::new(kind(settings.kind), home) };
        if settings.kind == Isolation::Bubblewrap {
            pinard_sandbox::hide_logins(&mut confinement);
        }
        Ok(confinement)
    }

    /// The folder that `sandbox.rootfs` names, if it has what Pinard itself runs there.
    fn rootfs(&self, path: &str, private_home: &Path) -> Result<PathBuf, TaskError> {
        let unfit = |why: &str| {
            TaskError::blocked(format!("sandbox.rootfs names {path}, which {why}; see docs/guides/deploying.md"))
        };
        let root = self.absolute("sandbox.rootfs", path)?.canonicalize().ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| unfit("is no folder on this machine"))?;
        let has = |name: &str| {
            ["bin", "usr/bin", "usr/local/bin"]
                .iter()
                .any(|folder| root.join(folder).join(name).symlink_metadata().is_ok())
        };
        match ["sh", "git"].into_iter().find(|name| !has(name)) {
            Some(name) => Err(unfit(&format!("has no `{name}` in /bin, /usr/bin or /usr/local/bin"))),
            None if self
                .home()
                .into_iter()
                .chain([private_home])
                .any(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&root))) =>
            {
                Err(unfit("holds your home or the vignoble, and so their secrets"))
            }
            None => Ok(root),
        }
    }

    /// The variables that the settings pass in, and the task's own.
    pub fn env(&self, task: &Task) -> BTreeMap<String, String> {
        // Or the tests that an agent has written would get the login that it may not have itself.
        let relayed = task.checkout.iter().flat_map(|checkout| Launch::relayed_logins(&checkout.agent.harness));
        let relayed: Vec<_> = relayed.collect();
        let passed = task.sandbox.env.iter().filter(|name| !relayed.contains(&name.as_str()));
        let passed = passed.filter_map(|name| self.variables.get_key_value(name));
        passed.chain(&task.env).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The path that the setting `key` names.
    pub fn absolute(&self, key: &str, path: &str) -> Result<PathBuf, TaskError> {
        let found = self.expand(path).filter(|path| path.is_absolute());
        found.ok_or_else(|| TaskError::blocked(format!("{key} names {path:?}; start each path with / or ~/")))
    }

    fn expand(&self, path: &str) -> Option<PathBuf> {
        match Path::new(path).strip_prefix("~") {
            Ok(rest) => Some(self.home()?.join(rest)),
            Err(_) => Some(path.into()),
        }
    }

    /// A home file's name within the home, and where it is. None if it lies outside.
    pub fn home_file(&self, name: &str) -> Option<(String, PathBuf)> {
        let home = self.home()?;
        let path = home.join(self.expand(name)?);
        let within = path.strip_prefix(home).ok()?;
        let is_plain = within.components().all(|part| matches!(part, Component::Normal(_)));
        Some((within.to_str().filter(|_| is_plain)?.to_owned(), path.clone()))
    }
}
