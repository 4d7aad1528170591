//! Shared state whose changes can be awaited.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) struct Observed<T> {
    state: Arc<Mutex<T>>,
    changed: watch::Sender<()>,
}

impl<T> Clone for Observed<T> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), changed: self.changed.clone() }
    }
}

impl<T: Send + 'static> Observed<T> {
    pub fn new(state: T) -> Self {
        Self { state: Arc::new(Mutex::new(state)), changed: watch::Sender::new(()) }
    }

    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.state.lock())
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.state.lock());
        self.changed.send_replace(());
        result
    }

    /// [`Self::change`] off the async threads, for changes that may run git.
    pub async fn work<R: Send + 'static>(&self, change: impl FnOnce(&mut T) -> R + Send + 'static) -> R {
        let this = self.clone();
        blocking(move || this.change(change)).await
    }

    /// Calls `check` now and after every change, until it gives a value. The state is not locked meanwhile.
    pub async fn until<R>(&self, mut check: impl FnMut() -> Option<R>) -> R {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = check() {
                return found;
            }
            // `self` holds a sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }
}

pub(crate) async fn blocking<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> R {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels blocking work, and it drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}
