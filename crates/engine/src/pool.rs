//! The threads that run JavaScript and write journals.

use std::{cell::RefCell, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use crate::{EngineError, MAX_STACK_BYTES};

/// More than a small machine has cores, so that a few stuck processes and slow disks leave room for the others.
const THREADS: usize = 16;

/// How much longer than allowed a script may compute before it is given up for stuck, in seconds.
const GRACE: u64 = 3;

/// The seconds that a job's script has left in this turn; none while no script computes.
type TimeLeft = Arc<Mutex<Option<u64>>>;

thread_local! {
    static TIME_LEFT: RefCell<TimeLeft> = RefCell::default();
}

/// Runs one turn of a script, for which [`Pool::run`] waits only a little longer than `allowed`.
///
/// QuickJS lets itself be interrupted once in 10,000 calls, however long each takes, and never inside a built-in
/// function. A script that loops over costly ones keeps its thread until then, but its run need not wait for that.
pub fn computing<T>(allowed: Duration, turn: impl FnOnce() -> T) -> T {
    let set = |seconds| TIME_LEFT.with_borrow(|it| *it.lock() = seconds);
    set(Some(allowed.as_secs().saturating_add(GRACE)));
    let result = turn();
    set(None);
    result
}

/// A bounded set of threads with large stacks. They start when needed and end when idle.
pub struct Pool(Option<Runtime>);

impl Pool {
    pub fn new() -> Self {
        let mut builder = Builder::new_current_thread();
        builder.max_blocking_threads(THREADS).thread_keep_alive(Duration::from_secs(10)).thread_name("pinard-engine");
        Self(builder.thread_stack_size(2 * MAX_STACK_BYTES).build().ok())
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, EngineError> + Send + 'static,
    ) -> Result<T, EngineError> {
        let threads = self.0.as_ref().ok_or_else(|| EngineError::Internal("its threads could not be set up".into()))?;
        let time_left = TimeLeft::default();
        let its_own = time_left.clone();
        let mut job = threads.spawn_blocking(move || {
            TIME_LEFT.set(its_own);
            job()
        });
        // Counting seconds, rather than reading a clock, means that a machine that stalls fails no run.
        loop {
            if let Ok(ended) = tokio::time::timeout(Duration::from_secs(1), &mut job).await {
                return ended.map_err(|error| EngineError::Internal(error.to_string()))?;
            }
            match time_left.lock().as_mut() {
                Some(0) => return Err(EngineError::Stuck),
                Some(seconds) => *seconds -= 1,
                None => {}
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A plain drop waits for the threads, which tokio forbids in async code.
        if let Some(threads) = self.0.take() {
            threads.shutdown_background();
        }
    }
}
