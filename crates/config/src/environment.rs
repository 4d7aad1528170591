//! The variables and the current folder, as a value.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use secrecy::SecretString;

use crate::ConfigError;

/// What configuration may depend on besides its files. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    pub current_dir: PathBuf,
}

impl Environment {
    /// This process's own.
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self {
            variables: std::env::vars_os().filter_map(text).collect(),
            current_dir: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// Whether a shell would take this for a variable's name.
    pub fn is_name(name: &str) -> bool {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// A variable's value, unless it is unset or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The same, for a value that must not be printed.
    pub fn secret(&self, name: &str) -> Option<SecretString> {
        self.get(name).map(SecretString::from)
    }

    /// Where credentials.yaml is, or would be.
    pub fn credentials_path(&self) -> PathBuf {
        self.path(self.get("PINARD_CREDENTIALS").unwrap_or("~/.config/pinard/credentials.yaml"), &self.current_dir)
    }

    /// The file that `key` in the settings file `file` names, which has to exist.
    pub(crate) fn existing_file(
        &self,
        file: &Path,
        key: &str,
        path: Option<String>,
    ) -> Result<Option<PathBuf>, ConfigError> {
        match path.map(|it| self.path(&it, file.parent().unwrap_or(file))) {
            Some(path) if !path.is_file() => {
                Err(ConfigError::at(file, format!("{key}: {} does not exist; fix or remove the key", path.display())))
            }
            path => Ok(path),
        }
    }

    /// A path as a user wrote it: `~/` is the home folder, and a relative one starts from `base`.
    pub fn path(&self, path: &str, base: &Path) -> PathBuf {
        match (path.strip_prefix("~/"), self.get("HOME")) {
            (Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => base.join(path),
        }
    }
}
