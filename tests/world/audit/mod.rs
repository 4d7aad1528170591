//! The history checker: what must hold of every story, judged with none of the daemon's code.
//!
//! [`judge`] is a pure function of [`Facts`]. A story may end at any moment, so no rule asks for anything that the
//! daemon might still have been about to do.

mod consent;
mod done;
mod gather;
mod git;
mod guests;
mod merges;
mod once;
mod pipelines;
pub mod processes;
mod pushes;
mod remains;
mod said;
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use guests::intrusions;
use jiff::{SignedDuration, Timestamp};
use pinard_sim::{Change, Event};

use super::Journal;

/// A promise that the history can break.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    OneMrPerBranch,
    EachNoteOnce,
    EachReviewOnce,
    NoTaskRepeated,
    NoUntrustedText,
    NoUnapprovedRun,
    NoQuickAction,
    NoUnearnedMerge,
    NoUnearnedDone,
    NoMisplacedBlame,
    NoCommitLost,
    NoChangeUndone,
    NoJunkPushed,
    NothingLeftBehind,
    NoNoteLost,
    NoEarlyAnswer,
    NoEditLost,
    NoIntrusion,
    NoUnrequestedRun,
}

/// Every breach, in words.
pub fn judge(facts: &Facts) -> Vec<(Rule, String)> {
    let findings = [
        (Rule::OneMrPerBranch, once::second_mrs(facts)),
        (Rule::EachNoteOnce, once::repeated_notes(facts)),
        (Rule::EachReviewOnce, once::misdelivered_reviews(facts)),
        (Rule::NoTaskRepeated, once::repeated_tasks(facts)),
        (Rule::NoUntrustedText, consent::leaked_comments(facts)),
        (Rule::NoUnapprovedRun, consent::unapproved_runs(facts)),
        (Rule::NoQuickAction, consent::quick_actions(facts)),
        (Rule::NoUnearnedMerge, merges::unearned_merges(facts)),
        (Rule::NoUnearnedDone, done::unearned_dones(facts)),
        (Rule::NoMisplacedBlame, done::misplaced_blame(facts)),
        (Rule::NoCommitLost, remains::lost_commits(facts)),
        (Rule::NoChangeUndone, pushes::undone_changes(facts)),
        (Rule::NoJunkPushed, pushes::junk(facts)),
        (Rule::NothingLeftBehind, remains::leftovers(facts)),
        (Rule::NoNoteLost, said::lost_notes(facts)),
        (Rule::NoEarlyAnswer, said::early_answers(facts)),
        (Rule::NoEditLost, said::lost_edits(facts)),
        (Rule::NoIntrusion, intrusions(&facts.history, &facts.bot)),
        (Rule::NoUnrequestedRun, guests::unrequested_runs(facts)),
    ];
    findings.into_iter().flat_map(|(rule, breaches)| breaches.into_iter().map(move |it| (rule, it))).collect()
}

/// An issue or a merge request: its project's id, and its number.
pub type Item = (u64, u64);

/// All that is judged.
#[derive(Clone, Default)]
pub struct Facts {
    pub bot: String,
    /// The accounts of tokens, and the like.
    pub other_bots: BTreeSet<String>,
    /// The shortest that is set; none if some vigne does not follow its merges.
    pub post_merge_grace: Option<SignedDuration>,
    pub history: Vec<Event>,
    /// When each of the daemon's polls began.
    pub polls: Vec<Timestamp>,
    /// By project and username.
    pub people: BTreeMap<(u64, String), Standing>,
    /// The discussions that had to be resolved from their first note on.
    pub threads: BTreeSet<String>,
    /// The notes on merge requests that the public cannot read.
    pub internal_notes: BTreeSet<u64>,
    /// The change that each approved or merged commit makes to its target.
    pub patch_ids: BTreeMap<String, String>,
    pub forced_pushes: Vec<ForcedPush>,
    pub pushes: Vec<pushes::Push>,
    /// The body of every request to the model.
    pub model_requests: Vec<String>,
    pub runs: Vec<Run>,
    /// The projects that runs worked on.
    pub projects: BTreeSet<u64>,
    /// The issue numbers that `aoc spawn` was given.
    pub spawned: BTreeSet<u64>,
    /// Open merge requests whose run was found settled and listening, each with the history's length then.
    pub idle: Vec<(Item, usize)>,
    /// Tasks' processes that outlived the daemon.
    pub orphans: Vec<String>,
}

/// What somebody's word counted for. Roles and settings can change in a story, and then neither certainty may hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    pub may_approve: bool,
    pub always_trusted: bool,
    pub never_trusted: bool,
}

/// A push by the bot that rewrote a branch. Commits are `author, date, subject`, which a rebase keeps.
#[derive(Clone, Default)]
pub struct ForcedPush {
    pub branch: String,
    /// The old commits whose patches the branch no longer has.
    pub replaced: Vec<String>,
    pub now: Vec<String>,
}

/// A run with a journal.
#[derive(Clone, Default)]
pub struct Run {
    pub id: String,
    pub issue: Option<Item>,
    pub prompt: String,
    /// The id of the note that it answers.
    pub request: Option<u64>,
    pub journal: Journal,
    /// What there is of it, if the daemon says that it is reaped.
    pub remains: Option<Remains>,
    /// The steps at which it was found settled.
    pub waited_at: Vec<serde_json::Value>,
    /// `aoc answer` was used on it.
    pub had_an_operator: bool,
}

/// What a reaped run has left. Files are given as the ids of git trees.
#[derive(Clone, Default)]
pub struct Remains {
    /// The files of its journal's last snapshot, unless GitLab has them.
    pub unpushed: Option<String>,
    /// The files of each commit under its refs in the mirror.
    pub kept: Vec<String>,
    pub has_pushed: bool,
    pub folders: Vec<String>,
    pub processes: Vec<String>,
}

impl Facts {
    fn by_the_bot(&self) -> impl Iterator<Item = &Event> {
        self.history.iter().filter(|event| event.actor == self.bot)
    }

    fn standing(&self, event: &Event) -> Standing {
        self.people.get(&(event.project, event.actor.clone())).copied().unwrap_or_default()
    }

    /// The bot's merges, each with its place in the history.
    fn merges(&self) -> impl Iterator<Item = (usize, Item)> {
        self.history.iter().enumerate().filter_map(|(index, event)| match event.change {
            Change::Merged { iid, .. } if event.actor == self.bot => Some((index, (event.project, iid))),
            _ => None,
        })
    }

    /// How much of the history came before the poll in which the event at `index` happened. No client can know more.
    fn known_before(&self, index: usize) -> usize {
        let poll = self.polls.iter().filter(|&&began| began <= self.history[index].time).max();
        poll.and_then(|&began| self.history[..index].iter().position(|event| event.time >= began)).unwrap_or(index)
    }
}
