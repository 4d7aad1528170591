//! A run's lifecycle. Whatever happens to a run is an [`Input`], and [`Run::transition`] alone changes its record.

mod answer;
mod branch;
mod gates;
mod lessons;
mod needs;
mod next;
mod progress;
mod start;
mod status;

#[cfg(test)]
mod tests;

pub use answer::Meaning;
pub use branch::{BranchChange, WorktreeReport};
use jiff::Timestamp;
pub use next::Next;
use pinard_types::{Dollars, HostPattern, NeedKind, Sha, Snapshot};
pub use progress::{Audience, Progress, Wait, Waits};
pub use start::NewRun;

use crate::{
    Account, Activity, Clearance, Effect, Ending, GivenAnswer, Interruption, Lesson, MrWatch, Need, Phase, Run,
    placement::Placement,
};

/// Something that has happened to a run.
#[derive(Debug, Clone)]
pub enum Input {
    /// Its journal is made, and has its own copy of the process.
    JournalCreated,
    /// Its journal was rewound, and the worktree goes back to `snapshot`.
    Rewound {
        last_rewind: Option<String>,
        snapshot: Option<Snapshot>,
        published: Option<Sha>,
    },
    /// It shows something new, of which people may have to be told.
    Progress(Progress, Box<Audience>),
    /// Its process has taken an event.
    EventTaken,
    /// It is to end, unless that has been decided already.
    Reap(Ending),

    /// Somebody has answered its gate. An earlier answer that still waits comes first.
    Answered(GivenAnswer),
    /// That answer has been acted on. A budget's gate comes with the [account](crate::budget::Ledger::topped_up).
    AnswerTaken {
        now: Timestamp,
        topped_up: Option<Account>,
    },

    /// The step of that title may not begin just now.
    Postponed(String),
    /// It was refused what it needs, and is not driven until it is released.
    Refused(Need),
    Released,
    /// An attempt at the step of that number has come this far.
    Attempt(u64, AttemptStage),
    Spent(u64),
    /// So many of the tokens that it has spent have cost that.
    Priced(u64, Dollars),
    /// As it ends, it has had so many rounds of review, and these merge requests, oldest first.
    Ending {
        review_rounds: u64,
        mrs: Vec<MrWatch>,
    },
    /// A person has dealt with what it has left.
    Dismissed,

    /// It has commented on its issue, under this key of the outbox, and takes the next trusted comment for the reply.
    Asked(String),
    /// The comment with that key has had its reply.
    Replied(Option<String>),
    /// An operator has sent it a message, which stands for a reply too.
    Messaged,
    /// It has closed or reassigned its issue itself.
    ReleasedIssue,
    /// So many comments on its issue are kept from its agents.
    Withheld(u64),
    TurnedConfidential,
    /// It has posted the answer to its request.
    RequestAnswered,
    /// The repository's own settings give this `setup`.
    RepositorySetup(Option<String>),
    /// It wants to push its work on a confidential issue.
    NeedsClearance,

    Branch(BranchChange),
    Placed(Placement),
    /// Its worktree is no longer there.
    Displaced(Placement),
    HostsRefused(Vec<HostPattern>),
    Learned(String),
    /// The lesson is in the memory now, or was refused.
    LessonSettled(Lesson),
}

/// How far one attempt at a step is.
#[derive(Debug, Clone)]
pub enum AttemptStage {
    /// It is about to be made. If the last one never ended, the daemon died in it.
    Due,
    Begun,
    /// The step has its outcome.
    Finished,
    /// It has ended with none.
    Left(Option<Interruption>),
}

impl From<BranchChange> for Input {
    fn from(change: BranchChange) -> Self {
        Self::Branch(change)
    }
}

