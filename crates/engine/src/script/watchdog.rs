//! Stops a script that computes for too long.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rquickjs::Runtime;

/// Interrupts a runtime once a turn has had its time.
#[derive(Clone)]
pub struct Watchdog(Arc<State>);

#[derive(Default)]
struct State {
    restarted: AtomicBool,
    bitten: AtomicBool,
}

impl Watchdog {
    pub fn guard(runtime: &Runtime, allowed: Duration) -> Self {
        let state = Arc::<State>::default();
        let watchdog = Self(state.clone());
        let mut since = Instant::now();
        // QuickJS asks every 10,000 calls and jumps. Counting from a turn's first asking means that a machine which
        // stalls during an ordinary, short turn fails no run.
        runtime.set_interrupt_handler(Some(Box::new(move || {
            if state.restarted.swap(false, Relaxed) {
                since = Instant::now();
            }
            let overdue = since.elapsed() > allowed;
            state.bitten.fetch_or(overdue, Relaxed);
            overdue
        })));
        watchdog
    }

    /// Begins a turn.
    pub fn restart(&self) {
        self.0.restarted.store(true, Relaxed);
        self.0.bitten.store(false, Relaxed);
    }

    /// Whether this turn was interrupted.
    pub fn has_bitten(&self) -> bool {
        self.0.bitten.load(Relaxed)
    }
}
