//! The threads that run JavaScript and write journals.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::{EngineError, MAX_STACK_BYTES};

/// More than a small machine has cores, so that a few stuck processes and slow disks leave room for the others.
const THREADS: usize = 16;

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
        threads.spawn_blocking(job).await.map_err(|error| EngineError::Internal(error.to_string()))?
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
