//! Signing the commits that are about to be pushed. The key stays with the daemon, which `aoc sign` asks.

use std::{collections::BTreeMap, process::Command};

use bstr::ByteSlice;

use crate::{
    git::{Call, Result},
    history,
    messages::read,
    worktree::Worktree,
};

impl Worktree<'_> {
    /// Replaces each of the bot's commits that the forge lacks with a signed copy, however it was made.
    pub fn sign(&mut self) -> Result<()> {
        let list = [
            "rev-list",
            "--reverse",
            "--topo-order",
            "--parents",
            "--ignore-missing",
            "HEAD",
            "--not",
            "--remotes=origin",
        ];
        let rows = self.git.lines(list.into_iter().chain(self.branch.published.as_deref()).chain(["--"]))?;
        let (mut copies, bot) = (BTreeMap::new(), format!(" <{}> ", self.branch.email));
        for (id, parents) in rows.iter().filter_map(|row| row.split_once(' ')) {
            let stored = read(self.git, id)?;
            let has = |start: &str, words: &str| {
                stored.headers.lines().any(|line| line.starts_with(start.as_bytes()) && line.contains_str(words))
            };
            let (is_the_bots, has_moved) =
                (has("committer ", &bot), parents.split(' ').any(|parent| copies.contains_key(parent)));
            if !has_moved && (!is_the_bots || has("gpgsig", "")) {
                continue;
            }
            let mut copy = stored.on(&copies);
            if is_the_bots {
                let mut command = Command::new("aoc");
                command.arg("sign");
                let signature = Call::of(command).input(copy.bytes()).text()?;
                copy.headers.extend(format!("\ngpgsig {}", signature.trim_end().replace('\n', "\n ")).bytes());
            }
            copies.insert(id, copy.write(self.git)?);
        }
        for id in [&mut self.report.base, &mut self.report.committed].into_iter().flatten() {
            *id = copies.get(id.as_str()).unwrap_or(id).clone();
        }
        copies.get(history::head(self.git)?.as_str()).map_or(Ok(()), |head| self.git.run(["update-ref", "HEAD", head]))
    }
}
