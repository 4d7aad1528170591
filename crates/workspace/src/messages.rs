//! The messages of the commits that are about to be pushed.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use pinard_types::text::without_closings;

use crate::{
    git::{Git, Result},
    history::Commit,
    worktree::{View, Worktree},
};

/// A commit as git stores it.
pub(crate) struct Stored {
    pub headers: Vec<u8>,
    message: String,
}

impl Stored {
    /// The commit on the `copies` of its parents. A signature would no longer hold.
    pub fn on(&self, copies: &BTreeMap<&str, String>) -> Self {
        let moved = |line: &[u8]| {
            let parent = line.strip_prefix(b"parent ").and_then(|id| copies.get(id.to_str().ok()?));
            parent.map_or(line.to_vec(), |id| format!("parent {id}").into())
        };
        let lines = self.headers.lines().take_while(|line| !line.starts_with(b"gpgsig")).map(moved);
        Self { headers: bstr::join("\n", lines), message: self.message.clone() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        [&self.headers[..], b"\n\n", self.message.as_bytes()].concat()
    }

    /// Gives its id.
    pub fn write(&self, git: &Git) -> Result<String> {
        git.call(["hash-object", "-t", "commit", "-w", "--stdin"]).input(self.bytes()).text()
    }
}

pub(crate) fn read(git: &Git, id: &str) -> Result<Stored> {
    let bytes = git.call(["cat-file", "commit", id]).bytes()?;
    let (headers, message) = bytes.split_once_str("\n\n").unwrap_or((&bytes, b""));
    Ok(Stored { headers: headers.into(), message: String::from_utf8_lossy(message).into() })
}

impl Worktree<'_> {
    /// The unpushed commits whose words are new to the forge: all but the copies that a rebase has made.
    fn with_new_words(&self, view: &View) -> Result<Vec<Commit>> {
        let mut commits = self.unpushed(view)?;
        let is_a_persons = |commit: &Commit| commit.email != self.branch.email;
        commits.retain(|new| !is_a_persons(new) || !view.lost.iter().any(|old| old.is_akin_to(new)));
        Ok(commits)
    }

    /// Whether any of them says something other than `message`.
    pub fn says_more_than(&self, view: &View, message: &str) -> Result<bool> {
        for commit in self.with_new_words(view)? {
            if read(self.git, &commit.id)?.message.trim() != message.trim() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those of them that would close an issue when they are merged.
    pub fn closing(&self, view: &View) -> Result<Vec<Commit>> {
        let mut closing = vec![];
        for commit in self.with_new_words(view)? {
            let Stored { message, .. } = read(self.git, &commit.id)?;
            closing.extend((without_closings(&message) != message).then_some(commit));
        }
        Ok(closing)
    }

    /// Makes those harmless, and keeps all else about the commits.
    pub fn remove_closings(&self, view: &View) -> Result<()> {
        let closing = self.closing(view)?;
        let mut copies = BTreeMap::<&str, String>::new();
        for commit in &view.new {
            let is_closing = closing.contains(commit);
            if !is_closing && !commit.parents.iter().any(|parent| copies.contains_key(parent.as_str())) {
                continue;
            }
            let mut copy = read(self.git, &commit.id)?.on(&copies);
            if is_closing {
                copy.message = without_closings(&copy.message);
            }
            copies.insert(&commit.id, copy.write(self.git)?);
        }
        copies.get(view.head.as_str()).map_or(Ok(()), |head| self.git.run(["update-ref", "HEAD", head]))
    }
}
