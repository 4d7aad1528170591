//! What people have done to the branch, and whether the worktree has undone any of it.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use bstr::BString;

use crate::{
    Branch,
    edits::{self, Edit, Edits},
    git::{Git, Result},
    history::{self, Commit},
    lines::{self, Test, Versions},
};

/// People's part in a branch.
#[derive(Debug, Default)]
pub(crate) struct People {
    /// Their commits that are on it.
    pub commits: Vec<Commit>,
    /// The commits that they have taken off it, whoever wrote them.
    pub removed: Vec<Commit>,
    /// Their forced pushes, each as the tip before and after.
    pub rewrites: Vec<(String, String)>,
}

impl People {
    /// Somebody may commit under the bot's own address, so a commit that Pinard did not push is a person's too.
    pub fn of(git: &Git, branch: &Branch, tip: &str, target: &str) -> Result<Self> {
        let mut people = Self::default();
        let mut pushed = vec![];
        let on_the_branch = history::only_in(git, tip, &[target])?;
        for push in &branch.log.pushes {
            let removed = history::only_in(git, &push.from, &[&push.to, target])?;
            let mut added = history::only_in(git, &push.to, &[&push.from, target])?;
            // A person who rebases the bot's commits does not become their author. What an amend adds is in `rewrites`.
            added.retain(|new| !removed.iter().any(|old| old.is_akin_to(new)));
            pushed.extend(added);
            if !removed.is_empty() {
                people.rewrites.push((push.from.clone(), push.to.clone()));
            }
            people.removed.extend(removed.into_iter().filter(|commit| !on_the_branch.contains(commit)));
        }
        let is_theirs = |commit: &Commit| {
            commit.email != branch.email
                || pushed.iter().any(|it| it.is_akin_to(commit) && it.subject == commit.subject)
        };
        people.commits = on_the_branch.into_iter().filter(is_theirs).collect();
        Ok(people)
    }
}

/// The step from an accepted commit to a later one, against which earlier changes are held.
pub(crate) struct Comparison<'a> {
    git: &'a Git,
    pub edits: Edits,
    /// The lines that each file has gained. They are read only if something seems to be gone.
    gained: OnceCell<BTreeMap<BString, BTreeSet<Vec<u8>>>>,
}

impl<'a> Comparison<'a> {
    pub fn new(git: &'a Git, accepted: &str, later: &str) -> Result<Self> {
        Ok(Self { git, edits: edits::between(git, accepted, later)?, gained: OnceCell::new() })
    }

    /// The files in which the later commit undoes `change`.
    pub fn undone(&self, change: &Edits, test: Test) -> Result<Vec<BString>> {
        let mut files = vec![];
        for (path, edit) in change {
            if let Some(later) = self.edits.get(path)
                && self.undoes(path, edit, later, test)?
            {
                files.push(path.clone());
            }
        }
        Ok(files)
    }

    /// The same for the change from one commit to another.
    pub fn undone_between(&self, from: &str, to: &str, test: Test) -> Result<Vec<BString>> {
        if self.edits.is_empty() { Ok(vec![]) } else { self.undone(&edits::between(self.git, from, to)?, test) }
    }

    fn undoes(&self, path: &BString, change: &Edit, later: &Edit, test: Test) -> Result<bool> {
        let is_renamed = later.new.is_none() && self.edits.values().any(|it| it.old.is_none() && it.new == later.old);
        if is_renamed {
            return Ok(false);
        }
        let read = |entry: &Option<_>| edits::content(self.git, entry.as_ref());
        let (before, after) = (read(&change.old)?, read(&change.new)?);
        if before == after {
            // An empty file, or a mode.
            return Ok(later.old == change.new && later.new == change.old);
        }
        let (accepted, later) = (read(&later.old)?, read(&later.new)?);
        let versions = Versions { before: &before, after: &after, accepted: &accepted, later: &later };
        if !versions.is_undone(test, |_| false) {
            return Ok(false);
        }
        let gained = self.gained()?;
        Ok(versions.is_undone(test, |line| gained.iter().any(|(other, lines)| other != path && lines.contains(line))))
    }

    fn gained(&self) -> Result<&BTreeMap<BString, BTreeSet<Vec<u8>>>> {
        if let Some(gained) = self.gained.get() {
            return Ok(gained);
        }
        let mut gained = BTreeMap::new();
        for (path, Edit { old, new }) in self.edits.iter().filter(|(_, edit)| edit.new.is_some()) {
            let (old, new) = (edits::content(self.git, old.as_ref())?, edits::content(self.git, new.as_ref())?);
            let [old, new] = [&old, &new].map(|content| BTreeSet::from_iter(lines::split(content)));
            gained.insert(path.clone(), new.difference(&old).map(|line| line.to_vec()).collect());
        }
        Ok(self.gained.get_or_init(|| gained))
    }
}
