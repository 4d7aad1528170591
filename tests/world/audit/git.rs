//! Questions to the simulator's repositories and the daemon's mirrors.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use super::ForcedPush;

/// A bare repository. What it cannot answer comes as nothing.
pub struct Repository(pub PathBuf);

impl Repository {
    /// The id of a commit's files.
    pub fn tree(&self, commit: &str) -> Option<String> {
        self.lines(&["rev-parse", "--verify", "--quiet", &format!("{commit}^{{tree}}")]).pop()
    }

    /// The trees of all commits that these revisions contain.
    pub fn trees(&self, revisions: &[&str]) -> Vec<String> {
        self.lines(&[&["log", "--format=%T"], revisions].concat())
    }

    pub fn patch_id(&self, target: &str, commit: &str) -> Option<String> {
        let mut diff = self.git(&["diff", "--binary", &format!("{target}...{commit}")]);
        let mut diff = diff.stdout(Stdio::piped()).spawn().unwrap();
        let output = self.git(&["patch-id", "--verbatim"]).stdin(diff.stdout.take().unwrap()).output().unwrap();
        diff.wait().unwrap();
        String::from_utf8_lossy(&output.stdout).split_whitespace().next().map(Into::into)
    }

    pub fn forced_push(&self, branch: &str, old: &str, new: &str) -> ForcedPush {
        let log = |range: &[&str]| self.lines(&[&["log", "--no-merges", "--format=%an, %aI, %s"], range].concat());
        let replaced = log(&["--cherry-pick", "--left-only", &format!("{old}...{new}")]);
        ForcedPush { branch: branch.into(), replaced, now: log(&[new]) }
    }

    fn lines(&self, args: &[&str]) -> Vec<String> {
        String::from_utf8_lossy(&self.git(args).output().unwrap().stdout).lines().map(Into::into).collect()
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("GIT_DIR", &self.0);
        git.args(args).stderr(Stdio::null());
        git
    }
}
