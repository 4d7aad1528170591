//! What is asked of `aoc workspace`, and what it answers.

use pinard_types::{BranchLog, BranchProgress, Sha, Snapshot, Unpushed};
use serde::{Deserialize, Serialize};

/// The hidden command of `aoc` that takes a [`Request`] as its argument, and prints a [`Report`].
pub const COMMAND: &str = "workspace";

/// One piece of git work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Add to the baseline whatever differs from the commit `before`.
    AfterSetup { before: String },
    /// The same after a task that was only to read, such as planning. The worktree goes back to `before` on `branch`.
    AfterReading { branch: String, before: String },
    /// Deal with the baseline's files that a task has changed. They become part of the change if an agent did it.
    AfterTask { by_agent: bool },
    /// Make the worktree's files what a push would hold, and commit nothing.
    Tidy(Branch),
    /// Tidy, commit, and take in people's pushes.
    Gather(Branch, Gather),
    /// Change nothing, and say whether HEAD may be pushed as it is.
    Inspect(Branch),
    /// Undo the last commit and keep its changes, so that the next try commits them with a new message.
    Uncommit { base: String },
    /// Leave everything behind for a new branch from the target.
    StartOver { branch: String, target: String },
}

/// The run's branch, as the daemon knows it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub target: String,
    /// The commit that the run began on.
    pub base: String,
    /// The address that the bot commits under.
    pub email: String,
    /// The last tip on the forge that the worktree has taken in, or that was pushed from it.
    pub published: Option<Sha>,
    pub log: BranchLog,
}

/// How to commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gather {
    pub message: String,
    pub merge_message: String,
    /// Make one commit, with `message`, of all that the forge lacks.
    pub reword: bool,
    /// Make that one commit in any case, so that nothing is pushed that the files no longer have.
    pub squash: bool,
    /// Sign the commits that the forge lacks.
    pub sign: bool,
    /// Take in the target as well.
    pub target: Option<Method>,
}

/// How the target is taken in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    Merge,
    /// By merge after all, if the rebase does not go cleanly.
    Rebase,
}

/// What was found and done.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    /// The branch's tip on the forge, as the worktree saw it.
    pub tip: Option<String>,
    /// The tip that the worktree now builds on, if that is settled.
    pub level_with: Option<String>,
    /// The commit that the unpushed work was made on, if that is settled.
    pub base: Option<String>,
    /// The commit away from the branch that more work was made on, if bringing that back has led to a conflict.
    pub visited: Option<String>,
    /// The plain commit that was made of the uncommitted files.
    pub committed: Option<String>,
    /// The commits that people have put on the branch or taken off it, a line each.
    pub incoming: Vec<String>,
    /// What the worktree has or had, and the change does not.
    pub left_out: Vec<String>,
    /// The files in which earlier, finished work is gone.
    pub dropped: Vec<String>,
    /// The files in which a part of a person's commit is gone.
    pub replaced: Vec<String>,
}

/// Whether the worktree may be pushed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    Ready,
    /// These files need an agent.
    Conflicts(Vec<String>),
    /// A hook refused the commit, in these words.
    Refused(String),
    /// A person has to decide. A sentence for each reason.
    Objections(Vec<String>),
}

impl Report {
    /// What it means for the daemon's record. `snapshot` is the worktree as the request left it.
    pub fn progress(&self, snapshot: &Snapshot) -> BranchProgress {
        // The files of a conflict are nobody's work.
        let state = if matches!(self.outcome, Outcome::Conflicts(_)) { &snapshot.head } else { &snapshot.state };
        let base = self.base.as_ref().or(self.visited.as_ref()).filter(|base| *base != state);
        let snapshot = Snapshot { head: snapshot.head.clone(), state: state.clone() };
        BranchProgress {
            level_with: self.level_with.clone().map(Into::into),
            replaces_unpushed: self.base.is_some(),
            unpushed: base.map(|base| Unpushed { base: base.clone(), snapshot }),
        }
    }
}
