//! Follows an agent's transcript: counts its tokens, and calls it off when there are none left.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pinard_api::TranscriptEntry;

use super::Step;
use crate::{budgets, error::Result};

/// A stop takes a moment to get through the executor to the agent, which must not send its next request meanwhile.
const TIME_TO_STOP: Duration = Duration::from_millis(500);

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

    /// A reply that is paid for is still used, since it may hold the result. So the attempt is called off only by what
    /// leads to the next model call: a tool's answer, a reminder or a retry.
    pub async fn read(&self, step: &Step, entry: &TranscriptEntry) -> Result<()> {
        let (estate, run) = (&step.estate, &step.at.run);
        match entry {
            TranscriptEntry::Spent { usage } => {
                estate.change(|state| state.spend(run, usage.total(), estate.clock.now()))
            }
            // Some agents pass a provider's error on as their own words, so only a call shows that a model is there.
            TranscriptEntry::ToolCall { .. } => {
                self.scouts.get().map_or(Ok(()), |provider| budgets::provider_answered(estate, provider))
            }
            TranscriptEntry::Said { .. } => Ok(()),
            TranscriptEntry::ToolResult { name, is_error: false, .. } if name.ends_with("submit_result") => Ok(()),
            _ => {
                if !step.cancel.is_cancelled() && budgets::ledger(estate, run)?.out_of_tokens().is_some() {
                    self.ran_out.store(true, Ordering::SeqCst);
                    step.cancel.cancel();
                    tokio::time::sleep(TIME_TO_STOP).await;
                }
                Ok(())
            }
        }
    }
}
