//! The one way in which a run ends.

use std::{collections::BTreeMap, sync::Arc};

use pinard_api::{Attempt, ShellSpec, TaskErrorKind, Work};
use pinard_engine::StepKind;
use pinard_policy::{Ending, Noteable, Phase, Run, texts};

use super::Step;
use crate::{error::Result, estate::Estate};

/// Ends a run whose reap is on record. Its tasks have been stopped. Each part can be repeated, so a restart finishes it.
pub(super) async fn reap_worker(estate: &Arc<Estate>, run: &Run, ending: &Ending) -> Result<()> {
    // What its steps had asked for and an outage has held up must not happen after its end.
    estate.change(|state| state.withdraw_letters(&format!("{}/step/", run.id), "the run has ended"))?;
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
        let (mirror, id) = (site.mirror().await?, run.id.as_str());
        if let Some(sha) = unpushed_work(&estate.run(&run.id)?)
            && mirror.has(sha).await?
        {
            mirror.pin(id, "unpushed", sha).await?;
            tracing::info!("{id}: unpushed work is kept at refs/pinard/{id}/unpushed in {}", mirror.path().display());
        }
        mirror.unpin_except(id, &["unpushed", "unmerged"]).await?;
    }
    estate.current().executor.release(&run.id).await?;

    let origin = estate.origin(run)?;
    estate.change(|state| {
        state.update_run(&run.id, |run| run.phase = Phase::Reaped(ending.clone()))?;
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

/// A task that was killed with the daemon left changes that no snapshot holds yet.
async fn snapshot(estate: &Arc<Estate>, at: Attempt) -> Result<()> {
    let step = Step::new(estate, at, String::new(), BTreeMap::new(), estate.supervisors.stopping.clone());
    let mut task =
        step.task("snapshot", Work::Shell(ShellSpec { command: ":".into(), ..ShellSpec::default() })).await?;
    task.checkout.iter_mut().for_each(|checkout| checkout.setup = None);
    match step.execute(task).await?.result {
        Err(error) if error.kind != TaskErrorKind::Failed => Err(error.into()),
        _ => Ok(()),
    }
}
