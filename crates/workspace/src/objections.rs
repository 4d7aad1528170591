//! The things done to people's changes for which only a person may let a push through.

use std::collections::BTreeSet;

use bstr::BString;
use pinard_types::text::{code, names};

use crate::{
    edits::{self, Edits},
    git::Result,
    history,
    lines::Test,
    people::{Comparison, People},
    worktree::{View, Worktree},
};

/// Names files in an objection.
pub(crate) fn list<'a>(paths: impl IntoIterator<Item = &'a BString>) -> String {
    names(&paths.into_iter().map(ToString::to_string).collect::<Vec<_>>(), 5)
}

impl Worktree<'_> {
    /// The changes of people's that the view undoes, on the branch and on the target.
    pub fn objections_for_people(&self, view: &View, people: &People, given_up: &Edits) -> Result<Vec<String>> {
        let mut reasons = self.objections_for_the_target(view)?;
        let Some(base) = view.base.as_ref().filter(|base| **base != view.commit) else { return Ok(reasons) };
        if self.is_empty_at(&view.commit, &view.fork)? && !self.is_empty_at(base, &self.fork_of(base)?)? {
            reasons.push("It takes back all that the branch has changed.".into());
        }
        if people.commits.is_empty() && people.rewrites.is_empty() {
            return Ok(reasons);
        }
        let (step, mut named) = (Comparison::new(self.git, base, &view.commit)?, BTreeSet::new());
        let test = |commit: &str, usual| if view.has_discarded(commit) { Test::Incomplete } else { usual };
        // The target's lines in the place of a person's are no edit of theirs.
        let undone = |change: Edits, test| -> Result<Vec<BString>> {
            let (whole, rest): (Edits, Edits) = change.into_iter().partition(|(path, _)| given_up.contains_key(path));
            Ok([step.undone(&whole, Test::Incomplete)?, step.undone(&rest, test)?].concat())
        };
        for commit in &people.commits {
            // An agent has no reason to take out a hunk of what it has only just taken in.
            let usual = if self.is_incoming(&commit.id)? { Test::Partly } else { Test::Reverted };
            let files = undone(edits::of_commit(self.git, commit)?, test(&commit.id, usual))?;
            if !files.is_empty() {
                let (id, subject, author) = (commit.short(), code(&commit.subject), code(&commit.author));
                reasons.push(format!("It undoes the commit {id} {subject} by {author}, in {}.", list(&files)));
                named.extend(files);
            }
        }
        for (commit, parent) in people.removed.iter().filter_map(|commit| Some((commit, commit.parent()?))) {
            // Where the worktree still had it, a part of it comes back through a conflict and not by coincidence.
            let test = if self.is_incoming(&commit.id)? { Test::Restored } else { Test::PartlyRestored };
            let files = step.undone_between(&commit.id, parent, test)?;
            if !files.is_empty() && !self.was_only_rebased(commit, base)? {
                let (id, subject, files_named) = (commit.short(), code(&commit.subject), list(&files));
                reasons.push(format!(
                    "It brings back the commit {id} {subject}, which a person took off the branch, in {files_named}."
                ));
                named.extend(files);
            }
        }
        for (from, to) in people.rewrites.iter().filter(|_| !step.edits.is_empty()) {
            // A person's amend keeps the author and the date, so a form of the commit before it passes for one of theirs.
            let is_left = match view.lost.iter().find(|lost| lost.id == *to) {
                Some(lost) => !self.has_a_copy(lost, &view.new)?,
                None => false,
            };
            let test = if is_left { Test::Incomplete } else { Test::Restored };
            let mut files = undone(edits::between(self.git, from, to)?, test)?;
            if !files.is_empty() {
                let of_the_target = edits::between(self.git, &self.fork_of(from)?, &self.fork_of(to)?)?;
                files.retain(|path| !named.contains(path) && !of_the_target.contains_key(path));
            }
            if !files.is_empty() {
                let (from, to) = (history::short(from), history::short(to));
                reasons.push(format!("It undoes a person's forced push from {from} to {to}, in {}.", list(&files)));
            }
        }
        Ok(reasons)
    }

    /// Whether the worktree had yet to take in that commit when the request came.
    fn is_incoming(&self, commit: &str) -> Result<bool> {
        self.level_before.as_ref().map_or(Ok(true), |tip| Ok(!history::contains(self.git, tip, commit)?))
    }

    /// Whether `tip` has a copy of a commit that left the branch, as after GitLab's Rebase button.
    fn was_only_rebased(&self, old: &history::Commit, tip: &str) -> Result<bool> {
        self.has_a_copy(old, &history::only_in(self.git, tip, &[&self.target])?)
    }

    /// Whether one of `commits` has the author, the subject and the very lines of `old`.
    pub fn has_a_copy(&self, old: &history::Commit, commits: &[history::Commit]) -> Result<bool> {
        let copies = commits.iter().filter(|new| new.is_akin_to(old) && new.subject == old.subject);
        Ok(!history::patch_ids(self.git, [old].into_iter())?.is_disjoint(&history::patch_ids(self.git, copies)?))
    }

    /// The files in which the view has taken out a hunk of a person's, or has rewritten one that it has just taken in.
    pub fn replaced(&self, view: &View, people: &People) -> Result<BTreeSet<BString>> {
        let (step, mut files) = (Comparison::new(self.git, view.start(), &view.commit)?, BTreeSet::new());
        for commit in people.commits.iter().filter(|_| !step.edits.is_empty()) {
            let test = if self.is_incoming(&commit.id)? { Test::Incomplete } else { Test::Partly };
            files.extend(step.undone(&edits::of_commit(self.git, commit)?, test)?);
        }
        Ok(files)
    }

    /// A conflict with the branch that is resolved by taking the other side whole. A binary file leaves no other way.
    pub fn objections_to_merges(&self, view: &View) -> Result<Vec<String>> {
        let mut files = BTreeSet::new();
        for merge in &view.merges {
            let [ours, theirs] = &merge.parents[..] else { continue };
            if !self.is_the_branch(theirs, view) {
                continue;
            }
            let Some(shared) = history::merge_base(self.git, ours, theirs)? else { continue };
            let (step, resolved) = (
                Comparison::new(self.git, self.report.tip.as_ref().unwrap_or(theirs), &view.commit)?,
                edits::between(self.git, ours, &view.commit)?,
            );
            let mut change = edits::between(self.git, &shared, theirs)?;
            change.retain(|path, _| !resolved.contains_key(path));
            for path in step.undone(&change, Test::Incomplete)? {
                files.extend((!edits::is_of_a_binary(self.git, &change[&path])?).then_some(path));
            }
        }
        let reason = format!("It resolves a conflict by discarding what the branch has, in {}.", list(&files));
        Ok(Vec::from_iter((!files.is_empty()).then_some(reason)))
    }

    /// As after `git reset --soft` to a target that has moved, which commits the reverse of its new commits.
    fn objections_for_the_target(&self, view: &View) -> Result<Vec<String>> {
        let start = view.base.as_ref().unwrap_or(&self.branch.base);
        if history::contains(self.git, start, &view.fork)? {
            return Ok(vec![]);
        }
        let step = Comparison::new(self.git, &view.fork, &view.commit)?;
        let files = step.undone_between(&self.fork_of(start)?, &view.fork, Test::Partly)?;
        let reason =
            format!("It undoes what has just been merged into {}, in {}.", code(&self.branch.target), list(&files));
        Ok(Vec::from_iter((!files.is_empty()).then_some(reason)))
    }

    fn is_empty_at(&self, commit: &str, fork: &str) -> Result<bool> {
        let trees =
            self.git.lines(["rev-parse".to_owned(), format!("{commit}^{{tree}}"), format!("{fork}^{{tree}}")])?;
        Ok(trees.first() == trees.last())
    }
}
