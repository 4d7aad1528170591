//! Gathers what the policy needs to hold a run, and wakes the held ones when that may have changed.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use pinard_policy::{
    Need, Run,
    budget::{Hold, Ledger, Outage},
};
use pinard_types::{ItemRef, RunId};

use crate::{Context, Notice, Result, no_such_run};

pub(crate) struct Budgets {
    context: Arc<Context>,
    /// By provider. They are not stored: a restart may bring another key, so it tries at once.
    outages: Mutex<BTreeMap<String, Outage>>,
}

impl Budgets {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, outages: Mutex::default() }
    }

    pub fn is_down(&self, provider: &str) -> bool {
        self.outages.lock().contains_key(provider)
    }

    pub fn ledger(&self, run: &RunId) -> Result<Ledger> {
        let (config, now) = (&self.context.settings().config, self.context.clock.now());
        let budgets =
            |run: &Run| config.vignes.get(run.vigne().as_str()).map_or(config.limits.budgets, |it| it.budgets);
        self.context.store.read(|state| state.ledger(run, budgets, now))?.ok_or_else(|| no_such_run(run))
    }

    /// Why the run may not have what it needs now. If it may, it can be the one that is to try a provider again.
    pub fn hold(&self, run: &RunId, need: &Need) -> Result<Option<Hold>> {
        let ledger = self.ledger(run)?;
        Ok(ledger.hold(need).or_else(|| {
            let Need::Agent { provider } = need else { return None };
            let mut outages = self.outages.lock();
            let outage = outages.get_mut(provider)?;
            (!outage.admits(run, ledger.now)).then(|| Hold::Provider(outage.clone()))
        }))
    }

    pub fn provider_failed(&self, provider: &str, run: &RunId, cause: &str, retry_after: Option<Duration>) {
        let mut outages = self.outages.lock();
        let outage = Outage::after_failure(outages.remove(provider), run, cause, retry_after, self.context.clock.now());
        tracing::warn!("{run}: {cause}; the next try is at {:.0}", outage.next_try);
        outages.insert(provider.to_owned(), outage);
    }

    pub fn provider_answered(&self, provider: &str) -> Result<()> {
        if self.outages.lock().remove(provider).is_none() {
            return Ok(());
        }
        tracing::info!("{provider} answers again");
        self.wake_the_held()
    }

    /// Whoever resumes may have topped up an account, so a provider is tried again at once.
    pub fn set_paused(&self, paused: bool) -> Result<()> {
        self.context.change(|state| state.set_paused(paused))?;
        tracing::info!("the vignoble is {}", if paused { "paused" } else { "resumed" });
        if paused {
            return self.wake_the_held();
        }
        for mr in self.context.store.read(|state| state.unreaped_mrs())? {
            self.context.mark_due(&mr.vigne, ItemRef::Mr(mr.iid));
        }
        self.try_again()
    }

    /// Ends every wait for a provider's next try, and has all held runs look again.
    pub fn try_again(&self) -> Result<()> {
        self.outages.lock().values_mut().for_each(|outage| outage.next_try = self.context.clock.now());
        self.wake_the_held()
    }

    fn wake_the_held(&self) -> Result<()> {
        for run in self.context.store.read(|state| state.unreaped_runs())?.iter().filter(|run| run.held_for().is_some())
        {
            self.context.publish(Notice::Woken(run.id().clone()));
        }
        Ok(())
    }
}
