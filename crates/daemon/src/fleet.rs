//! What the daemon does for other machines besides giving them tasks: it answers them, and publishes its events.

use std::{sync::Arc, time::Duration};

use pinard_policy::Run;
use pinard_runner::{Error, Result, Runner, usage};
use pinard_types::{
    ActionError, Attempt, Fleet, ModelCall, Registry, RunId,
    action::{Pledge, PledgeStanding},
};

use crate::capsules;

const READER: &str = "nats";
const AFTER_A_FAILURE: Duration = Duration::from_secs(2);

/// A server that was just configured hears of what happens from now on, and not of the whole past.
pub(crate) fn prepare(runner: &Runner) -> Result<()> {
    runner.change(|state| match runner.fleet {
        Some(_) => state.next_event_for(READER).map(drop),
        None => state.forget_reader(READER),
    })
}

/// Never ends.
pub(crate) async fn serve(runner: &Arc<Runner>) {
    let Some(fleet) = &runner.fleet else { return std::future::pending().await };
    tokio::join!(fleet.serve(Arc::new(Records(runner.clone()))), publish_forever(runner, &**fleet));
}

async fn publish_forever(runner: &Runner, fleet: &dyn Fleet) {
    let mut commits = runner.commits();
    loop {
        match runner.report("publishing events", publish_next(runner, fleet).await) {
            Some(true) => {}
            // It fails only when the sender is gone, and the context holds that.
            Some(false) => _ = commits.changed().await,
            None => tokio::time::sleep(AFTER_A_FAILURE).await,
        }
    }
}

/// Says whether there was one. A crash before the cursor moves repeats it, under the same id.
async fn publish_next(runner: &Runner, fleet: &dyn Fleet) -> Result<bool> {
    let (Some(event), _) = runner.store.write(|state| state.next_event_for(READER))? else { return Ok(false) };
    let run = event.run.as_ref().map(|id| runner.store.read(|state| state.run(id))).transpose()?.flatten();
    fleet.publish(run.as_ref().map(|run| run.parcelle()), &event).await.map_err(Error::failed)?;
    runner.store.write(|state| state.advance_reader(READER, &event.id))?;
    Ok(true)
}

struct Records(Arc<Runner>);

impl Registry for Records {
    /// In doubt the worktree stays.
    fn is_current(&self, run: &RunId, assignment: &str) -> bool {
        let run = self.0.store.read(|state| state.run(run));
        run.map_or(true, |run| {
            run.as_ref()
                .and_then(Run::placement)
                .is_some_and(|it| it.assignment().is_some_and(|it| it.id == assignment))
        })
    }

    fn record_late_call(&self, at: &Attempt, call: ModelCall) {
        self.0.report("budgets", usage::record(&self.0, at, call));
    }

    fn pledge(&self, capsule: &str, pledge: Option<Pledge>) -> std::result::Result<PledgeStanding, ActionError> {
        Ok(capsules::hear(&self.0, capsule, pledge)?)
    }
}
