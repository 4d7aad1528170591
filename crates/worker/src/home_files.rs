//! Copies the files that `sandbox.home_files` names into a private home.

use std::{collections::BTreeMap, fs, io};

use pinard_sandbox::Command;
use pinard_types::{SandboxSettings, TaskError};

use crate::{
    settings::User,
    task_environment::{TaskEnvironment, io_error},
};

const INSTALL: &str = r#"umask 077; mkdir -p "$(dirname "$HOME/$1")" && rm -f "$HOME/$1" && cat >"$HOME/$1""#;

/// The home files that a private home has been given.
#[derive(Debug, Default)]
pub(crate) struct HomeFiles(BTreeMap<String, Vec<u8>>);

impl HomeFiles {
    /// Copies those that are new or have changed. It writes from inside, since a task may have left a symlink there.
    pub async fn install(
        &mut self,
        user: &User,
        settings: &SandboxSettings,
        environment: &TaskEnvironment,
    ) -> Result<(), TaskError> {
        for wanted in &settings.home_files {
            let (name, path) = user.home_file(wanted).ok_or_else(|| {
                TaskError::blocked(format!(
                    "sandbox.home_files names {wanted:?}; name files within the home, like .npmrc"
                ))
            })?;
            let content = match fs::read(&path) {
                // The same settings serve workers whose homes differ.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read.map_err(io_error(&path))?,
            };
            if self.0.get(&name) != Some(&content) {
                let command = Command { stdin: Some(content.clone()), ..environment.script(INSTALL, &[&name]) };
                environment.require(&format!("copy {name} into the private home"), command).await?;
                self.0.insert(name, content);
            }
        }
        Ok(())
    }
}