impl Run {
    /// Takes the run to its next state, and gives the effects to commit with that.
    #[must_use]
    pub fn transition(&mut self, input: Input) -> Vec<Effect> {
        match input {
            Input::Progress(progress, audience) => return self.show(progress, &audience),
            Input::JournalCreated => self.source = None,
            Input::Rewound { last_rewind, snapshot, published } => {
                (self.last_rewind, self.snapshot, self.published) = (last_rewind, snapshot, published);
                (self.activity, self.answer, self.account.held, self.account.restarts) = Default::default();
                (self.branch_log.unpushed, self.objections.open, self.is_on_trial) = Default::default();
            }
            Input::EventTaken => self.activity.idle = false,
            Input::Reap(ending) if self.is_live() => self.phase = Phase::Reaping(ending),
            Input::Reap(_) => {}
            Input::Answered(answer) => _ = self.answer.get_or_insert(answer),
            Input::AnswerTaken { now, topped_up } => self.take_answer(now, topped_up),
            Input::Postponed(step) => self.activity.step = Some(step),
            Input::Refused(need) => (self.account.held, self.activity.idle) = (Some(need), false),
            Input::Released => {
                let Activity { step, gate, .. } = std::mem::take(&mut self.activity);
                self.activity =
                    Activity { step, gate: gate.filter(|open| open.step().is_some()), ..Activity::default() };
                self.account.held = None;
            }
            Input::Attempt(step, AttemptStage::Due) => self.account.restarts.recover(step),
            Input::Attempt(step, AttemptStage::Begun) => self.account.restarts.begin(step),
            Input::Attempt(step, AttemptStage::Finished) => self.account.restarts.finish(step),
            Input::Attempt(step, AttemptStage::Left(interruption)) => self.account.restarts.leave(step, interruption),
            Input::Spent(tokens) => self.tokens = self.tokens.saturating_add(tokens),
            Input::Priced(tokens, cost) => {
                (self.priced_tokens, self.cost) = (self.priced_tokens.saturating_add(tokens), self.cost + cost);
            }
            Input::Ending { review_rounds, mrs } => {
                let last_merged = mrs.iter().rfind(|mr| mr.is_merged());
                self.left_red = last_merged.filter(|mr| mr.ending() == Ending::MergedButRed).map(|mr| mr.iid);
                self.review_rounds = Some(review_rounds);
            }
            Input::Dismissed => self.is_dismissed = self.is_reaped(),
            Input::Asked(key) => (self.asked, self.question) = (true, Some(key)),
            // It may have written another since.
            Input::Replied(question) => {
                self.count_a_reply();
                self.asked &= self.question != question;
            }
            Input::Messaged => {
                self.count_a_reply();
                self.asked = false;
            }
            Input::ReleasedIssue => self.released_issue = true,
            // The poll and `read_issue` both count, and the older list may arrive last.
            Input::Withheld(count) => self.withheld = self.withheld.max(count),
            Input::TurnedConfidential => self.issue.iter_mut().for_each(|issue| issue.confidential = true),
            Input::RequestAnswered => self.request.iter_mut().for_each(|request| request.is_answered = true),
            Input::RepositorySetup(command) => self.repository_setup = command,
            Input::NeedsClearance => {
                self.clearance = Clearance::Asked;
                return self.transition(Input::TurnedConfidential);
            }
            Input::Branch(change) => self.change_branch(change),
            Input::Placed(placement) => self.placement = Some(placement),
            Input::Displaced(placement) => _ = self.placement.take_if(|known| *known == placement),
            Input::HostsRefused(hosts) => self.was_refused(hosts),
            Input::Learned(title) => self.learn(title),
            Input::LessonSettled(lesson) => self.lessons.retain(|other| *other != lesson),
        }
        vec![]
    }

    /// A person has stepped in, if the run was waiting for that reply.
    fn count_a_reply(&mut self) {
        self.interventions += u32::from(self.activity.need == Some(NeedKind::Question) && self.asked);
    }

    fn was_refused(&mut self, hosts: Vec<HostPattern>) {
        const MOST: usize = 20;
        self.refused_hosts.retain(|host| !hosts.contains(host));
        self.refused_hosts.extend(hosts);
        self.refused_hosts.drain(..self.refused_hosts.len().saturating_sub(MOST));
    }
}
