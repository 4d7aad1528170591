//! Running `aoc` as a user with an empty home and no variables but those that the story sets.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Mutex,
    time::Duration,
};

use serde_json::Value;
use tokio::process::Command;

/// A home folder, with the folder `work` in which commands run.
pub struct Home {
    dir: tempfile::TempDir,
    pub variables: BTreeMap<String, String>,
    /// The words of every command so far.
    typed: Mutex<Vec<Vec<String>>>,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    /// With the home folder written as `~`.
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("work")).unwrap();
        let mut home = Self { dir, variables: BTreeMap::new(), typed: Mutex::default() };
        home.set("HOME", &home.root().display().to_string());
        let path = env::var("PATH").unwrap();
        // Every run looks for Python, and pyenv starts some eighty programs to find it.
        home.set("PATH", &path.split(':').filter(|it| !it.contains("/.pyenv/")).collect::<Vec<_>>().join(":"));
        // With a backtrace switched on, one would show in a message.
        home.set("RUST_BACKTRACE", "1");
        home
    }

    /// Another user, whose commands go to the vignoble in this one's working folder.
    pub fn beside(&self) -> Self {
        let mut other = Self::new();
        other.set("AOC_CONFIG", &self.path("").display().to_string());
        other
    }

    /// Gives the user this machine's toolchains as they are, pyenv included.
    pub fn lend_toolchains(&mut self) {
        for name in ["PATH", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR"] {
            env::var(name).into_iter().for_each(|value| self.set(name, &value));
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn root(&self) -> PathBuf {
        self.dir.path().canonicalize().unwrap()
    }

    /// A path from the working folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join("work").join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Replaces the first `old`, which has to be there.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}:\n{text}");
        self.write(path, &text.replacen(old, new, 1));
    }

    /// Any program, with this user's variables and working folder.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let words = args.iter().flat_map(|arg| arg.split([' ', '='])).map(str::to_owned);
        self.typed.lock().unwrap().push(words.collect());
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(&self.variables)
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// Each value that `option` has been given in a `command` of `aoc`.
    pub fn options_given(&self, command: &str, option: &str) -> Vec<String> {
        let typed = self.typed.lock().unwrap();
        let pairs =
            typed.iter().filter(|words| words.iter().any(|it| it == command)).flat_map(|words| words.windows(2));
        pairs.filter(|pair| pair[0] == option).map(|pair| pair[1].clone()).collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        // The release check plays the stories on the binary that it has installed.
        self.program(&std::env::var("STORIES_AOC").unwrap_or(env!("CARGO_BIN_EXE_aoc").into()), args)
    }

    pub async fn aoc(&self, args: &[&str]) -> Ran {
        self.finish(self.command(args)).await
    }

    /// What a shell script prints. It has to succeed.
    pub async fn sh(&self, script: &str) -> String {
        self.finish(self.program("sh", &["-c", script])).await.succeeds().stdout
    }

    pub async fn finish(&self, command: Command) -> Ran {
        self.finish_within(command, super::PATIENCE).await
    }

    pub async fn finish_within(&self, mut command: Command, patience: Duration) -> Ran {
        let output = tokio::time::timeout(patience, command.output()).await;
        let output = output.unwrap_or_else(|_| panic!("{command:?} did not end")).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let stderr = text(output.stderr).replace(self.root().to_str().unwrap(), "~");
        assert!(!stderr.contains("panicked"), "{stderr}");
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, 0, "{self:#?}");
        self
    }

    /// The last line of the result.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap_or_default()).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// The message of a command that has to end with `code`.
    #[track_caller]
    pub fn fails_with(self, code: i32) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        let start = ["error: ", "waiting: "].iter().filter_map(|label| self.stderr.find(label)).min();
        self.stderr[start.unwrap_or_else(|| panic!("{self:#?}"))..].trim_end().to_owned()
    }
}
