//! Puts each call of a model on record.

use std::sync::Arc;

use jiff::Timestamp;
use pinard_config::Vignoble;
use pinard_store::{Caller, Store};
use pinard_types::{Attempt, ModelCall, TranscriptEntry};

use crate::{
    Offline,
    error::{Error, Result},
    estate::Estate,
};

/// Records a task's call on the owner's key, once however often it is reported, and also if its attempt is over.
pub(crate) fn record(estate: &Arc<Estate>, at: &Attempt, call: ModelCall) -> Result<()> {
    if estate.change(|state| state.record_call(Caller::Task(at), &call, estate.clock.now()))? {
        transcribe(estate, at, call);
    }
    Ok(())
}

/// Shows a call that has just been recorded in its attempt's transcript.
pub(crate) fn transcribe(estate: &Estate, at: &Attempt, call: ModelCall) {
    let written = estate.run(&at.run).and_then(|run| {
        let dir = estate.run_dir(&run);
        // A late report must not bring back the folder of a run that was removed.
        if dir.exists() {
            dir.transcribe(at, &TranscriptEntry::Spent(call), estate.clock.now())?;
        }
        Ok(())
    });
    estate.report("transcripts", written);
}

pub(crate) fn record_for_conductor(estate: &Arc<Estate>, call: &ModelCall) -> Result<()> {
    if call.id.is_empty() {
        return Err(Error::invalid("the call needs an id that no other has had"));
    }
    estate.change(|state| state.record_call(Caller::Conductor, call, estate.clock.now())).map(drop)
}

impl Offline {
    /// Records a call of a conductor that has outlived its daemon.
    pub fn record_for_conductor(vignoble: &Vignoble, call: &ModelCall) -> std::result::Result<(), Error> {
        let store = Store::open(&vignoble.state("state.db"))?;
        store.write(|state| state.record_call(Caller::Conductor, call, Timestamp::now()))?;
        Ok(())
    }
}
