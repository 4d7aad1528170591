//! The settings that a repository carries itself. None of them loosens the sandbox.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ConfigError, TestStrategy, Vigne, yaml};

const LARGEST: usize = 64_000;

/// The file on the default branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct RepositoryFile {
    /// A command to run once in each new worktree.
    pub setup: Option<String>,
    tests: Option<Tests>,
    /// Of keys that are ignored.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
struct Tests {
    command: Option<String>,
}

impl RepositoryFile {
    /// The first of these that exists counts.
    pub const PATHS: [&str; 2] = ["pinard/config.yaml", "pinard/config.yml"];

    pub fn parse(path: &str, bytes: Vec<u8>) -> Result<Self, ConfigError> {
        let (path, mut warnings) = (Path::new(path), vec![]);
        if bytes.len() > LARGEST {
            return Err(ConfigError::at(path, format!("it has over {LARGEST} bytes; move long commands to a script")));
        }
        let file: Self = yaml::parse(path, &yaml::decode(path, bytes)?, &mut warnings)?;
        Ok(Self { setup: file.setup.filter(|command| !command.trim().is_empty()), warnings, ..file })
    }

    /// Whether the operator's settings leave it anything to say.
    pub fn matters_to(vigne: &Vigne) -> bool {
        vigne.setup.is_none() || (vigne.tests.command.is_none() && vigne.tests.strategy == TestStrategy::Local)
    }

    /// The operator's, or else this file's.
    pub fn test_command<'a>(&'a self, vigne: &'a Vigne) -> Option<&'a str> {
        vigne.tests.command.as_deref().or(self.tests.as_ref().and_then(|tests| tests.command.as_deref())).map(str::trim)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &[u8]) -> Result<RepositoryFile, String> {
        RepositoryFile::parse(RepositoryFile::PATHS[0], text.into()).map_err(|error| error.0)
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let clean = "setup: |\n  npm ci\n  make\ntests:\n  command: npm test\n";
        assert_eq!(parse(clean.as_bytes()).unwrap().setup.as_deref(), Some("npm ci\nmake\n"));
        for saved in [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}{clean}")] {
            assert_eq!(parse(saved.as_bytes()), parse(clean.as_bytes()));
        }
        assert_eq!(parse(b"# Nothing yet\n"), Ok(RepositoryFile::default()));
    }

    #[test]
    fn what_it_cannot_say_is_named() {
        let warnings = parse(b"sandbox: {network: true}").unwrap().warnings;
        assert!(warnings[0].starts_with("pinard/config.yaml:1: the unknown key `sandbox` is ignored"), "{warnings:?}");
        assert!(parse(b"tests: [a").unwrap_err().starts_with("pinard/config.yaml:1"));
        assert!(parse(b"s\0e\0").unwrap_err().ends_with("save it as UTF-8"));
        assert!(parse(&[b'#'; LARGEST + 1]).unwrap_err().contains("over 64000 bytes"));
    }
}
