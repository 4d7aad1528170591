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
struct Stored {
    headers: Vec<u8>,
    message: String,
}

fn read(git: &Git, commit: &Commit) -> Result<Stored> {
    let bytes = git.call(["cat-file", "commit", &commit.id]).bytes()?;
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
            if read(self.git, &commit)?.message.trim() != message.trim() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those of them that would close an issue when they are merged.
    pub fn closing(&self, view: &View) -> Result<Vec<Commit>> {
        let mut closing = vec![];
        for commit in self.with_new_words(view)? {
            let Stored { message, .. } = read(self.git, &commit)?;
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
            let Stored { headers, message } = read(self.git, commit)?;
            let mut copy = vec![];
            // A signature would no longer hold.
            for line in headers.lines().take_while(|line| !line.starts_with(b"gpgsig")) {
                let parent = line.strip_prefix(b"parent ").and_then(|id| copies.get(id.to_str().ok()?));
                copy.extend(parent.map_or(line.to_vec(), |id| format!("parent {id}").into()));
                copy.push(b'\n');
            }
            copy.extend(format!("\n{}", if is_closing { without_closings(&message) } else { message }).bytes());
            copies.insert(
                &commit.id,
                self.git.call(["hash-object", "-t", "commit", "-w", "--stdin"]).input(copy).text()?,
            );
        }
        copies.get(view.head.as_str()).map_or(Ok(()), |head| self.git.run(["update-ref", "HEAD", head]))
    }
}
