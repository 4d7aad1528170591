//! Time, behind an interface so that days can pass in a test.

use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

/// The source of the time of day, and of every wait that a rule depends on.
#[async_trait]
pub trait Clock: Send + Sync {
    /// The time now.
    fn now(&self) -> Timestamp;

    /// Returns once `deadline` has passed, or would have if the clock had not been set back meanwhile.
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
        let mut most = Duration::MAX;
        while let Ok(left) = Duration::try_from(deadline.duration_since(self.now())) {
            most = most.min(left);
            let nap = most.min(Duration::from_secs(60));
            if nap.is_zero() {
                break;
            }
            tokio::time::sleep(nap).await;
            most -= nap;
        }
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A clock that moves only when told to.
#[derive(Debug, Clone)]
pub struct ManualClock(watch::Sender<Reading>);

#[derive(Debug, Clone, Copy)]
struct Reading {
    now: Timestamp,
    /// The time that has really passed.
    elapsed: Duration,
}

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: Timestamp) -> Self {
        Self(watch::Sender::new(Reading { now: start, elapsed: Duration::ZERO }))
    }

    /// Lets time pass, and wakes whoever waited for that long.
    pub fn advance(&self, duration: Duration) {
        self.0.send_modify(|it| {
            it.now = it.now.checked_add(duration).unwrap_or(Timestamp::MAX);
            it.elapsed = it.elapsed.saturating_add(duration);
        });
    }

    /// Sets the clock forwards or back, while no time passes.
    pub fn jump(&self, by: SignedDuration) {
        self.0.send_modify(|it| it.now = it.now.saturating_add(by).unwrap_or(it.now));
    }

    async fn wait(&self, deadline: Timestamp, most: impl FnOnce(Timestamp) -> Duration) {
        let start = *self.0.borrow();
        let end = start.elapsed.saturating_add(most(start.now));
        // The wait fails only when the sender is gone, and `self` holds it.
        let _ = self.0.subscribe().wait_for(|it| it.now >= deadline || it.elapsed >= end).await;
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.0.borrow().now
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        self.wait(deadline, |now| deadline.duration_since(now).try_into().unwrap_or_default()).await;
    }

    async fn sleep(&self, duration: Duration) {
        self.wait(Timestamp::MAX, |_| duration).await;
    }
}
