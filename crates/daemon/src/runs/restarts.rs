//! Keeps count of the attempts at a step that were broken off, so that none starts again without end.

use pinard_policy::budget::Restarts;
use pinard_types::{TaskError, TaskErrorKind, TaskOutcome};

use super::Step;
use crate::error::Result;

/// Fails if the step may not start again. That also holds for the extra try that a new daemon gives a failed run.
pub(super) fn check(step: &Step) -> Result<()> {
    change(step, |restarts| restarts.recover(step.at.step))
}

/// From here on, the daemon's death counts against the step.
pub(super) fn begin(step: &Step) -> Result<()> {
    change(step, |restarts| restarts.begin(step.at.step))
}

/// Fails if this attempt was one too many.
pub(super) fn end(step: &Step, outcome: &TaskOutcome) -> Result<()> {
    change(step, |restarts| match &outcome.result {
        Ok(_) | Err(TaskError { kind: TaskErrorKind::Failed, .. }) => restarts.finish(step.at.step),
        Err(_) => restarts.leave(step.at.step, step.meter.interruption.get().cloned()),
    })
}

fn change(step: &Step, change: impl FnOnce(&mut Restarts)) -> Result<()> {
    let run = step.estate.update_run(&step.at.run, |run| change(&mut run.account.restarts))?;
    run.account.restarts.refusal(step.at.step, &step.title).map_or(Ok(()), |why| Err(TaskError::blocked(why).into()))
}
