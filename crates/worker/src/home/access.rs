//! Which of the user's indexes need a login that a task does not have.
//!
//! Such an index would refuse every install, so the task is left with the one that it would use otherwise.

use std::path::{Path, PathBuf};

use pinard_sandbox::{variable_in, without_logins};
use toml::{Table, Value};

/// What the `sandbox` setting passes in.
#[derive(Debug, Default)]
pub(super) struct Passed {
    pub variables: Vec<String>,
    /// By their names in the home.
    pub home_files: Vec<String>,
    pub read_only: Vec<PathBuf>,
}

impl Passed {
    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|it| it == name)
    }

    pub fn has_home_file(&self, name: &str) -> bool {
        self.home_files.iter().any(|it| it == name)
    }

    pub fn shows(&self, file: &Path) -> bool {
        let real = file.canonicalize().ok();
        real.is_some() && self.read_only.iter().any(|it| it.canonicalize().ok() == real)
    }

    /// Whether a value in an npmrc only names a variable that the task has.
    pub fn fills(&self, value: &str) -> bool {
        variable_in(value).is_some_and(|name| self.has_variable(name))
    }
}

/// Hosts, each with or without a path, whose login stays behind. An empty one stands for all.
#[derive(Debug, Default, Clone)]
pub(super) struct Locked(Vec<String>);

impl Locked {
    pub fn by_netrc(text: &str) -> Self {
        let words: Vec<_> = text.split_whitespace().collect();
        Self(words.windows(2).filter(|pair| pair[0] == "machine").map(|pair| pair[1].to_owned()).collect())
    }

    pub fn by_npmrc(text: &str, passed: &Passed) -> Self {
        let entries = text.lines().filter_map(|line| line.split_once('=')).filter(|(_, value)| !passed.fills(value));
        Self(entries.filter_map(|(key, _)| npm_login_for(key.trim())).map(str::to_owned).collect())
    }

    /// Whether a value names a URL that has a login in it, or lies in one of these places.
    pub fn covers(&self, value: &str) -> bool {
        let lies_in = |url: &str, place: &String| {
            url.strip_prefix(place.as_str())
                .is_some_and(|rest| place.is_empty() || rest.chars().next().is_none_or(|next| "/:,| ".contains(next)))
        };
        without_logins(value) != value
            || value.split("://").skip(1).any(|url| self.0.iter().any(|place| lies_in(url, place)))
    }
}

/// The place that this key of an npmrc gives a login for, if it gives one.
pub(super) fn npm_login_for(key: &str) -> Option<&str> {
    let (place, name) = key.strip_prefix("//").and_then(|rest| rest.rsplit_once(':')).unwrap_or(("", key));
    ["_auth", "_authToken", "_password", "keyfile", "key"].contains(&name).then(|| place.trim_end_matches('/'))
}

/// Takes uv's indexes out that have lost their address, or whose password is in a variable that stays behind.
pub(super) fn settle_uv(settings: &mut Table, stays_behind: impl Fn(&str) -> bool) {
    let Some(Value::Array(indexes)) = settings.get_mut("index") else { return };
    indexes.retain(|index| {
        let name = index.get("name").and_then(Value::as_str).unwrap_or_default();
        index.get("url").is_some() && !stays_behind(&format!("UV_INDEX_{}_PASSWORD", in_variable(name)))
    });
}

/// What a task has of the token for one of Cargo's registries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    NotNeeded,
    Passed,
    Missing,
}

/// Takes out of Cargo's settings each replacement that leads to a source that a task cannot read.
pub(super) fn settle_cargo(settings: &mut Table, token: impl Fn(&str) -> Token, has_address: impl Fn(&str) -> bool) {
    let mut open = vec![];
    let mut locked = vec![];
    if let Some(Value::Table(registries)) = settings.get_mut("registries") {
        for (name, registry) in registries.iter_mut().filter_map(|(name, it)| Some((name, it.as_table_mut()?))) {
            match token(name) {
                Token::Missing => locked.extend(registry.get("index").cloned()),
                // With no provider named, Cargo sends no token to a registry that asks for one.
                Token::Passed => _ = registry.insert("credential-provider".into(), "cargo:token".into()),
                Token::NotNeeded => {}
            }
            open.extend(registry.contains_key("index").then(|| name.clone()));
        }
    }
    let Some(Value::Table(sources)) = settings.get_mut("source") else { return };
    let all = sources.clone();
    let has_place =
        |source: &Value| ["registry", "local-registry", "directory", "git"].iter().any(|key| source.get(key).is_some());
    let is_readable = |name: &str| match all.get(name) {
        Some(source) => has_place(source) && source.get("registry").is_none_or(|url| !locked.contains(url)),
        None => token(name) != Token::Missing && (open.iter().any(|it| it == name) || has_address(name)),
    };
    sources.retain(|name, source| {
        let next = |name: &&str| all.get(*name)?.get("replace-with")?.as_str();
        let last = std::iter::successors(Some(name), next).take(all.len() + 1).last().unwrap_or(name);
        (name == "crates-io" || has_place(source)) && (last == "crates-io" || is_readable(last))
    });
}

/// A name as it is within a variable's.
pub(super) fn in_variable(name: &str) -> String {
    name.to_uppercase().replace(['-', '.'], "_")
}
