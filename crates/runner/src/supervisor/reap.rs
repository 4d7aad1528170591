//! The one way in which a run ends.

use std::{collections::BTreeMap, sync::Arc};

use pinard_engine::StepKind;
use pinard_policy::{
    Effect, Ending, Run,
    run::{Input, Progress},
    texts,
};
use pinard_types::{Attempt, EventKind, ItemRef, TaskErrorKind};

use crate::{Error, Result, Services, broker, funding, placement, recovery, step::Step};

/// Ends a run whose reap is on record. Its tasks have been stopped. Each part can be repeated, so a restart finishes it.
pub(super) async fn reap_worker(services: &Arc<Services>, run: &Run, ending: &Ending) -> Result<()> {
    // What an outage has held up must not happen once the run is stopped. A run that came to its own end has counted
    // on it: an interrupted agent is told that its writes are done.
    if !ending.is_its_own() {
        services.change(|state| state.withdraw_entries(&format!("{}/step/", run.id()), "the run has ended"))?;
    }
    if *ending == Ending::Superseded {
        for prefix in [format!("{}/", run.id()), format!("{}!", run.id())].into_iter().chain(run.status_key()) {
            services.change(|state| state.withdraw_entries(&prefix, recovery::OUTDATED))?;
        }
    }
    // A merge train would go on without the run.
    let origin = services.origin(run)?;
    services.commit(services.mr_of(run)?.and_then(|mr| mr.abandon_train(&origin)))?;
    if let Ok(repository) = services.repository(run.vigne())
        && *ending != Ending::Superseded
    {
        services.change(|state| state.apply(origin.unread_comments(&state.inbox(run.id())?, &repository.people)))?;
    }
    let dir = services.run_dir(run);
    // A damaged journal, or a vigne that was removed, must not keep a run alive for ever.
    if let Ok(summary) = dir.summary() {
        let interrupted = summary
            .steps
            .iter()
            .find(|step| step.is_pending() && matches!(step.kind, StepKind::Agent | StepKind::Shell));
        if let Some(step) = interrupted.filter(|_| summary.ending.is_none() && services.repository(run.vigne()).is_ok())
        {
            snapshot(services, Attempt { run: run.id().clone(), step: step.number, attempt: step.attempts }).await?;
        }
        services.engine.stop(&dir, &texts::ending(ending)).await?;
    }
    if let Ok(repository) = services.repository(run.vigne()) {
        let Some(mirror) = services.stopping.run_until_cancelled(repository.mirror()).await else { return Ok(()) };
        let (mirror, id) = (mirror?, run.id().as_str());
        // If the mirror has lost the work, the worktree that is about to go has the only copy.
        if let Some(sha) = services.run(run.id())?.unpushed_work()
            && !mirror.has_intact(&sha).await?
        {
            snapshot(services, Attempt { run: run.id().clone(), step: 0, attempt: 1 }).await?;
        }
        if let Some(sha) = services.run(run.id())?.unpushed_work()
            && mirror.has(&sha).await?
        {
            mirror.pin(id, "unpushed", &sha).await?;
            tracing::info!("{id}: unpushed work is kept at refs/pinard/{id}/unpushed in {}", mirror.path().display());
        }
        mirror.unpin_except(id, &["unpushed", "unmerged", "before-no-room"]).await?;
    }
    placement::release(services, run.id()).await?;
    services.inherited.lock().remove(run.id());
    if let Ok(repository) = services.repository(run.vigne()) {
        repository.mirror().await?.remove_borrower(run.id().as_str())?;
    }

    let now = services.clock.now();
    // By a clock that is behind, the run would seem old as soon as the clock is put right.
    let ended_at = services.settings().forge_time().map_or(now, |theirs| theirs.max(now));
    services.change(|state| {
        funding::follow(state, run, pinard_policy::capsule::Stage::Ended)?;
        let mut reviews = state.taken_events(run.id())?;
        reviews.retain(|event| matches!(event.kind, EventKind::ReviewComment { .. }));
        let (review_rounds, mrs) = (pinard_policy::budget::rounds(&reviews, &[]), state.mrs_of(run.id())?);
        state.transition(run.id(), Input::Ending { review_rounds, mrs })?;
        services.show_within(state, run.id(), Progress::Reaped)?;
        state.set_ended(run.id(), ended_at)
    })?;
    if let Some(issue) = run.assigned_issue() {
        services.mark_due(run.vigne(), ItemRef::Issue(issue.iid));
    }
    Ok(())
}

/// For changes that no snapshot in the mirror holds, such as those of a task that was killed with the daemon.
async fn snapshot(services: &Arc<Services>, at: Attempt) -> Result<()> {
    let worktree = services.vignoble.state("worktrees").join(at.run.as_str());
    let step = Step::new(services, broker::for_step, at, String::new(), BTreeMap::new(), services.stopping.clone());
    let Some(lease) = placement::lease_by_the_worktree(&step).await? else { return Ok(()) };
    // What has to go for lack of room may be in the snapshot before, which is then kept too.
    let (mirror, id) = (step.repository()?.mirror().await?.clone(), step.at.run.as_str());
    let before = step.run()?.unpushed_work();
    let outcome = match lease.snapshot(&step, include_str!("../make_room.sh")).await {
        Err(Error::Task(error)) if matches!(error.kind, TaskErrorKind::Lost | TaskErrorKind::Unfit) => return Ok(()),
        outcome => outcome?,
    };
    match outcome.result {
        Err(error) if error.kind == TaskErrorKind::Blocked => {
            let way_out = match lease.place().assignment() {
                Some(assignment) => format!("stop the worker {}", assignment.worker.name),
                None if worktree.exists() => format!("move {} away", worktree.display()),
                None => return Ok(()),
            };
            Err(Error::failed(format!("it cannot end before its work is kept: {error}. To end it anyway, {way_out}")))
        }
        Err(error) if error.kind != TaskErrorKind::Failed => Err(error.into()),
        Ok(output) => {
            let removed: Vec<_> = output["stdout"].as_str().unwrap_or_default().lines().collect();
            let message =
                format!("There was no room to keep these uncommitted files of {}: {}", step.at.run, removed.join(", "));
            if let Some(sha) = before.filter(|_| !removed.is_empty())
                && mirror.has(&sha).await?
            {
                mirror.pin(id, "before-no-room", &sha).await?;
            }
            let event = services.origin(&step.run()?)?.event("no-room", EventKind::Notification, message);
            services.commit((!removed.is_empty()).then_some(Effect::Log(event)))
        }
        Err(_) => Ok(()),
    }
}
