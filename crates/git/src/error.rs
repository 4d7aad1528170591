//! What can go wrong, and what to do about it.

use std::{io, path::PathBuf};

/// Why git did not do it. The text gives the cause and the remedy, and never a token.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{0}. Install git 2.34 or newer, for example with `sudo apt install git`")]
    NoGit(String),
    #[error("git cannot reach {url}: {said}. Check the network, any proxy, and that the server is up")]
    Unreachable { url: String, said: String },
    #[error("git was refused by {url}: {said}. {remedy}")]
    Refused { url: String, said: String, remedy: String },
    #[error("git cannot be sure who answers at {url}: {said}. {remedy}")]
    Untrusted { url: String, said: String, remedy: String },
    #[error("git finds no repository at {url}: {said}. Check that git is served there, and that the bot is a member")]
    NotFound { url: String, said: String },
    #[error("neither address of the repository works. First, {0}. Second, {1}")]
    Neither(Box<GitError>, Box<GitError>),
    #[error(
        "{}. {} gives the address as {}, but the token goes to no other host, and never from https to http. If \
         git is served only there, set `{}.ssh_key`", .0, .2.name, .1, .2.section
    )]
    NotTried(Box<GitError>, String, ForgeWords),
    #[error(
        "this repository uses Git LFS, and git-lfs is not on the PATH. Install it, for example with `sudo apt install git-lfs`"
    )]
    NoLfs,
    #[error("Git LFS at {url} refuses: {said}")]
    Lfs { url: String, said: String },
    #[error("{url} has no commit {sha}. Push that commit there")]
    NoCommit { url: String, sha: String },
    #[error("the .gitmodules of {sha} cannot be read: {said}. Fix that file")]
    BadGitmodules { sha: String, said: String },
    #[error("commits cannot be signed with {}: {said}. `signing_key` needs a private SSH key with no passphrase, which only you can read", key.display())]
    NotSigned { key: PathBuf, said: String },
    #[error("that takes {megabytes} MB of room for a while; free some, and run `aoc gc`")]
    NoRoomToPack { megabytes: u64 },
    #[error("{name:?} is not a valid {what}")]
    BadName { what: &'static str, name: String },
    #[error("the bundle was refused: {0}")]
    BadBundle(String),
    #[error("`git {command}` failed in {}: {said}", mirror.display())]
    Failed { command: String, mirror: PathBuf, said: String },
    #[error("cannot use {}: {error}. Check its permissions and the free disk space", path.display())]
    Io { path: PathBuf, error: io::Error },
}

/// What a remedy calls things on one kind of forge.
#[derive(Debug, Clone, Copy)]
pub struct ForgeWords {
    pub name: &'static str,
    /// Its section in credentials.yaml.
    pub section: &'static str,
    /// Such as "the `api` scope".
    pub scope: &'static str,
    /// Such as "a Developer".
    pub member: &'static str,
}

impl GitError {
    /// Whether the same call may work later: the network, the server or the credential is at fault.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Neither(first, second) => first.is_transient() || second.is_transient(),
            Self::NotTried(error, ..) => error.is_transient(),
            _ => matches!(self, Self::Unreachable { .. } | Self::Refused { .. } | Self::Untrusted { .. }),
        }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |error| Self::Io { path: path.into(), error }
    }
}
