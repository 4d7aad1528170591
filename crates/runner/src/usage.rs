//! Puts each call of a model on record.

use pinard_store::Caller;
use pinard_types::{Attempt, ModelCall, TranscriptEntry};

use crate::{Context, Error, Result};

/// Records a task's call on the owner's key, once however often it is reported, and also if its attempt is over.
pub fn record(context: &Context, at: &Attempt, call: ModelCall) -> Result<()> {
    if context.change(|state| {
        state.record_call(Caller::Task(at), &call, &context.settings().config.models.prices, context.clock.now())
    })? {
        transcribe(context, at, call);
    }
    Ok(())
}

/// Shows a call that has just been recorded in its attempt's transcript.
pub(crate) fn transcribe(context: &Context, at: &Attempt, call: ModelCall) {
    let written = context.run(&at.run).and_then(|run| {
        let dir = context.run_dir(&run);
        // A late report must not bring back the folder of a run that was removed.
        if dir.exists() {
            dir.transcribe(at, &TranscriptEntry::Spent(call), context.clock.now())?;
        }
        Ok(())
    });
    context.report("transcripts", written);
}

pub fn record_for_conductor(context: &Context, call: &ModelCall) -> Result<()> {
    if call.id.is_empty() {
        return Err(Error::invalid("the call needs an id that no other has had"));
    }
    context
        .change(|state| {
            state.record_call(Caller::Conductor, call, &context.settings().config.models.prices, context.clock.now())
        })
        .map(drop)
}

/// Prices the calls that the settings in force are the first to have a price for.
pub fn price_calls(context: &Context) -> Result<()> {
    let prices = &context.settings().config.models.prices;
    // No note of a run that has long ended is edited for this.
    Ok(context.store.write(|state| state.price_calls(prices)).map(drop)?)
}
