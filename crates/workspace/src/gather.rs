//! From the worktree as a task left it to a commit that may be pushed.

use pinard_types::text::without_closings;

use crate::{
    Branch, Gather, Method, Outcome, Report,
    baseline::{self, Baseline},
    conflicts,
    git::{Git, Result},
    history,
    objections::list,
    people::People,
    size, take_in,
    worktree::{Step, Stop, View, Worktree, stop_for},
};

pub(crate) fn tidy(git: &Git, branch: Branch) -> Result<Report> {
    Worktree::with(git, branch, |worktree| worktree.tidy().map(drop))
}

pub(crate) fn gather(git: &Git, branch: Branch, options: &Gather) -> Result<Report> {
    Worktree::with(git, branch, |worktree| {
        let (view, people) = worktree.tidy()?;
        worktree.commit_on_the_branch(&view, &people, &options.message)?;
        worktree.take_in_the_tip(&view, &people, options)?;
        if let Some(method) = options.target {
            worktree.take_in_the_target(method, &options.merge_message)?;
            // To take in the target is no work that anyone would miss.
            if view.edits.is_empty() {
                worktree.report.base = Some(history::head(git)?);
            }
        }
        worktree.fix_messages(&people, options)?;
        if options.sign {
            worktree.sign()?;
        }
        Ok(())
    })
}

pub(crate) fn inspect(git: &Git, branch: Branch) -> Result<Report> {
    Worktree::with(git, branch, Worktree::inspect)
}

