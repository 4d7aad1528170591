//! What is remembered of a run's branch between pushes, so that no rule has to ask the worktree about its past.

use serde::{Deserialize, Serialize};

use crate::{Sha, Snapshot};

/// How many of people's pushes are remembered.
const MOST_PUSHES: usize = 200;

/// A branch's move from one commit to another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
}

/// Work that was finished, and could not be pushed yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpushed {
    /// The commit that it was made on.
    pub base: String,
    pub snapshot: Snapshot,
}

/// What git work in the worktree has settled.
#[derive(Debug, Clone, Default)]
pub struct BranchProgress {
    /// The tip that the worktree now builds on.
    pub level_with: Option<Sha>,
    /// Whatever was unpushed before is accounted for.
    pub replaces_unpushed: bool,
    pub unpushed: Option<Unpushed>,
}

/// The daemon's record of a run's branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchLog {
    /// The newest tip on the forge that the worktree has been shown, or that Pinard pushed.
    pub seen: Option<String>,
    /// A commit whose push has begun, and may have gone through.
    pub pushing: Option<String>,
    /// People's pushes, oldest first.
    pub pushes: Vec<Move>,
    /// How many of those the worktree has taken in.
    pub taken_in: usize,
    pub unpushed: Vec<Unpushed>,
    /// The objections that a person has overruled since the last push.
    pub overruled: Vec<String>,
}

impl BranchLog {
    /// Takes note of the branch's tip on the forge. `published` is the last one that the worktree has taken in.
    pub fn notice(&mut self, tip: &str, published: &mut Option<Sha>) {
        if self.pushing.as_deref() == Some(tip) {
            return self.pushed(tip, published);
        }
        let before = self.seen.replace(tip.into()).or_else(|| published.clone().map(Into::into));
        let Some(from) = before.filter(|seen| seen != tip) else { return };
        self.pushes.push(Move { from, to: tip.into() });
        if self.pushes.len() > MOST_PUSHES && self.taken_in > 0 {
            self.pushes.remove(0);
            self.taken_in -= 1;
        }
    }

    /// The tips that the worktree may have seen and has not taken in, oldest first.
    pub fn new_tips(&self) -> impl Iterator<Item = &String> {
        self.pushes.iter().skip(self.taken_in).map(|push| &push.to)
    }

    /// Takes note of what git work in the worktree has settled.
    pub fn advance(&mut self, progress: BranchProgress, published: &mut Option<Sha>) {
        if let Some(tip) = progress.level_with {
            self.take_in(&tip);
            *published = Some(tip);
        }
        if progress.replaces_unpushed {
            self.unpushed.clear();
        }
        self.unpushed.extend(progress.unpushed);
    }

    /// The worktree now builds on `tip`.
    fn take_in(&mut self, tip: &str) {
        let place = self.pushes.iter().rposition(|push| push.to == tip);
        self.taken_in = self.taken_in.max(place.map_or(0, |place| place + 1));
    }

    /// The branch is at the worktree's `head`.
    pub fn pushed(&mut self, head: &str, published: &mut Option<Sha>) {
        (self.seen, *published) = (Some(head.into()), Some(head.into()));
        (self.pushing, self.taken_in) = (None, self.pushes.len());
        self.unpushed.clear();
        self.overruled.clear();
    }

    /// The commits that it names.
    pub fn commits(&self) -> impl Iterator<Item = &String> {
        let of_work = self.unpushed.iter().flat_map(|work| [&work.base, &work.snapshot.state]);
        self.pushes.iter().flat_map(|push| [&push.from, &push.to]).chain(of_work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_whose_reply_was_lost_is_not_taken_for_a_persons() {
        let (mut log, mut published) =
            (BranchLog { pushing: Some("b".into()), ..BranchLog::default() }, Some("a".into()));
        for tip in ["a", "b", "c", "c", "b"] {
            log.notice(tip, &mut published);
        }
        assert_eq!(published.as_deref(), Some("b"));
        assert_eq!(log.new_tips().collect::<Vec<_>>(), ["c", "b"]);
        log.take_in("c");
        assert_eq!(log.new_tips().collect::<Vec<_>>(), ["b"]);
    }
}
