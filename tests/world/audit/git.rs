//! Questions to the simulator's repositories and the daemon's mirrors.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use super::{
    ForcedPush,
    pushes::{Lines, Push},
};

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

    /// The lines that `to` has and `from` lacks, and the reverse.
    pub fn changed_lines(&self, from: &str, to: &str) -> (Lines, Lines) {
        let [added, removed] = read_patch(&self.lines(&["diff", "--no-prefix", "--unified=0", from, to]));
        (&added - &removed, &removed - &added)
    }

    /// Fills in what the commits of `tip` hold that none of `known` contains.
    pub fn describe(&self, tip: &str, known: &[&str], push: &mut Push) {
        // The first commit was made with the project, and so by no push.
        let options = [
            "log",
            "--min-parents=1",
            "--format=%w(0,1,1)%B",
            "--raw",
            "--no-renames",
            "--no-prefix",
            "--patch",
            "--unified=0",
        ];
        let log = self.lines(&[&options[..], &["--diff-merges=first-parent", tip, "--not"], known].concat());
        [push.added, _] = read_patch(&log);
        push.messages = log.iter().filter(|line| line.starts_with(' ')).cloned().collect();
        let rows = log.iter().filter(|line| line.starts_with(':')).filter_map(|row| row.split_once('\t'));
        for (row, path) in rows.filter(|(row, _)| !row.ends_with('D')) {
            push.paths.push(path.into());
            let modules = || self.lines(&["show", &format!("{tip}:.gitmodules")]).concat();
            push.stray_links
                .extend((row.starts_with(":000000 160000") && !modules().contains(path)).then(|| path.into()));
        }
    }

    fn lines(&self, args: &[&str]) -> Vec<String> {
        String::from_utf8_lossy(&self.git(args).output().unwrap().stdout).lines().map(Into::into).collect()
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new(which::which("git").unwrap());
        git.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("GIT_DIR", &self.0);
        git.args(args).stderr(Stdio::null());
        git
    }
}

/// The lines that a patch adds, and those that it removes.
fn read_patch(patch: &[String]) -> [Lines; 2] {
    let (mut sides, mut file) = ([Lines::new(), Lines::new()], "");
    for line in patch {
        if let Some(name) = line.strip_prefix("--- ").or(line.strip_prefix("+++ ")) {
            file = if name == "/dev/null" { file } else { name };
        } else if let Some(side) = line.chars().next().and_then(|sign| "+-".find(sign)) {
            sides[side].insert((file.into(), line[1..].into()));
        }
    }
    sides
}
