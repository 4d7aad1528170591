//! Where the worktree stands in relation to the branch on the forge.

use std::collections::BTreeSet;

use crate::{
    Branch, Error, Outcome, Report, conflicts,
    edits::{self, Edits},
    git::{Git, Result},
    history::{self, Commit},
};

/// How many entries a list in a report may have.
const MOST_LINES: usize = 50;

/// Why the work ends early.
pub(crate) enum Stop {
    Outcome(Outcome),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) type Step<T = ()> = Result<T, Stop>;

/// One request's work on the run's branch.
pub(crate) struct Worktree<'a> {
    pub git: &'a Git,
    /// Without the commits that the worktree cannot read.
    pub branch: Branch,
    /// The target's tip.
    pub target: String,
    /// The tips that the worktree has not taken in, oldest first.
    pub new_tips: Vec<String>,
    /// The tip that it had taken in when the request came.
    pub level_before: Option<String>,
    /// What the work was being carried onto, if this request has found that conflict resolved.
    pub other_side: Option<String>,
    pub report: Report,
}

/// The worktree's commits and staged files at one moment.
pub(crate) struct View {
    pub head: String,
    /// The ref that HEAD names, or `HEAD`.
    pub head_ref: String,
    /// HEAD, or a draft on top of it with what is staged and what is being merged.
    pub commit: String,
    /// The newest tip of the branch that it has taken in. None before the first push.
    pub base: Option<String>,
    /// The newest commit of the target's that it contains.
    pub fork: String,
    /// Its commits that neither `base` nor the target has, but for the draft.
    pub new: Vec<Commit>,
    /// The merges among them, and the one that is under way.
    pub merges: Vec<Commit>,
    /// The commits of `base` that it lacks.
    pub lost: Vec<Commit>,
    /// Whether it contains `base`.
    pub is_ahead: bool,
    /// Whether it shares any commit with the target. After `git checkout --orphan` it does not.
    pub is_related: bool,
    /// How it differs from both `base` and `fork`.
    pub edits: Edits,
}

impl View {
    /// The commit that its work is measured from.
    pub fn start(&self) -> &str {
        self.base.as_ref().unwrap_or(&self.fork)
    }

    pub fn is_committed(&self) -> bool {
        self.commit == self.head
    }

    /// Whether it was made without that commit of the branch, and without any later form of it.
    pub fn has_discarded(&self, commit: &str) -> bool {
        self.lost.iter().any(|lost| lost.id == commit && !self.new.iter().any(|new| new.is_akin_to(lost)))
    }
}

impl<'a> Worktree<'a> {
    /// Runs `work`, and reports how far it came.
    pub fn with(git: &'a Git, branch: Branch, work: impl FnOnce(&mut Self) -> Step) -> Result<Report> {
        let mut worktree = Self::open(git, branch)?;
        let outcome = match work(&mut worktree) {
            Ok(()) => Outcome::Ready,
            Err(Stop::Outcome(outcome)) => outcome,
            Err(Stop::Failed(error)) => return Err(error),
        };
        let Report { incoming, left_out, dropped, replaced, .. } = &mut worktree.report;
        [incoming, left_out, dropped, replaced].into_iter().for_each(shorten);
        Ok(Report { outcome, ..worktree.report })
    }

    fn open(git: &'a Git, mut branch: Branch) -> Result<Self> {
        let published = branch.published.clone().map(String::from);
        let named = branch.log.commits().chain(&published).chain([&branch.base]).cloned();
        let names: Vec<_> =
            [&branch.target, &branch.name].map(|it| history::remote(it)).into_iter().chain(named).collect();
        let ids = history::resolve(git, &names)?;
        let [Some(target), tip, ..] = &ids[..] else { return Err(Error::NoTarget(branch.target)) };
        let known: BTreeSet<_> = ids.iter().flatten().collect();
        let mut new_tips: Vec<_> = branch.log.new_tips().filter(|tip| known.contains(tip)).cloned().collect();
        new_tips.extend(tip.clone().filter(|tip| new_tips.last() != Some(tip)));
        branch.published.take_if(|tip| !known.contains(&tip.to_string()));
        branch.log.pushes.retain(|push| known.contains(&push.from) && known.contains(&push.to));
        branch.log.unpushed.retain(|work| known.contains(&work.base) && known.contains(&work.snapshot.state));
        let report = Report { tip: tip.clone(), ..Report::default() };
        Ok(Self {
            git,
            level_before: branch.published.clone().map(Into::into),
            branch,
            target: target.clone(),
            new_tips,
            other_side: None,
            report,
        })
    }

    /// The run's branch in the worktree.
    pub fn own_ref(&self) -> String {
        format!("refs/heads/{}", self.branch.name)
    }

    /// With what is staged.
    pub fn view(&self) -> Result<View> {
        self.view_of(Some(self.git.text(["write-tree"])?))
    }

    /// HEAD alone.
    pub fn view_of_head(&self) -> Result<View> {
        self.view_of(None)
    }

