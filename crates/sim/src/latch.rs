//! A point at which a server stops until it is told to go on.

use crate::observed::Observed;

/// Counts the requests that reach a fault or a model's turn, and holds them there if asked to.
#[derive(Clone)]
pub struct Latch(Observed<LatchState>);

#[derive(Default)]
struct LatchState {
    arrivals: usize,
    open: bool,
}

impl Default for Latch {
    fn default() -> Self {
        Self::new()
    }
}

impl Latch {
    /// A closed latch that nothing has reached.
    pub fn new() -> Self {
        Self(Observed::new(LatchState::default()))
    }

    /// Waits until a request has reached the latch.
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    /// Waits until `count` requests have reached the latch.
    pub async fn reached_by(&self, count: usize) {
        self.0.until(|| (self.arrivals() >= count).then_some(())).await;
    }

    /// How many requests have reached the latch.
    pub fn arrivals(&self) -> usize {
        self.0.read(|state| state.arrivals)
    }

    /// Lets held and later requests pass. A released fault no longer applies.
    pub fn release(&self) {
        self.0.change(|state| state.open = true);
    }

    pub(crate) fn is_released(&self) -> bool {
        self.0.read(|state| state.open)
    }

    pub(crate) fn arrive(&self) {
        self.0.change(|state| state.arrivals += 1);
    }

    pub(crate) async fn pass(&self) {
        self.arrive();
        self.0.until(|| self.is_released().then_some(())).await;
    }
}
