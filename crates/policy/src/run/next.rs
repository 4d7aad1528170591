//! What a run's supervisor does next.

use pinard_types::RunState;

use crate::{Ending, MrWatch, Run};

/// The first thing that a live run needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    Reap(Ending),
    /// Nothing, until somebody answers.
    Rest,
    /// Its process goes on, unless a push or a budget holds it.
    Drive,
}

impl Run {
    /// After a restart a failed run is tried once more, since its cause may have been in the daemon's settings.
    pub fn next(&self, mr: Option<&MrWatch>, is_restarted: bool) -> Next {
        match mr.filter(|mr| !mr.is_tracked() && self.has_failed()).map(MrWatch::ending) {
            // No answer to its failure could change anything now.
            Some(ending @ (Ending::Merged | Ending::MrClosed)) => Next::Reap(ending),
            _ if !self.is_live() || (self.has_failed() && !is_restarted) => Next::Rest,
            _ => Next::Drive,
        }
    }

    /// Whether, by its record, it has nothing to do until an event or an answer comes.
    pub fn only_waits(&self) -> bool {
        let activity = &self.activity;
        let waits = activity.state == RunState::Waiting && (activity.idle || activity.gate.is_some());
        waits && self.is_live() && self.answer.is_none() && self.account.held.is_none()
    }
}

impl Ending {
    /// Whether the run came to its end by itself, and so has counted on the writes that it has queued.
    pub fn is_its_own(&self) -> bool {
        matches!(self, Self::Merged | Self::MergedButRed | Self::MrClosed | Self::Finished)
    }
}
