//! Time, behind a seam so that days can pass in a test.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::watch;

/// The source of the time of day, and of every wait that a rule depends on.
#[async_trait]
pub trait Clock: Send + Sync {
    /// The time now.
    fn now(&self) -> Timestamp;

    /// Returns once `deadline` has passed.
    async fn sleep_until(&self, deadline: Timestamp);

    /// The time at which `duration` will have passed.
    fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// Returns once `duration` has passed.
    async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.after(duration)).await;
    }
}

/// The machine's clock.
#[derive(Debug, Clone, Copy, Default)]
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        // Timers stand still while the machine sleeps, so a long wait looks at the wall clock now and then.
        while let Ok(left) = Duration::try_from(deadline.duration_since(self.now())) {
            tokio::time::sleep(left.min(Duration::from_secs(60))).await;
        }
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A clock that moves only when told to.
#[derive(Debug, Clone)]
pub struct ManualClock(watch::Sender<Timestamp>);

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: Timestamp) -> Self {
        Self(watch::Sender::new(start))
    }

    /// Moves the clock on, and wakes whoever waited for that long.
    pub fn advance(&self, duration: Duration) {
        self.0.send_replace(self.after(duration));
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        // The wait fails only when the sender is gone, and `self` holds it.
        let _ = self.0.subscribe().wait_for(|now| *now >= deadline).await;
    }
}