    fn view_of(&self, staged: Option<String>) -> Result<View> {
        let git = self.git;
        let mut found = git.lines(["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD"])?.into_iter();
        let [head, tree, head_ref] = [(); 3].map(|()| found.next().unwrap_or_default());
        let merging = conflicts::merging(git)?;
        let commit = match staged.filter(|staged| *staged != tree || !merging.is_empty()) {
            Some(staged) => {
                let parents: Vec<_> = [&head].into_iter().chain(&merging).map(String::as_str).collect();
                history::draft(git, &staged, &parents, "Uncommitted work")?
            }
            None => head.clone(),
        };
        let (base, shared) = (self.base_of(&commit)?, history::merge_base(git, &commit, &self.target)?);
        let is_related = shared.is_some();
        let fork = shared.map_or_else(|| self.fork_of(base.as_ref().unwrap_or(&self.branch.base)), Ok)?;
        let start = base.as_ref().unwrap_or(&fork);
        let mut new = history::only_in(git, &commit, &[start, &self.target])?;
        let is_ahead = base.is_none()
            || new.iter().any(|commit| commit.parents.contains(start))
            || history::contains(git, &commit, start)?;
        let merges = new.iter().filter(|commit| commit.parents.len() > 1).cloned().collect();
        new.retain(|new| new.id != commit || commit == head);
        let lost = if is_ahead { vec![] } else { history::only_in(git, start, &[&commit, &self.target])? };
        let edits = self.own_edits(start, &fork, &commit)?;
        Ok(View { head, head_ref, commit, base, fork, new, merges, lost, is_ahead, is_related, edits })
    }

    /// The last of the tips that `commit` has taken in, by Pinard's doing or by an agent's `git pull`.
    fn base_of(&self, commit: &str) -> Result<Option<String>> {
        let contains = |one: &str, other: &str| history::contains(self.git, one, other);
        let mut base = self.branch.published.clone().map(String::from);
        for tip in &self.new_tips {
            let is_taken_in = match &base {
                Some(base) if base == tip => false,
                None => contains(commit, tip)?,
                // A tip that only lacks commits is contained from the start, and a merge of a rewritten one keeps what
                // was taken off. Both have yet to be taken in.
                Some(base) if contains(base, tip)? => false,
                Some(base) if contains(tip, base)? => contains(commit, tip)? || self.has_amended(commit, tip, base)?,
                Some(base) => contains(commit, tip)? && !contains(commit, base)?,
            };
            if is_taken_in {
                base = Some(tip.clone());
            }
        }
        match (base, &self.report.tip) {
            (None, Some(tip)) => history::merge_base(self.git, commit, tip),
            (base, _) => Ok(base),
        }
    }

    /// Whether `commit` has all that `tip` adds to `base`, but for its last commit, which it has amended.
    fn has_amended(&self, commit: &str, tip: &str, base: &str) -> Result<bool> {
        let [last] = &history::only_in(self.git, tip, &[commit, base])?[..] else { return Ok(false) };
        let is_its_copy = |new: &Commit| new.is_akin_to(last) && new.parents == last.parents;
        // Two commits by the bot in one second would pass for that.
        Ok(last.email != self.branch.email && history::only_in(self.git, commit, &[tip])?.iter().any(is_its_copy))
    }

    /// The newest commit of the target's that `commit` contains.
    pub fn fork_of(&self, commit: &str) -> Result<String> {
        Ok(history::merge_base(self.git, commit, &self.target)?.unwrap_or_else(|| self.branch.base.clone()))
    }

    /// From `start` to `commit`, less what came from the target.
    pub fn own_edits(&self, start: &str, fork: &str, commit: &str) -> Result<Edits> {
        let mut edits = edits::between(self.git, start, commit)?;
        if start != fork && !edits.is_empty() && !history::contains(self.git, start, fork)? {
            let beyond_the_target = edits::between(self.git, fork, commit)?;
            edits.retain(|path, _| beyond_the_target.contains_key(path));
        }
        Ok(edits)
    }

    /// The branch's change to the files in which the view has taken in the target and kept only the target's side.
    pub fn given_up_for_the_target(&self, view: &View) -> Result<Edits> {
        if history::contains(self.git, view.start(), &view.fork)? {
            return Ok(Edits::new());
        }
        let beyond_the_target = edits::between(self.git, &view.fork, &view.commit)?;
        let mut change = edits::between(self.git, &self.fork_of(view.start())?, view.start())?;
        change.retain(|path, _| !beyond_the_target.contains_key(path));
        Ok(change)
    }

    /// The view's commits that no branch on the forge has.
    pub fn unpushed(&self, view: &View) -> Result<Vec<Commit>> {
        if view.new.is_empty() {
            return Ok(vec![]);
        }
        let mut commits = history::only_in(self.git, &view.commit, &[view.start(), "--remotes=origin"])?;
        commits.retain(|commit| view.new.contains(commit));
        Ok(commits)
    }

    /// From now on the worktree builds on `tip`, if that is or was the branch's.
    pub fn level_with(&mut self, tip: &str) {
        if let Some(place) = self.new_tips.iter().rposition(|it| it == tip) {
            self.new_tips.drain(..=place);
            (self.branch.published, self.report.level_with) = (Some(tip.into()), Some(tip.into()));
        }
    }

    /// Stops for those of the reasons that nobody has overruled.
    pub fn object(&self, mut reasons: Vec<String>) -> Step {
        reasons.retain(|reason| !self.branch.log.overruled.contains(reason));
        reasons.truncate(MOST_LINES);
        if reasons.is_empty() { Ok(()) } else { Err(Stop::Outcome(Outcome::Objections(reasons))) }
    }
}

/// Stops if any file is in conflict.
pub(crate) fn stop_for(mut conflicts: Vec<String>) -> Step {
    shorten(&mut conflicts);
    if conflicts.is_empty() { Ok(()) } else { Err(Stop::Outcome(Outcome::Conflicts(conflicts))) }
}

fn shorten(lines: &mut Vec<String>) {
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES - 1..).count();
        lines.push(format!("(and {more} more)"));
    }
}
