//! Names that end up in paths, refs and command lines, and the checks that make them safe there.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Why a name cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} cannot be used as a {what}: {rule}")]
pub struct BadName {
    what: &'static str,
    name: String,
    rule: &'static str,
}

/// Checks a name that becomes one folder and one part of a git ref.
pub fn check_name(what: &'static str, name: &str) -> Result<(), BadName> {
    let rule = if name.is_empty() || name.len() > 200 {
        "it must have 1 to 200 characters"
    } else if !name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
        "use only letters, digits, '.', '_' and '-'"
    } else if name.starts_with(['.', '-']) {
        "it must not start with '.' or '-'"
    } else if name.contains("..") || name.ends_with('.') || name.ends_with(".lock") {
        "it must not contain '..', or end in '.' or '.lock'"
    } else {
        return Ok(());
    };
    Err(BadName { what, name: name.to_owned(), rule })
}

/// Checks a branch name by git's rules, and that no program can take it for an option.
pub fn check_branch(name: &str) -> Result<(), BadName> {
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let rule = if name.starts_with('-') {
        "it must not start with '-'"
    } else if name.chars().any(|c| c.is_control() || " ~^:?*[\\".contains(c)) {
        "it must not contain a space or any of ~ ^ : ? * [ \\"
    } else if name.split('/').any(bad_part)
        || name.contains("..")
        || name.contains("@{")
        || name.ends_with('.')
        || matches!(name, "@" | "HEAD")
    {
        "git does not allow it (see `git help check-ref-format`)"
    } else {
        return Ok(());
    };
    Err(BadName { what: "branch name", name: name.to_owned(), rule })
}

/// A run's name: safe as a folder, as part of a ref and as an argument.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct RunId(String);

impl RunId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RunId {
    type Error = BadName;

    fn try_from(id: String) -> Result<Self, BadName> {
        check_name("run id", &id).map(|()| Self(id))
    }
}

impl FromStr for RunId {
    type Err = BadName;

    fn from_str(id: &str) -> Result<Self, BadName> {
        id.to_owned().try_into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One try at one step. Whoever holds an older attempt than the current one is refused.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub run: RunId,
    /// Counts from 1, in the order in which the process asked.
    pub step: u64,
    /// Counts from 1, and rises each time that the step is started again.
    pub attempt: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder_or_pass_for_an_option() {
        for name in ["", "../x", "a/b", "-x", ".x", "a..b", "a.lock", "a b", "a\n"] {
            assert!(name.parse::<RunId>().is_err(), "{name:?}");
        }
        for name in ["api-swe-12", "cuvée", "v1.2_x"] {
            assert!(name.parse::<RunId>().is_ok(), "{name:?}");
        }
    }

    #[test]
    fn a_branch_follows_the_rules_of_git() {
        for name in ["", "--upload-pack=x", "a//b", "a/.b", "a/", "a..b", "a:b", "a b", "x.lock/y", "HEAD", "a@{1}"] {
            assert!(check_branch(name).is_err(), "{name:?}");
        }
        for name in ["main", "cuvee/spring", "release/1.2", "fix#12"] {
            assert_eq!(check_branch(name), Ok(()));
        }
    }
}
