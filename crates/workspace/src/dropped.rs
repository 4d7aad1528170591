//! Finds finished work that a later task has thrown away.

use std::collections::BTreeSet;

use bstr::BString;
use pinard_types::Unpushed;

use crate::{
    edits::{self, Edits},
    git::Result,
    history,
    lines::Test,
    objections::list,
    people::{Comparison, People},
    worktree::{View, Worktree},
};

/// The work that is gone.
#[derive(Default)]
pub(crate) struct Dropped {
    pub files: BTreeSet<BString>,
    /// That nothing is left of work that was never pushed.
    pub objections: Vec<String>,
}

impl Worktree<'_> {
    /// The heads of the unpushed work that the view does not go on from. It has to be asked before any commit is moved.
    pub fn discarded_work(&self, view: &View) -> Result<Vec<String>> {
        let mut heads = vec![];
        for head in self.branch.log.unpushed.iter().map(|work| &work.snapshot.head).filter(|head| **head != view.head) {
            let lost = history::only_in(self.git, head, &[&view.commit, view.start(), &self.target])?;
            if lost.iter().any(|old| !view.new.iter().any(|new| new.is_akin_to(old))) {
                heads.push(head.clone());
            }
        }
        Ok(heads)
    }

    /// What the view lacks of the work that was pushed, and of that which was only finished.
    pub fn dropped(&self, view: &View, people: &People, given_up: &Edits, discarded: &[String]) -> Result<Dropped> {
        let mut dropped = Dropped::default();
        let step = Comparison::new(self.git, view.start(), &view.commit)?;
        // A file that was only added takes nothing away.
        if step.edits.values().any(|edit| edit.old.is_some()) {
            let has_merged = !history::contains(self.git, view.start(), &view.fork)?;
            dropped.files.extend(step.undone(given_up, Test::Incomplete)?);
            let commits = history::only_in(self.git, view.start(), &[&self.target])?;
            for commit in commits.iter().filter(|commit| !people.commits.contains(commit)) {
                let change = edits::of_commit(self.git, commit)?;
                // To take back a part of a commit in a later one is ordinary work, but not in a merge or a rewrite.
                let (test, is_ordinary) = match view.lost.contains(commit) {
                    true if view.has_discarded(&commit.id) => (Test::Incomplete, false),
                    _ if has_merged => (Test::Partly, false),
                    is_lost => (Test::Reverted, !is_lost),
                };
                let files = step.undone(&change, test)?;
                if !is_ordinary || files.len() == change.len() {
                    dropped.files.extend(files);
                }
            }
        }
        for work in &self.branch.log.unpushed {
            self.compare(work, view, discarded.contains(&work.snapshot.head), &mut dropped)?;
        }
        Ok(dropped)
    }

    fn compare(&self, work: &Unpushed, view: &View, is_discarded: bool, dropped: &mut Dropped) -> Result<()> {
        let state = &work.snapshot.state;
        let step = Comparison::new(self.git, state, &view.commit)?;
        if step.edits.is_empty() {
            return Ok(());
        }
        let change = self.own_edits(&work.base, &self.fork_of(state)?, state)?;
        let incomplete = step.undone(&change, Test::Incomplete)?;
        if incomplete.is_empty() {
            return Ok(());
        }
        let mut gone = BTreeSet::from_iter(step.undone(&change, Test::Reverted)?);
        // A conflict that is resolved by taking the other side whole leaves nothing of the work either.
        for side in [view.start(), &view.fork].into_iter().chain(self.other_side.as_deref()) {
            let beyond = edits::between(self.git, side, &view.commit)?;
            for path in incomplete.iter().filter(|path| !beyond.contains_key(*path)) {
                let is_the_only_way = edits::is_of_a_binary(self.git, &change[path])?;
                if is_the_only_way { &mut dropped.files } else { &mut gone }.insert(path.clone());
            }
        }
        if gone.len() == change.len() {
            let (files, commit) = (list(&gone), history::short(state));
            dropped
                .objections
                .push(format!("The finished work on {files} is gone from it. The commit {commit} has that work."));
        }
        dropped.files.extend(gone.into_iter().chain(incomplete.into_iter().filter(|_| is_discarded)));
        Ok(())
    }
}
