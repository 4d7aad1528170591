//! Follows an agent: counts its tokens, and cancels it when there are none left.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use pinard_policy::Interruption;
use pinard_types::{
    TaskError, TranscriptEntry, Usage,
    model::{ModelError, Reply, Request},
};

use super::Step;
use crate::{Error, Result, funding, usage};

/// What the budgets know of one attempt.
#[derive(Default)]
pub(crate) struct Meter {
    /// The provider that was down when the attempt began, and which it is to try.
    pub probes: OnceLock<String>,
    /// Whether a capsule pays for it, and not the owner.
    pub is_funded: AtomicBool,
    /// What broke it off, if that counts against its step.
    pub interruption: OnceLock<Interruption>,
    has_called_a_tool: AtomicBool,
    ran_out: AtomicBool,
}

impl Meter {
    /// Whether the attempt was cancelled for want of tokens.
    pub fn ran_out(&self) -> bool {
        self.ran_out.load(Ordering::SeqCst)
    }

    /// Takes note that the provider has ended the attempt.
    pub fn provider_failed(&self, error: &TaskError, usage: Usage) {
        let has_called_a_tool = self.has_called_a_tool.load(Ordering::SeqCst);
        if let Some(interruption) = Interruption::by_provider(error, has_called_a_tool, usage.output_tokens) {
            self.interruption.get_or_init(|| interruption);
        }
    }

    /// A reply that is paid for is still used, since it may hold the result. Only the next request is refused.
    pub fn admit(&self, step: &Step) -> std::result::Result<(), TaskError> {
        let ledger = step.services.budgets.ledger(&step.at.run).map_err(TaskError::blocked)?;
        // An offer or its cancellation changes whose key it is, and the next attempt has the right one.
        if ledger.out_of_budget().is_none() && ledger.capsule.is_some() == self.is_funded.load(Ordering::SeqCst) {
            return Ok(());
        }
        self.ran_out.store(true, Ordering::SeqCst);
        Err(TaskError::cancelled())
    }

    /// Fails once there are no funds left, which ends the attempt.
    pub async fn ask_funders(&self, step: &Step, request: &Request) -> Result<std::result::Result<Reply, ModelError>> {
        funding::ask(&step.services, &step.at, request).await?.ok_or_else(|| {
            self.ran_out.store(true, Ordering::SeqCst);
            Error::refused("the capsule has no funds, so the task waits")
        })
    }

    pub fn read(&self, step: &Step, entry: TranscriptEntry) -> Result<()> {
        let services = &step.services;
        self.has_called_a_tool.fetch_or(matches!(entry, TranscriptEntry::ToolCall { .. }), Ordering::SeqCst);
        match (entry, self.probes.get()) {
            (TranscriptEntry::Spent(call), _) => usage::record(services, &step.at, call),
            // Some agents pass a provider's error on as their own words, so only a call shows that a model is there.
            (TranscriptEntry::ToolCall { .. }, Some(provider)) => services.budgets.provider_answered(provider),
            _ => Ok(()),
        }
    }
}