impl Worktree<'_> {
    fn people(&self) -> Result<People> {
        let tip = self.report.tip.as_deref().or(self.branch.published.as_deref());
        tip.map_or(Ok(People::default()), |tip| People::of(self.git, &self.branch, tip, &self.target))
    }

    /// Stages the change on the run's branch, and stops if anything about it needs an agent or a person.
    fn tidy(&mut self) -> Step<(View, People)> {
        take_in::undo_own_rebase(self.git)?;
        stop_for(conflicts::open(self.git)?)?;
        baseline::after_task(self.git, true)?;
        let mut baseline = Baseline::load(self.git)?;
        baseline.sweep(self.git)?;
        self.stage(&baseline)?;
        let mut view = self.view()?;
        self.check_merges(&view)?;
        let discarded = self.discarded_work(&view)?;
        while self.come_back(&view)? {
            view = self.view()?;
        }
        let (view, people) = (self.leave_out(view, &baseline)?, self.people()?);
        self.judge(&view, &people, &discarded)?;
        self.level_with(view.start());
        self.report.left_out = self.left_out(&view, &baseline)?;
        self.report.base = Some(view.start().into());
        Ok((view, people))
    }

    fn check_merges(&self, view: &View) -> Step {
        stop_for(conflicts::committed(self.git, &view.merges, &view.commit)?)?;
        self.object(self.objections_to_merges(view)?)
    }

    fn judge(&mut self, view: &View, people: &People, discarded: &[String]) -> Step {
        let given_up = self.given_up_for_the_target(view)?;
        let dropped = self.dropped(view, people, &given_up, discarded)?;
        let mut reasons = self.objections_for_people(view, people, &given_up)?;
        reasons.extend(dropped.objections);
        reasons.extend(size::objections(self.git, view.edits.iter())?);
        self.object(reasons)?;
        self.report.replaced = self.replaced(view, people)?.iter().map(ToString::to_string).collect();
        self.report.dropped = dropped.files.iter().map(ToString::to_string).collect();
        Ok(())
    }

    /// Whether the view's commits may stand in the place of the branch's. Only the bot's own are ever replaced.
    fn may_replace(&self, view: &View, people: &People) -> Result<bool> {
        if !view.is_related || view.new.iter().any(|commit| commit.is_a_draft() || people.removed.contains(commit)) {
            return Ok(false);
        }
        for old in view.lost.iter().filter(|commit| people.commits.contains(commit)) {
            if !self.has_a_copy(old, &view.new)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Commits what is staged. A history that cannot stand becomes one commit on top of the branch, with the same files.
    fn commit_on_the_branch(&mut self, view: &View, people: &People, message: &str) -> Step {
        let has_moved = self.report.tip.is_some() && view.base != self.report.tip;
        let base = view.start();
        if (has_moved && !view.is_ahead) || !self.may_replace(view, people)? {
            let fork = self.fork_of(base)?;
            // Or else that commit would undo the target's changes that the branch has taken in.
            if view.is_related && !history::contains(self.git, &view.commit, &fork)? {
                self.reset_to(&view.commit, None)?;
                self.merge(&fork, message)?;
            }
            self.reset_to(base, Some(&view.fork))?;
        } else if view.is_committed() {
            return Ok(());
        }
        self.commit(message)
    }

    /// Commits what is staged, if anything is, under the repository's hooks.
    fn commit(&mut self, message: &str) -> Step {
        let is_a_merge = !conflicts::merging(self.git)?.is_empty();
        if !is_a_merge && self.git.call(["diff", "--cached", "--quiet", "--ignore-submodules=none"]).found()?.is_some()
        {
            return Ok(());
        }
        // A commit-msg hook may refuse the merge's own message, and a repair can change only the one that is given.
        let has_own_message = is_a_merge && !self.git.read_private("MERGE_MSG")?.is_empty();
        if has_own_message && self.git.call(["commit", "--quiet", "--no-edit", "--cleanup=strip"]).attempt()?.is_ok() {
            return Ok(());
        }
        let committed = self.git.call(["commit", "--quiet", "-m", message]).attempt()?;
        committed.map_err(|said| Stop::Outcome(Outcome::Refused(said)))?;
        if !is_a_merge {
            self.report.committed = Some(history::head(self.git)?);
        }
        Ok(())
    }

    /// Lists what people have done to the branch since `base`. True if they have only added to it.
    fn note_incoming(&mut self, base: &str, tip: &str) -> Result<bool> {
        let (removed, added) = (history::only_in(self.git, base, &[tip])?, history::only_in(self.git, tip, &[base])?);
        let taken_off = removed.iter().map(|it| format!("{} was taken off the branch: {}", it.short(), it.subject));
        let put_on = added.iter().map(|it| format!("{} {}: {}", it.short(), it.author, it.subject));
        self.report.incoming = taken_off.chain(put_on).collect();
        Ok(removed.is_empty())
    }

    /// What people have done to the branch stands, so only the work since the view's base moves.
    fn take_in_the_tip(&mut self, view: &View, people: &People, options: &Gather) -> Step {
        let Some(tip) = self.report.tip.clone().filter(|tip| view.base.as_ref() != Some(tip)) else { return Ok(()) };
        let base = view.start();
        let has_only_grown = self.note_incoming(base, &tip)?;
        if !self.rebase(base, &tip)? {
            if has_only_grown {
                self.merge(&tip, &options.merge_message)?;
            } else {
                self.carry(base, &tip)?;
            }
        }
        self.report.base = Some(tip.clone());
        self.commit(&options.message)?;
        self.level_with(&tip);
        let view = self.view_of_head()?;
        let reasons = self.objections_for_people(&view, people, &self.given_up_for_the_target(&view)?)?;
        self.object(reasons)
    }

    fn take_in_the_target(&mut self, method: Method, message: &str) -> Step {
        let target = &self.target.clone();
        if history::contains(self.git, &history::head(self.git)?, target)?
            || (method == Method::Rebase && self.rebase(target, target)?)
        {
            return Ok(());
        }
        self.merge(target, message)?;
        self.commit(message)
    }

    fn fix_messages(&mut self, people: &People, Gather { message, reword, squash, .. }: &Gather) -> Result<()> {
        let words =
            self.git.text(["log", "--no-show-signature", "--format=%B", "HEAD", "--not", "--remotes=origin", "--"])?;
        if !*reword && !*squash && without_closings(&words) == words {
            return Ok(());
        }
        let view = self.view_of_head()?;
        if !*squash && (!*reword || !self.says_more_than(&view, message)?) {
            return self.remove_closings(&view);
        }
        match &view.base {
            Some(base) if view.lost.iter().any(|it| people.commits.contains(it)) => {
                self.reset_to(base, Some(&view.fork))?
            }
            _ => self.squash(&view)?,
        }
        let merging = conflicts::merging(self.git)?;
        let parents: Vec<_> = ["HEAD"].into_iter().chain(merging.iter().map(String::as_str)).collect();
        self.reset_to(&history::make(self.git, &format!("{}^{{tree}}", view.head), &parents, message)?, None)
    }

    /// An agent's own `git push` names its commit, so whatever a gathering would have fixed is refused.
    fn inspect(&mut self) -> Step {
        let (view, people, baseline) = (self.view_of_head()?, self.people()?, Baseline::load(self.git)?);
        if let Some(tip) = self.report.tip.clone().filter(|tip| view.base.as_ref() != Some(tip)) {
            self.note_incoming(view.start(), &tip)?;
            return Ok(());
        }
        self.check_merges(&view)?;
        let (unwanted, mut reasons) = (self.unwanted(&view, &baseline)?, vec![]);
        if unwanted.paths().next().is_some() {
            reasons.push(format!("It holds what is no part of the change: {}.", list(unwanted.paths())));
        } else if self.has_needless_history(&view, &unwanted)? {
            reasons.push("Its commits hold large files that later ones remove.".into());
        }
        if !self.may_replace(&view, &people)? || self.amended_from_the_target(&view)?.is_some() {
            reasons.push("It changes which of other people's commits are on the branch.".into());
        }
        reasons.extend(
            self.closing(&view)?.iter().map(|it| format!("The message of {} would close an issue.", it.short())),
        );
        self.object(reasons)?;
        self.judge(&view, &people, &self.discarded_work(&view)?)?;
        self.level_with(view.start());
        Ok(())
    }
}
