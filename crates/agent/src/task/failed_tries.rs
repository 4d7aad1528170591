//! Counts the tries in a row that gave no valid result.

use pinard_types::TaskError;

const MOST_MISSES: u32 = 3;

#[derive(Debug, Default)]
pub(crate) struct FailedTries(u32);

impl FailedTries {
    /// The agent has gone back to work.
    pub fn reset(&mut self) {
        self.0 = 0;
    }

    /// Fails the task `id` if this miss is one too many.
    pub fn count(&mut self, id: &str, why: &str) -> Result<(), TaskError> {
        self.0 += 1;
        if self.0 < MOST_MISSES {
            return Ok(());
        }
        Err(TaskError::failed(format!("{id} gave no valid result in {MOST_MISSES} tries. The last time, {why}")))
    }
}
