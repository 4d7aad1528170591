//! What the steps of all runs draw on, besides the context.

use std::{ops::Deref, sync::Arc};

use pinard_engine::Engine;
use pinard_types::Fleet;
use tokio_util::sync::CancellationToken;

use crate::{Context, Processes, Result, budgets::Budgets, slots::Slots, tasks::Tasks};

/// Each part owns its state.
pub struct Services {
    context: Arc<Context>,
    pub engine: Engine,
    pub processes: Processes,
    /// The other machines, if NATS is on.
    pub fleet: Option<Arc<dyn Fleet>>,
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
            stopping: CancellationToken::new(),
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
