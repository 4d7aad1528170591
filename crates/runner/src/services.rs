//! What the steps of all runs draw on, besides the context.

use std::{collections::HashSet, ops::Deref, sync::Arc};

use parking_lot::Mutex;
use pinard_engine::Engine;
use pinard_types::{Fleet, RunId};
use tokio_util::sync::CancellationToken;

use crate::{Context, Processes, Result, budgets::Budgets, disk, disk::Disk, slots::Slots, tasks::Tasks};

/// Each part owns its state.
pub struct Services {
    context: Arc<Context>,
    pub engine: Engine,
    pub processes: Processes,
    /// The other machines, if NATS is on.
    pub fleet: Option<Arc<dyn Fleet>>,
    pub disk: Disk,
    /// The runs that the last daemon left, until they have been compared with the forge.
    pub(crate) inherited: Mutex<HashSet<RunId>>,
    pub(crate) budgets: Budgets,
    pub(crate) slots: Slots,
    pub(crate) tasks: Tasks,
    /// Fires when the daemon stops.
    pub(crate) stopping: CancellationToken,
}

impl Services {
    pub fn new(context: Arc<Context>, engine: Engine, processes: Processes, fleet: Option<Arc<dyn Fleet>>) -> Self {
        let (budgets, slots) = (Budgets::new(context.clone()), Slots::new(context.clone()));
        Self {
            context,
            engine,
            processes,
            fleet,
            budgets,
            slots,
            tasks: Tasks::default(),
            disk: Disk::default(),
            inherited: Mutex::default(),
            stopping: CancellationToken::new(),
        }
    }

    /// On a full disk, stops the run's tasks and then gives up the reserve, so that the stop can be recorded.
    pub fn make_room_to_stop(&self, run: &RunId) {
        if disk::is_full(&self.vignoble) || self.health.has(disk::PART) {
            self.tasks.stops_of(run).iter().for_each(CancellationToken::cancel);
            disk::shrink_reserve(&self.vignoble, |size| size / 8);
        }
    }

    /// Pauses or resumes the vignoble.
    pub fn set_paused(&self, paused: bool) -> Result<()> {
        self.budgets.set_paused(paused)
    }
}

impl Deref for Services {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
