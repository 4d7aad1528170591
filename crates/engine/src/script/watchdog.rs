//! Stops a script that computes for too long, or has filled its heap.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rquickjs::{Ctx, Runtime};

/// QuickJS asks whether to stop once in this many calls and jumps.
const TICKS_PER_CHECK: u32 = 10_000;

/// Interrupts a runtime once a turn has had its time.
#[derive(Clone)]
pub struct Watchdog(Arc<State>);

#[derive(Default)]
struct State {
    restarted: AtomicBool,
    bitten: AtomicBool,
    starved: AtomicBool,
    tries: AtomicU32,
}

impl Watchdog {
    pub fn guard(runtime: &Runtime, allowed: Duration) -> Self {
        let state = Arc::<State>::default();
        let watchdog = Self(state.clone());
        let mut since = Instant::now();
        // The time counts from a turn's first check. An ordinary turn is over before its second, so a machine that
        // stalls fails no run.
        runtime.set_interrupt_handler(Some(Box::new(move || {
            if state.restarted.swap(false, Relaxed) {
                since = Instant::now();
            }
            state.bitten.fetch_or(since.elapsed() > allowed, Relaxed);
            state.bitten.load(Relaxed)
        })));
        watchdog
    }

    /// Begins a turn.
    pub fn restart(&self) {
        self.0.restarted.store(true, Relaxed);
        self.0.bitten.store(false, Relaxed);
    }

    /// For promise hooks: helps to stop a script that was interrupted, and says whether it was.
    ///
    /// A promise turns an interruption of its executor into a mere rejection, and in a loop of such promises every
    /// check may fall inside one. Using up nearly all the ticks here, by turns a few more or less, moves one outside.
    pub fn insists(&self, ctx: &Ctx<'_>) -> bool {
        if self.has_bitten() {
            let ticks = TICKS_PER_CHECK - self.0.tries.fetch_add(1, Relaxed) % 16;
            // The first call ends at a check, so the second starts from a known count.
            for ticks in [2 * TICKS_PER_CHECK, ticks] {
                if super::call::<_, ()>(ctx, "spin", (ticks,)).is_err() {
                    ctx.catch();
                }
            }
        }
        self.has_bitten()
    }

    /// Interrupts this turn at the next check.
    pub fn heap_is_full(&self) {
        self.0.starved.store(true, Relaxed);
        self.0.bitten.store(true, Relaxed);
    }

    /// Whether the heap was ever found full.
    pub fn is_starved(&self) -> bool {
        self.0.starved.load(Relaxed)
    }

    /// Whether this turn was interrupted.
    pub fn has_bitten(&self) -> bool {
        self.0.bitten.load(Relaxed)
    }
}
