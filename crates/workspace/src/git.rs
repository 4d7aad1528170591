//! Runs git in the worktree.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    thread,
};

use bstr::{BString, ByteSlice};

/// How much of git's output is worth remembering.
const LONGEST_ANSWER: usize = 1 << 16;

/// Why the work could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`git {command}` failed: {said}")]
    Git { command: String, said: String },
    #[error("the target branch `{0}` is gone; push it again")]
    NoTarget(String),
    #[error("the baseline in .git cannot be read: {0}")]
    Baseline(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A working tree.
pub(crate) struct Git {
    pub dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    /// What git has said of objects, which never change.
    answers: RefCell<HashMap<Vec<String>, Option<Vec<u8>>>>,
}

/// One command that is yet to run.
pub(crate) struct Call {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn new(dir: &Path, env: Vec<(OsString, OsString)>) -> Self {
        Self { dir: dir.into(), env, answers: RefCell::default() }
    }

    /// The working tree of a submodule, or of another repository within this one.
    pub fn within(&self, path: &[u8]) -> Self {
        Self::new(&self.file(path), self.env.clone())
    }

    /// A file of the working tree.
    pub fn file(&self, path: &[u8]) -> PathBuf {
        self.dir.join(OsStr::from_bytes(path))
    }

    /// A file in `.git`.
    pub fn private(&self, name: &str) -> PathBuf {
        self.dir.join(".git").join(name)
    }

    /// The content of a file in `.git`; nothing if it is absent.
    pub fn read_private(&self, name: &str) -> Result<BString> {
        match fs::read(self.private(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BString::default()),
            read => Ok(read?.into()),
        }
    }

    /// Replaces a file in `.git`, whole or not at all.
    pub fn write_private(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        fs::create_dir_all(self.private("info"))?;
        let staged = self.private("pinard-new");
        fs::write(&staged, content)?;
        Ok(fs::rename(staged, self.private(name))?)
    }

    pub fn call(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Call {
        let mut command = Command::new("git");
        command.envs(self.env.iter().cloned()).current_dir(&self.dir);
        // With its .git gone, git would otherwise find a repository further up.
        command.envs(self.dir.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)));
        command.env("GIT_EDITOR", ":").env("GIT_NO_REPLACE_OBJECTS", "1").args(args);
        Call { command, input: vec![] }
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
        self.call(args).bytes().map(drop)
    }

    pub fn text(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        self.call(args).text()
    }

    pub fn lines(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<String>> {
        Ok(self.text(args)?.lines().map(Into::into).collect())
    }

    /// The output of a command that has `-z`.
    pub fn records(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<BString>> {
        Ok(records(&self.call(args).bytes()?))
    }

    /// For a question about objects that are named by their ids: the output, or None if the answer is no.
    pub fn ask(&self, args: &[&str]) -> Result<Option<Vec<u8>>> {
        let question: Vec<_> = args.iter().map(|arg| (*arg).to_owned()).collect();
        if let Some(answer) = self.answers.borrow().get(&question) {
            return Ok(answer.clone());
        }
        let answer = self.call(args).found()?;
        if answer.as_ref().is_none_or(|answer| answer.len() <= LONGEST_ANSWER) {
            self.answers.borrow_mut().insert(question, answer.clone());
        }
        Ok(answer)
    }

    /// Runs a command on exactly these paths, if there are any.
    pub fn on_paths<'a>(&self, args: &[&str], paths: impl IntoIterator<Item = &'a BString>) -> Result<()> {
        let input = terminated(paths);
        if input.is_empty() {
            return Ok(());
        }
        let args = [&["--literal-pathspecs"], args, &["--pathspec-from-file=-", "--pathspec-file-nul"]].concat();
        self.call(args).input(input).bytes().map(drop)
    }
}

impl Call {
    /// Of another program.
    pub fn of(command: Command) -> Self {
        Self { command, input: vec![] }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    /// For a question: the output, or None if the answer is no.
    pub fn found(mut self) -> Result<Option<Vec<u8>>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// For a command that a conflict or a hook may stop. The inner error is what it said.
    pub fn attempt(mut self) -> Result<Result<(), String>> {
        let output = self.output()?;
        Ok(if output.status.success() { Ok(()) } else { Err(said(&output)) })
    }

    fn output(&mut self) -> io::Result<Output> {
        if self.input.is_empty() {
            return self.command.stdin(Stdio::null()).output();
        }
        let mut child = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, input) = (child.stdin.take(), &self.input);
        thread::scope(|scope| {
            // If git stops reading, its exit code says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })
    }

    fn failure(&self, output: &Output) -> Error {
        let words: Vec<_> = self.command.get_args().take(3).map(OsStr::to_string_lossy).collect();
        Error::Git { command: words.join(" "), said: said(output) }
    }
}

/// What a command that has `-z` has printed.
pub(crate) fn records(output: &[u8]) -> Vec<BString> {
    output.split_str("\0").filter(|record| !record.is_empty()).map(Into::into).collect()
}

/// Paths as `-z` wants them.
pub(crate) fn terminated<'a>(paths: impl IntoIterator<Item = &'a BString>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.iter().copied().chain([0])).collect()
}

/// The end of what a command printed.
fn said(output: &Output) -> String {
    let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    text[text.ceil_char_boundary(text.len().saturating_sub(8000))..].trim().to_owned()
}
