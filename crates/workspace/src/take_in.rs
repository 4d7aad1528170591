//! Moves the worktree's work onto another commit: back to its branch, onto people's pushes, onto the target.
//!
//! In every conflict HEAD is the work itself, so an agent that aborts the merge loses nothing, and meets it again.

use std::fs;

use crate::{
    Outcome, conflicts,
    git::{Git, Result},
    history,
    worktree::{Step, Stop, View, Worktree, stop_for},
};

/// In `.git` while a rebase is Pinard's own.
const OWN_REBASE: &str = "PINARD_REBASE";
/// The subject of a commit that has another's files and a parent of our choosing. That one's id follows.
const STAND_IN: &str = "Pinard merges this in the place of ";

/// Whether a merge, a rebase or their like has been left unfinished.
fn is_under_way(git: &Git) -> bool {
    ["MERGE_HEAD", "rebase-merge", "rebase-apply"].iter().any(|name| git.private(name).exists())
}

/// Forgets an unfinished merge or rebase, and leaves the files as they are.
pub(crate) fn abandon(git: &Git) -> Result<()> {
    for folder in ["rebase-merge", "rebase-apply"].map(|name| git.private(name)).iter().filter(|it| it.exists()) {
        fs::remove_dir_all(folder)?;
    }
    forget_merge(git)
}

fn forget_merge(git: &Git) -> Result<()> {
    if git.private("MERGE_HEAD").exists() { git.run(["merge", "--quit"]) } else { Ok(()) }
}

/// Also cleans up after a rebase that a crash cut short.
pub(crate) fn undo_own_rebase(git: &Git) -> Result<()> {
    if git.private(OWN_REBASE).exists() {
        if is_under_way(git) && git.call(["rebase", "--abort"]).attempt()?.is_err() {
            abandon(git)?;
        }
        fs::remove_file(git.private(OWN_REBASE))?;
    }
    Ok(())
}

