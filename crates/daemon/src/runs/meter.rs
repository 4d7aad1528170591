//! Follows an agent: counts its tokens, and calls it off when there are none left.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use pinard_api::{TaskError, TranscriptEntry};

use super::Step;
use crate::{budgets, error::Result};

/// What the budgets know of one attempt.
#[derive(Default)]
pub(super) struct Meter {
    /// The provider that was down when the attempt began, and which it is to try.
    pub scouts: OnceLock<String>,
    ran_out: AtomicBool,
}

impl Meter {
    /// Whether the attempt was cancelled for want of tokens.
    pub fn ran_out(&self) -> bool {
        self.ran_out.load(Ordering::SeqCst)
    }

    /// A reply that is paid for is still used, since it may hold the result. Only the next request is refused.
    pub fn admit(&self, step: &Step) -> std::result::Result<(), TaskError> {
        if budgets::ledger(&step.estate, &step.at.run).map_err(TaskError::blocked)?.out_of_tokens().is_none() {
            return Ok(());
        }
        self.ran_out.store(true, Ordering::SeqCst);
        Err(TaskError::cancelled())
    }

    pub fn read(&self, step: &Step, entry: &TranscriptEntry) -> Result<()> {
        let estate = &step.estate;
        match (entry, self.scouts.get()) {
            (TranscriptEntry::Spent { usage }, _) => {
                estate.change(|state| state.spend(&step.at.run, usage.total(), estate.clock.now()))
            }
            // Some agents pass a provider's error on as their own words, so only a call shows that a model is there.
            (TranscriptEntry::ToolCall { .. }, Some(provider)) => budgets::provider_answered(estate, provider),
            _ => Ok(()),
        }
    }
}
