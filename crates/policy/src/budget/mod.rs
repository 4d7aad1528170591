//! What may be spent, and what a run waits for when it may not go on.

mod hold;
mod outage;
mod queue;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use hold::Hold;
pub(crate) use hold::STOP;
use jiff::{Timestamp, civil::Date, tz::Offset};
pub use outage::Outage;
use pinard_types::{Dollars, Event, EventKind};
pub use queue::Queue;

use crate::{Account, Ending, MrWatch, Need, Run, capsule::Capsule};

/// The limits on spending. Each is more than 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budgets {
    pub tokens_per_run: u64,
    /// For all runs and the conductor together, from midnight to midnight, UTC.
    pub tokens_per_day: u64,
    /// How many times a run is handed comments.
    pub review_rounds: u64,
    pub cost_per_run: Option<Dollars>,
    pub cost_per_day: Option<Dollars>,
    /// For the runs of one vigne.
    pub vignes_cost_per_day: Option<Dollars>,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            tokens_per_run: 20_000_000,
            tokens_per_day: 100_000_000,
            review_rounds: 15,
            cost_per_run: None,
            cost_per_day: None,
            vignes_cost_per_day: None,
        }
    }
}

/// What the decisions about one run rest on.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub run: Run,
    pub budgets: Budgets,
    /// How many times the run has been handed comments.
    pub rounds: u64,
    pub tokens_today: u64,
    pub cost_today: Dollars,
    pub vignes_cost_today: Dollars,
    pub paused: bool,
    /// If there is one it pays, and the day's budget, which is the owner's, does not count.
    pub capsule: Option<Capsule>,
    pub now: Timestamp,
}

impl Ledger {
    /// Why the run may not have what it needs now. What a person has to decide comes first, so that they can meanwhile.
    pub fn hold(&self, need: &Need) -> Option<Hold> {
        let paused = self.paused.then_some(Hold::Paused);
        match need {
            Need::Shell => paused,
            Need::Agent { .. } => self.out_of_budget().or(paused),
            Need::Comments => {
                let is_spent = self.rounds.saturating_sub(self.run.account.rounds_before) >= self.budgets.review_rounds;
                is_spent.then_some(Hold::ReviewRounds { had: self.rounds, limit: self.budgets.review_rounds })
            }
        }
    }

    /// Why no further model call may be made, even by a task that is under way.
    pub fn out_of_budget(&self) -> Option<Hold> {
        let (spent, Budgets { tokens_per_run, tokens_per_day, .. }) = (self.run.tokens, self.budgets);
        if spent.saturating_sub(self.run.account.tokens_before) >= tokens_per_run {
            return Some(Hold::RunTokens { spent, limit: tokens_per_run });
        }
        let cost = self.run.cost.saturating_sub(self.run.account.cost_before);
        if let Some(limit) = self.budgets.cost_per_run.filter(|limit| cost >= *limit) {
            return Some(Hold::RunCost { spent: self.run.cost, limit });
        }
        if let Some(capsule) = &self.capsule {
            let hold = || Hold::Funds { capsule: capsule.id().to_string(), spell: capsule.spell() };
            return capsule.paying().is_none().then(hold);
        }
        let day = day(self.now);
        let spent = |limit: Option<Dollars>, cost, vigne| {
            Some(Hold::DayCost { day, limit: limit.filter(|it| cost >= *it)?, vigne })
        };
        (self.tokens_today >= tokens_per_day)
            .then_some(Hold::DayTokens { day, limit: tokens_per_day })
            .or(spent(self.budgets.cost_per_day, self.cost_today, None))
            .or(spent(self.budgets.vignes_cost_per_day, self.vignes_cost_today, Some(self.run.vigne.clone())))
    }

    /// The account once a person has answered More: the budget that held the run is whole again.
    pub fn topped_up(&self) -> Account {
        let account = self.run.account.clone();
        match account.held.as_ref().and_then(|need| self.hold(need)) {
            Some(Hold::RunTokens { spent, .. }) => Account { tokens_before: spent, ..account },
            Some(Hold::RunCost { spent, .. }) => Account { cost_before: spent, ..account },
            Some(Hold::ReviewRounds { had, .. }) => Account { rounds_before: had, ..account },
            _ => account,
        }
    }
}

/// The day that spending at `time` counts for.
pub fn day(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// Whether handing this event to a run is part of a round of review.
pub fn is_a_round(event: &Event) -> bool {
    matches!(event.kind, EventKind::ReviewComment { .. } | EventKind::IssuesComment { .. })
}

/// How many rounds of review a run has had. What one poll found on one issue or merge request is one, once it is all
/// taken.
pub fn rounds(taken: &[Event], inbox: &[Event]) -> u64 {
    let polls = |events: &[Event]| -> BTreeSet<_> {
        events.iter().filter(|event| is_a_round(event)).map(|event| (event.timestamp, event.mr)).collect()
    };
    polls(taken).difference(&polls(inbox)).count() as u64
}

/// How a held run ends, if its merge request has meanwhile come to an end that leaves nothing to do.
///
/// A task is waited for if the process asked for it after reading of that end, or if the target is red.
pub fn overtaken(need: &Need, mr: &MrWatch, inbox: &[Event]) -> Option<Ending> {
    let unread = |kinds: &[EventKind]| {
        *need == Need::Comments || inbox.iter().any(|event| event.mr == Some(mr.iid) && kinds.contains(&event.kind))
    };
    let is_over = match mr.ending() {
        Ending::MrClosed => unread(&[EventKind::MrClosed]),
        Ending::Merged if !mr.is_tracked() => {
            unread(&[EventKind::MrMerged, EventKind::AutoMerged])
                && unread(&[EventKind::PostMergeDone { success: true }])
        }
        _ => false,
    };
    is_over.then(|| mr.ending())
}
