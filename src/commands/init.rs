//! `aoc init`

use std::{
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use pinard_api::check_name;
use pinard_config::{gitlab_url, starter_credentials, starter_vignes};
use serde_json::json;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// Makes the folder vignoble-NAME; without a name, the current folder becomes the vignoble
    name: Option<String>,
    /// The folder to use instead
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
    /// GitLab's host name or URL; writes credentials.yaml too, if there is none
    #[arg(long, value_name = "HOST")]
    gitlab_host: Option<String>,
    /// The group of repos that are given without one
    #[arg(long, value_name = "GROUP")]
    gitlab_group: Option<String>,
    /// Your GitLab username, for credentials.yaml: only your word starts work
    #[arg(long, value_name = "USERNAME")]
    owner: Option<String>,
}

impl Args {
    pub(super) fn run(self, Context { environment, json }: Context) -> Outcome {
        let host = self.gitlab_host.as_deref();
        host.map(gitlab_url).transpose().map_err(Failure::usage)?;
        self.name.as_deref().map(|name| check_name("vignoble name", name)).transpose().map_err(Failure::usage)?;
        let named = self.name.map(|name| PathBuf::from(format!("vignoble-{}", name.trim_start_matches("vignoble-"))));
        let folder = self.path.or(named);
        let root = folder.as_ref().map_or(environment.current_dir.clone(), |it| environment.current_dir.join(it));
        let (vignes, credentials) = (root.join("vignes.yaml"), environment.credentials_path());

        let writes_credentials = host.filter(|_| !credentials.exists());
        if vignes.exists() && writes_credentials.is_none() {
            return Err(Failure::usage(format!("{} is already a vignoble; edit its vignes.yaml", root.display())));
        }
        let mut written = vec![];
        if !vignes.exists() {
            written.push(create(&vignes, &starter_vignes(host, self.gitlab_group.as_deref()), 0o644)?);
            if !root.join(".gitignore").exists() {
                create(&root.join(".gitignore"), "/.state/\n/logs/\n/parcelles/*/runs/\n", 0o644)?;
            }
        }
        match writes_credentials {
            Some(host) => written.push(create(&credentials, &starter_credentials(host, self.owner.as_deref()), 0o600)?),
            None if credentials.exists() => {
                output::tell(format!("Kept {}: its owner and host hold.", credentials.display()))
            }
            None => output::warn("there is no credentials.yaml; `aoc init --gitlab-host HOST --owner YOU` writes it"),
        }
        if writes_credentials.is_some() && self.owner.is_none() {
            output::warn(format!("no issue starts by itself until you set `owner` in {}", credentials.display()));
        }

        let lines: Vec<_> = written.iter().map(|file| format!("Wrote {}", file.display())).collect();
        output::report(json, &json!({"path": root, "written": written}), lines.join("\n"));
        let change_folder = folder.map(|folder| format!("  cd {}\n", folder.display())).unwrap_or_default();
        output::tell(format!(
            "\nNext:\n{change_folder}  aoc add vigne NAME --repo GROUP/PROJECT\n  \
             export PINARD_GITLAB_TOKEN=... ANTHROPIC_API_KEY=...\n  aoc daemon"
        ));
        Ok(())
    }
}

/// Writes a file that does not exist yet.
fn create(file: &Path, text: &str, mode: u32) -> Outcome<PathBuf> {
    file.parent().map(fs::create_dir_all).transpose().map_err(Failure::at(file))?;
    let new = fs::File::options().write(true).create_new(true).mode(mode).open(file);
    new.and_then(|mut new| new.write_all(text.as_bytes())).map_err(Failure::at(file))?;
    Ok(file.to_owned())
}
