//! Keeps count of the attempts at a step that were broken off, so that none starts again without end.

use pinard_policy::run::{AttemptStage, Input};
use pinard_types::{TaskError, TaskErrorKind, TaskOutcome};

use crate::{Result, step::Step};

/// Fails if the step may not start again. That also holds for the extra try that a new daemon gives a failed run.
pub(super) fn check(step: &Step) -> Result<()> {
    change(step, AttemptStage::Due)
}

/// From here on, the daemon's death counts against the step.
pub(super) fn begin(step: &Step) -> Result<()> {
    change(step, AttemptStage::Begun)
}

/// Fails if this attempt was one too many.
pub(super) fn end(step: &Step, outcome: &TaskOutcome) -> Result<()> {
    change(
        step,
        match &outcome.result {
            Ok(_) | Err(TaskError { kind: TaskErrorKind::Failed, .. }) => AttemptStage::Finished,
            Err(_) => AttemptStage::Left(step.meter.interruption.get().cloned()),
        },
    )
}

fn change(step: &Step, stage: AttemptStage) -> Result<()> {
    let run = step.services.transition(&step.at.run, Input::Attempt(step.at.step, stage))?;
    run.restarts().refusal(step.at.step, &step.title).map_or(Ok(()), |why| Err(TaskError::blocked(why).into()))
}
