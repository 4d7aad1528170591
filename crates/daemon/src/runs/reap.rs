//! The one way in which a run ends.

use std::{collections::BTreeMap, sync::Arc};

use pinard_engine::StepKind;
use pinard_policy::{Ending, Noteable, Phase, Run, capsule::Stage, texts};
use pinard_types::{Attempt, TaskErrorKind};

use super::Step;
use crate::{
    capsules,
    error::{Error, Result},
    estate::Estate,
    places,
};

/// Ends a run whose reap is on record. Its tasks have been stopped. Each part can be repeated, so a restart finishes it.
pub(super) async fn reap_worker(estate: &Arc<Estate>, run: &Run, ending: &Ending) -> Result<()> {
    // What an outage has held up must not happen once the run is stopped. A run that came to its own end has counted
    // on it: an interrupted agent is told that its writes are done.
    if !matches!(ending, Ending::Merged | Ending::MergedButRed | Ending::MrClosed | Ending::Finished) {
        estate.change(|state| state.withdraw_letters(&format!("{}/step/", run.id), "the run has ended"))?;
    }
    // A merge train would go on without the run.
    let origin = estate.origin(run)?;
    estate.commit(estate.mr_of(run)?.and_then(|mr| mr.abandon_train(&origin)))?;
    let dir = estate.run_dir(run);
    // A damaged journal, or a vigne that was removed, must not keep a run alive for ever.
    if let Ok(summary) = dir.summary() {
        let interrupted = summary
            .steps
            .iter()
            .find(|step| step.is_pending() && matches!(step.kind, StepKind::Agent | StepKind::Shell));
        if let Some(step) = interrupted.filter(|_| summary.ending.is_none() && estate.site(&run.vigne).is_ok()) {
            snapshot(estate, Attempt { run: run.id.clone(), step: step.number, attempt: step.attempts }).await?;
        }
        estate.engine.stop(&dir, &texts::ending(ending)).await?;
    }
    if let Ok(site) = estate.site(&run.vigne) {
        let Some(mirror) = estate.supervisors.stopping.run_until_cancelled(site.mirror()).await else { return Ok(()) };
        let (mirror, id) = (mirror?, run.id.as_str());
        // If the mirror has lost the work, the worktree that is about to go has the only copy.
        if let Some(sha) = unpushed_work(&estate.run(&run.id)?)
            && !mirror.has_intact(sha).await?
        {
            snapshot(estate, Attempt { run: run.id.clone(), step: 0, attempt: 1 }).await?;
        }
        if let Some(sha) = unpushed_work(&estate.run(&run.id)?)
            && mirror.has(sha).await?
        {
            mirror.pin(id, "unpushed", sha).await?;
            tracing::info!("{id}: unpushed work is kept at refs/pinard/{id}/unpushed in {}", mirror.path().display());
        }
        mirror.unpin_except(id, &["unpushed", "unmerged"]).await?;
    }
    places::release(estate, &run.id).await?;

    crate::tmux::close(estate, &run.id).await;
    let origin = estate.origin(run)?;
    // By a clock that is behind, the run would seem old as soon as the clock is put right.
    let ended_at = estate.current().gitlab.answered_at().map_or(origin.now, |theirs| theirs.max(origin.now));
    estate.change(|state| {
        state.update_run(&run.id, |run| run.phase = Phase::Reaped(ending.clone()))?;
        capsules::follow(state, run, Stage::Ended)?;
        state.set_ended(&run.id, ended_at)?;
        state.apply(run.farewell(ending, &origin))
    })?;
    if let Some(issue) = &run.issue {
        estate.paces.hasten(&run.vigne, Noteable::Issue(issue.iid));
    }
    Ok(())
}

/// The commit that holds what the worktree has and GitLab has not.
pub(crate) fn unpushed_work(run: &Run) -> Option<&str> {
    let state = &run.snapshot.as_ref()?.state;
    (run.published.as_ref() != Some(state) && run.base.as_ref() != Some(state)).then_some(state)
}

/// For changes that no snapshot in the mirror holds, such as those of a task that was killed with the daemon.
async fn snapshot(estate: &Arc<Estate>, at: Attempt) -> Result<()> {
    let worktree = estate.vignoble.state("worktrees").join(at.run.as_str());
    let step = Step::new(estate, at, String::new(), BTreeMap::new(), estate.supervisors.stopping.clone());
    let Some(seat) = places::seat_by_the_worktree(&step).await? else { return Ok(()) };
    let outcome = match step.snapshot(&seat).await {
        Err(Error::Task(error)) if matches!(error.kind, TaskErrorKind::Lost | TaskErrorKind::Unfit) => return Ok(()),
        outcome => outcome?,
    };
    match outcome.result {
        Err(error) if error.kind == TaskErrorKind::Blocked => {
            let way_out = match seat.place().assignment() {
                Some(assignment) => format!("stop the worker {}", assignment.worker.name),
                None if worktree.exists() => format!("move {} away", worktree.display()),
                None => return Ok(()),
            };
            Err(Error::failed(format!("it cannot end before its work is kept: {error}. To end it anyway, {way_out}")))
        }
        Err(error) if error.kind != TaskErrorKind::Failed => Err(error.into()),
        _ => Ok(()),
    }
}
