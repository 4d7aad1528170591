//! Gathers what the policy needs to hold a run, and wakes the held ones when that may have changed.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use pinard_policy::{
    Noteable,
    budget::{Hold, Ledger, Need, Outage},
};
use pinard_types::RunId;

use crate::{
    error::Result,
    estate::{Estate, lock, no_such_run},
    runs, workers,
};

/// By provider. They are not stored: a restart may bring another key, so it tries at once.
#[derive(Default)]
pub(crate) struct Outages(Mutex<BTreeMap<String, Outage>>);

impl Outages {
    pub fn has(&self, provider: &str) -> bool {
        lock(&self.0).contains_key(provider)
    }
}

pub(crate) fn ledger(estate: &Estate, run: &RunId) -> Result<Ledger> {
    let (budgets, now) = (estate.limits().budgets, estate.clock.now());
    estate.store.read(|state| state.ledger(run, budgets, now))?.ok_or_else(|| no_such_run(run))
}

/// Why the run may not have what it needs now. If it may, it can be the one that is to try a provider again.
pub(crate) fn hold(estate: &Estate, run: &RunId, need: &Need) -> Result<Option<Hold>> {
    let ledger = ledger(estate, run)?;
    Ok(ledger.hold(need).or_else(|| {
        let Need::Agent { provider } = need else { return None };
        let mut outages = lock(&estate.outages.0);
        let outage = outages.get_mut(provider)?;
        (!outage.admits(run, ledger.now)).then(|| Hold::Provider(outage.clone()))
    }))
}

pub(crate) fn provider_failed(
    estate: &Estate,
    provider: &str,
    run: &RunId,
    cause: &str,
    retry_after: Option<Duration>,
) {
    let mut outages = lock(&estate.outages.0);
    let outage = Outage::after_failure(outages.remove(provider), run, cause, retry_after, estate.clock.now());
    tracing::warn!("{run}: {cause}; the next try is at {:.0}", outage.next_try);
    outages.insert(provider.to_owned(), outage);
}

pub(crate) fn provider_answered(estate: &Arc<Estate>, provider: &str) -> Result<()> {
    if lock(&estate.outages.0).remove(provider).is_none() {
        return Ok(());
    }
    tracing::info!("{provider} answers again");
    reconsider(estate)
}

/// Pauses or resumes. Whoever resumes may have topped up an account, so a provider is tried again at once.
pub(crate) fn set_paused(estate: &Arc<Estate>, paused: bool) -> Result<()> {
    estate.change(|state| state.set_paused(paused))?;
    tracing::info!("the vignoble is {}", if paused { "paused" } else { "resumed" });
    if !paused {
        try_providers_again(estate);
        for mr in estate.store.read(|state| state.unreaped_mrs())? {
            estate.paces.hasten(&mr.vigne, Noteable::Mr(mr.iid));
        }
    }
    reconsider(estate)
}

/// Ends every wait for a provider's next try.
pub(crate) fn try_providers_again(estate: &Estate) {
    lock(&estate.outages.0).values_mut().for_each(|outage| outage.next_try = estate.clock.now());
}

/// Has all that waits for a worker or a budget look again, as it must after any change to the limits.
pub(crate) fn reconsider(estate: &Arc<Estate>) -> Result<()> {
    workers::call_next(estate);
    for run in estate.store.read(|state| state.unreaped_runs())?.iter().filter(|run| run.account.held.is_some()) {
        runs::wake(estate, &run.id);
    }
    Ok(())
}
