//! Questions about commits. They are named by their ids, since the answers are remembered.

use std::collections::BTreeSet;

use crate::git::{Call, Git, Result};

const DRAFTS: &str = "draft@invalid";

/// A commit, as far as the rules look at it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub author: String,
    pub email: String,
    pub date: String,
    pub committer_email: String,
    pub subject: String,
}

impl Commit {
    pub fn short(&self) -> &str {
        short(&self.id)
    }

    /// The one parent of a plain commit.
    pub fn parent(&self) -> Option<&String> {
        self.parents.first().filter(|_| self.parents.len() == 1)
    }

    pub fn is_a_draft(&self) -> bool {
        self.email == DRAFTS
    }

    /// Whether one was made from the other by an amend or a rebase, which keep the author and the date.
    pub fn is_akin_to(&self, other: &Self) -> bool {
        (&self.email, &self.date) == (&other.email, &other.date)
    }
}

pub(crate) fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// The worktree's name for a branch of the forge's.
pub(crate) fn remote(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

/// The commits that `git rev-list` gives for these arguments, parents first.
pub(crate) fn list(git: &Git, revisions: &[&str]) -> Result<Vec<Commit>> {
    let format = "--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%ce%x00%s";
    let options = ["rev-list", "--topo-order", "--reverse", "--no-commit-header", "--date=raw", format];
    let rows = git.ask(&[&options, revisions, &["--"]].concat())?.unwrap_or_default();
    let commit = |row: &str| {
        let mut fields = row.split('\0').map(str::to_owned);
        Some(Commit {
            id: fields.next()?,
            parents: fields.next()?.split_whitespace().map(Into::into).collect(),
            author: fields.next()?,
            email: fields.next()?,
            date: fields.next()?,
            committer_email: fields.next()?,
            subject: fields.next()?,
        })
    };
    Ok(String::from_utf8_lossy(&rows).lines().filter_map(commit).collect())
}

/// The commits that `to` contains, and none of `others` does.
pub(crate) fn only_in(git: &Git, to: &str, others: &[&str]) -> Result<Vec<Commit>> {
    if others.contains(&to) { Ok(vec![]) } else { list(git, &[&[to, "--not"], others].concat()) }
}

pub(crate) fn contains(git: &Git, descendant: &str, ancestor: &str) -> Result<bool> {
    Ok(merge_base(git, descendant, ancestor)?.as_deref() == Some(ancestor))
}

pub(crate) fn merge_base(git: &Git, one: &str, other: &str) -> Result<Option<String>> {
    if one == other {
        return Ok(Some(one.into()));
    }
    Ok(git
        .ask(&["merge-base", one.min(other), one.max(other)])?
        .map(|id| String::from_utf8_lossy(&id).trim_end().into()))
}

pub(crate) fn head(git: &Git) -> Result<String> {
    git.text(["rev-parse", "HEAD"])
}

/// The ids of what these names stand for, in one call. None for a name that stands for nothing here.
pub(crate) fn resolve(git: &Git, names: &[String]) -> Result<Vec<Option<String>>> {
    let ids = git.call(["cat-file", "--batch-check=%(objectname)"]).input(names.join("\n") + "\n").text()?;
    Ok(ids.lines().map(|line| (!line.contains(' ')).then(|| line.into())).collect())
}

/// For each plain commit, an id of the lines that it adds and removes, which a clean rebase keeps.
pub(crate) fn patch_ids<'a>(git: &Git, commits: impl Iterator<Item = &'a Commit>) -> Result<BTreeSet<String>> {
    let ids: String = commits.map(|commit| format!("{}\n", commit.id)).collect();
    let patches =
        git.call(["diff-tree", "--stdin", "-r", "--patch", "--unified=0", "--full-index"]).input(ids).bytes()?;
    let rows = git.call(["patch-id", "--stable"]).input(patches).text()?;
    Ok(rows.lines().filter_map(|row| row.split(' ').next()).map(Into::into).collect())
}

/// Makes a commit that no hook sees and no ref names.
pub(crate) fn make(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    commit_tree(git, tree, parents, message).text()
}

/// The same for a commit that is never to be pushed. It has an author of its own, so that it is akin to no real one.
pub(crate) fn draft(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    commit_tree(git, tree, parents, message).env("GIT_AUTHOR_EMAIL", DRAFTS).text()
}

fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Call {
    let parents = parents.iter().flat_map(|parent| ["-p", parent]);
    git.call(["commit-tree", tree, "-m", message].into_iter().chain(parents))
}