impl Worktree<'_> {
    /// Moves the commits after `base` onto `onto`. False if that does not go cleanly, and then nothing has changed.
    pub fn rebase(&self, base: &str, onto: &str) -> Result<bool> {
        if history::only_in(self.git, &history::head(self.git)?, &[base])?
            .iter()
            .any(|commit| commit.parent().is_none())
        {
            return Ok(false);
        }
        fs::write(self.git.private(OWN_REBASE), "")?;
        let rebased = self.git.call(["rebase", "--quiet", "--no-autosquash", "--onto", onto, base]).attempt()?;
        undo_own_rebase(self.git)?;
        Ok(rebased.is_ok())
    }

    /// Merges a commit into the index and the files. A conflict is left there, for an agent.
    pub fn merge(&self, commit: &str, message: &str) -> Step {
        let merged = self.git.call(["merge", "--quiet", "--no-commit", "--no-ff", "-m", message, commit]).attempt()?;
        let Err(said) = merged else { return Ok(()) };
        stop_for(conflicts::open(self.git)?)?;
        Err(Stop::Outcome(Outcome::Refused(said)))
    }

    /// Leaves what HEAD has changed since `base` uncommitted on top of `onto`.
    ///
    /// A plain merge would go by the older commit that the two share, and bring back what `onto` has replaced.
    pub fn carry(&mut self, base: &str, onto: &str) -> Step {
        let stand_in = history::draft(self.git, &format!("{onto}^{{tree}}"), &[base], &format!("{STAND_IN}{onto}"))?;
        self.merge(&stand_in, "Merge")?;
        let fork = self.fork_of(&history::head(self.git)?)?;
        Ok(self.finish_carrying(base, onto, &fork)?)
    }

    fn finish_carrying(&mut self, base: &str, onto: &str, fork: &str) -> Result<()> {
        let contains = |one: &str, other: &str| history::contains(self.git, one, other);
        // A commit that names the target as a parent must have all its changes.
        let has_merged_the_target = !contains(base, fork)? && contains(onto, &self.fork_of(base)?)?;
        self.reset_to(onto, has_merged_the_target.then_some(fork))?;
        self.level_with(onto);
        Ok(())
    }

    /// Puts the run's branch at `commit` and checks it out, with the files and the index as they are. The next commit
    /// gets `fork` as a parent too, if it needs that.
    pub fn reset_to(&self, commit: &str, fork: Option<&str>) -> Result<()> {
        let (commit, merging) = match fork {
            Some(fork) if history::contains(self.git, commit, fork)? => (commit, None),
            Some(fork) if history::contains(self.git, fork, commit)? => (fork, None),
            fork => (commit, fork),
        };
        self.attach(commit)?;
        match merging {
            Some(fork) => {
                self.git.write_private("MERGE_MSG", "")?;
                self.git.write_private("MERGE_HEAD", format!("{fork}\n"))
            }
            None => forget_merge(self.git),
        }
    }

    fn attach(&self, commit: &str) -> Result<()> {
        self.git.run(["update-ref", &self.own_ref(), commit])?;
        self.git.run(["symbolic-ref", "HEAD", &self.own_ref()])
    }

    /// Whether a merge's parent is the branch: a tip that was yet to be taken in, or a stand-in.
    pub fn is_the_branch(&self, parent: &str, view: &View) -> bool {
        let is_new = self.new_tips.iter().any(|tip| tip == parent) && self.branch.published.as_deref() != Some(parent);
        is_new || view.new.iter().any(|commit| commit.id == parent && commit.subject.starts_with(STAND_IN))
    }

    /// Brings the work to the run's branch, if a conflict or an agent has left it elsewhere. False if it is there.
    pub fn come_back(&mut self, view: &View) -> Step<bool> {
        let stand_in = view.new.iter().rev().find_map(|it| Some((it.parent()?, it.subject.strip_prefix(STAND_IN)?)));
        if let Some((base, onto)) = stand_in {
            self.other_side = Some(onto.into());
            self.finish_carrying(base, onto, &view.fork)?;
            return Ok(true);
        }
        if let Some(original) = self.amended_from_the_target(view)? {
            self.undo_amend(view, &original)?;
            return Ok(true);
        }
        if view.head_ref == self.own_ref() {
            return Ok(false);
        }
        let own = history::resolve(self.git, &[self.own_ref()])?.pop().flatten();
        let visited = match &own {
            Some(own) if view.is_related => self.visited(view, own)?,
            _ => None,
        };
        // The other branch would later pass for work that was left behind.
        self.git.run(["update-ref", "--no-deref", "HEAD", &view.head])?;
        if view.head_ref != "HEAD" {
            self.git.run(["update-ref", "-d", &view.head_ref])?;
        }
        match own.zip(visited) {
            None => self.attach(&view.head)?,
            Some((own, visited)) => {
                self.git.run(["update-ref", "HEAD", &view.commit])?;
                forget_merge(self.git)?;
                self.report.visited = Some(visited.clone());
                self.carry(&visited, &own)?;
                self.report.visited = None;
            }
        }
        Ok(true)
    }

    /// Leaves what has been done since the target's `original` uncommitted, and keeps what has been merged since.
    fn undo_amend(&self, view: &View, original: &str) -> Result<()> {
        let contains = |one: &str, other: &str| history::contains(self.git, one, other);
        let of_the_target = if contains(original, &view.fork)? { original } else { &view.fork };
        let own = history::resolve(self.git, &[self.own_ref()])?.pop().flatten();
        if let Some((base, own)) = view.base.as_ref().zip(own)
            && view.is_ahead
            && !contains(of_the_target, base)?
            && contains(&view.commit, &own)?
        {
            return self.reset_to(base, Some(of_the_target));
        }
        self.git.run(["update-ref", "HEAD", of_the_target])?;
        forget_merge(self.git)
    }

    /// The target's commit that an agent has amended, as when the branch had none of its own yet.
    pub fn amended_from_the_target(&self, view: &View) -> Result<Option<String>> {
        let is_unknown = |new: &&history::Commit| {
            new.email != self.branch.email && !new.is_a_draft() && !view.lost.iter().any(|old| old.is_akin_to(new))
        };
        let Some(first) = view.new.iter().find(is_unknown) else { return Ok(None) };
        let ahead =
            history::only_in(self.git, &self.target, &Vec::from_iter(first.parents.iter().map(String::as_str)))?;
        Ok(ahead.into_iter().find(|it| it.is_akin_to(first) && it.parents == first.parents).map(|it| it.id))
    }

    /// The commit that an agent went to look at and stayed on. None if HEAD is rather a later form of the branch at `own`.
    fn visited(&self, view: &View, own: &str) -> Result<Option<String>> {
        let tips = self.new_tips.iter().map(String::as_str).chain(self.branch.published.as_deref());
        let known: Vec<_> =
            ["--first-parent", &view.commit, "--not", "--remotes=origin", own].into_iter().chain(tips).collect();
        let there = history::list(self.git, &known)?;
        let made: Vec<_> = there.iter().rev().take_while(|it| it.committer_email == self.branch.email).collect();
        let visited = made.last().and_then(|first| first.parents.first()).unwrap_or(&view.commit);
        let missing = history::only_in(self.git, own, &[&view.commit, &self.target])?;
        let is_a_tip = self.new_tips.contains(visited) && !history::contains(self.git, own, visited)?;
        let is_a_later_form = if missing.is_empty() {
            is_a_tip
                || history::contains(self.git, own, visited)?
                || history::contains(self.git, &self.target, visited)?
        } else {
            let has_a_copy =
                |old: &history::Commit| made.iter().any(|new| new.is_akin_to(old) && new.subject == old.subject);
            (is_a_tip && self.branch.published.as_deref() == Some(own)) || missing.last().is_some_and(has_a_copy)
        };
        Ok((!is_a_later_form).then(|| visited.clone()))
    }
}
