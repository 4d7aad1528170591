//! One round of a run: take it as far as it can go, and record where it stands.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use pinard_engine::{Driven, Ending as ProcessEnding, EngineError, Summary};
use pinard_policy::{
    Effect, Ending, GivenAnswer, MrWatch, Need, Phase, Run,
    run::{Input, Meaning, Next, Progress, Waits},
};
use pinard_types::{EventKind, ItemRef, RunId, TaskError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{held, held::Standing, host::RunHost, prepare, reap, repair};
use crate::{Error, Notice, Result, Services, messages, no_such_run};

/// The process that takes over a merge request.
pub const TEND: &str = "tend";
/// How often the disk is looked at while a run is at work.
const DISK_CHECK: Duration = Duration::from_secs(1);

/// Gives the time at which the run needs another round, if it does.
pub(super) async fn round(
    services: &Arc<Services>,
    id: &RunId,
    news: &Notify,
    restarted: bool,
) -> Result<Option<Timestamp>> {
    let run = services.run(id)?;
    if run.is_reaped() {
        return Ok(None);
    }
    // Only the version that wrote the journal can tell what the run needs, or what its end would lose.
    services.run_dir(&run).check_format()?;
    let later = || Ok(Some(services.clock.after(services.settings().config.poll_interval)));
    let repairs = services.repository(run.vigne()).map(|repository| repository.repairs()).unwrap_or_default();
    let result = match run.phase() {
        Phase::Reaping(ending) => Box::pin(reap::reap_worker(services, &run, ending)).await.map(|()| None),
        _ if !services.disk.has_room(services).await => return later(),
        _ => Box::pin(advance(services, run.clone(), news, restarted)).await,
    };
    match result {
        _ if !services.disk.has_room(services).await => later(),
        Err(error) if error.is_transient() => Err(error),
        Err(_) if was_the_mirror(services, &run, repairs).await? => Ok(Some(services.clock.now())),
        Err(error) if run.is_live() => {
            // The issue hears only of what Pinard itself has found wrong with the work.
            let (cause, is_private) = (error.to_string(), !matches!(error, Error::Action(_)));
            services.show(id, Progress::Failed { cause, is_private }).map(|()| None)
        }
        result => result,
    }
}

/// Fixes the mirror if need be, and says whether it has had more repairs than those that a failed round began with.
async fn was_the_mirror(services: &Services, run: &Run, repairs: u64) -> Result<bool> {
    let Ok(repository) = services.repository(run.vigne()) else { return Ok(false) };
    // The round may have found the run's base.
    let run = services.run(run.id())?;
    if run.base().is_none() && repository.repairs() == repairs {
        return Ok(false);
    }
    match services.stopping.run_until_cancelled(repository.repair_for(&run)).await {
        Some(Err(error)) if error.is_transient() => Err(error),
        Some(_) => Ok(repository.repairs() != repairs),
        None => Ok(true),
    }
}

async fn advance(services: &Arc<Services>, run: Run, news: &Notify, restarted: bool) -> Result<Option<Timestamp>> {
    let run = repair::reconcile(services, run).await?;
    let run = &take_answer(services, run).await?;
    if restarted {
        repair::adopt_process_file(services, run).await;
    }
    match run.next(services.mr_of(run)?.as_ref(), restarted) {
        Next::Reap(ending) => return services.commit([Effect::Reap { run: run.id().clone(), ending }]).map(|()| None),
        Next::Rest => return Ok(None),
        Next::Drive => {}
    }
    if let Standing::Held(until) = held::before_a_push(services, run.id())? {
        return Ok(until);
    }
    if let Standing::Held(until) = held::review(services, run)? {
        return Ok(until);
    }
    let (repository, dir) = (&services.repository(run.vigne())?, services.run_dir(run));
    if !dir.exists() && has_begun(services, run)? {
        // A new journal would repeat its tasks, and take its writes to the forge for done.
        return Err(Error::Setup(format!(
            "its journal in {} is missing; put it back, or stop the run",
            dir.path().display()
        )));
    }
    let (refused, given_up) = Default::default();
    let host = Arc::new(RunHost {
        services: services.clone(),
        run: run.id().clone(),
        span: tracing::Span::current(),
        refused,
        given_up,
    });
    let cancel = services.stopping.child_token();
    let work = async {
        let make_ready = async {
            if dir.exists() {
                repository.fetch_if_restored(run).await
            } else {
                prepare::prepare(services, repository, run).await
            }
        };
        if cancel.run_until_cancelled(Box::pin(make_ready)).await.transpose()?.is_none() {
            return Ok(None);
        }
        Ok::<_, Error>(Some(services.engine.drive(&dir, host.clone(), cancel.clone()).await?))
    };
    let driven = tokio::select! {
        driven = work => driven?,
        never = attend(services, run, news, &cancel) => match never {},
    };
    let Some(Driven { summary, blocked }) = driven.filter(|_| !cancel.is_cancelled()) else { return Ok(None) };
    match (blocked, &summary.ending) {
        (Some(cause), _) => match (host.given_up.get(), host.refused.get()) {
            (Some(cause), _) if !services.run(run.id())?.restarts().quotes_a_provider() => Err(Error::failed(cause)),
            (Some(cause), _) => Err(TaskError::failed(cause).into()),
            (None, Some(need)) => held::begin(services, run.id(), need.clone()).map(|()| None),
            (None, None) => Err(TaskError::failed(cause).into()),
        },
        (None, Some(ProcessEnding::Failed(cause))) => Err(TaskError::failed(cause).into()),
        (None, Some(ending)) => conclude(services, run, &summary, ending).await.map(|()| None),
        (None, None) if services.run(run.id())?.push_gate().is_some() => Ok(Some(services.clock.now())),
        (None, None) if held::is_denied_comments(services, &summary)? => {
            held::begin(services, run.id(), Need::Comments).map(|()| None)
        }
        (None, None) => {
            services.show(run.id(), Progress::Waiting(waits(&summary)))?;
            if let Some(mr) = services.mr_of(run)? {
                services.mark_due(run.vigne(), ItemRef::Mr(mr.iid));
            }
            Ok(summary.wake_at)
        }
    }
}

/// Whether any step has left a trace outside the journal.
fn has_begun(services: &Services, run: &Run) -> Result<bool> {
    let entries = services.store.read(|state| state.entries_under(&format!("{}/step/", run.id())))?;
    Ok(run.snapshot().is_some() || run.published() != run.continued_from() || !entries.is_empty())
}

/// Passes news on to a run that is at work.
async fn attend(services: &Services, run: &Run, news: &Notify, cancel: &CancellationToken) -> Infallible {
    loop {
        while tokio::time::timeout(DISK_CHECK, news.notified()).await.is_err() {
            services.disk.has_room(services).await;
        }
        // What cannot be done here is done by the round that follows.
        let Ok(run) = services.run(run.id()) else { continue };
        if !run.is_live() {
            cancel.cancel();
        } else if run.answer().is_some_and(|answer| answer.step.is_some()) {
            _ = take_answer(services, run.clone()).await;
        }
        services.engine.nudge(&services.run_dir(&run));
    }
}

/// Acts on the answer that waits in the run's record, and gives the record as it then is.
async fn take_answer(services: &Services, run: Run) -> Result<Run> {
    let Some((GivenAnswer { verdict, .. }, meaning)) = run.waiting_answer() else { return Ok(run) };
    let (id, dir, mut topped_up, mut effect) = (run.id(), services.run_dir(&run), None, None);
    match meaning {
        Meaning::Stale => tracing::warn!("{id}: the gate that {} answered has closed meanwhile", verdict.responded_by),
        Meaning::ForProcess(step) => match services
            .engine
            .answer(&dir, Some(step), &verdict.option, &verdict.response, &verdict.responded_by)
            .await
        {
            // It has been answered: by us just before a crash, or by `aoc answer` while no daemon ran.
            Ok(_) | Err(EngineError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        },
        Meaning::Abort(ending) => effect = Some(Effect::Reap { run: id.clone(), ending }),
        Meaning::GoOn { tops_up, response } => {
            // The failure may have been that of the repository's own `setup`, which has been fixed since.
            if run.has_failed() && run.repository_setup().is_some() {
                let repository = services.repository(run.vigne())?;
                repository.fetch().await?;
                services.report(&format!("run {id}"), prepare::adopt_settings(services, &repository, &run).await);
            }
            topped_up = tops_up.then(|| services.budgets.ledger(id)).transpose()?.map(|ledger| ledger.topped_up());
            effect =
                response.map(|it| messages::message_for(services, &run, it.by.clone(), it.to_string())).transpose()?;
            if dir.exists() && matches!(dir.summary().map(|it| it.ending), Ok(Some(ProcessEnding::Failed(_)))) {
                services.engine.retry(&dir).await?;
                repair::reconcile(services, run.clone()).await?;
            }
        }
    }
    let taken = Input::AnswerTaken { now: services.clock.now(), topped_up };
    services
        .change(|state| state.apply(effect).and_then(|()| state.transition(id, taken)))?
        .ok_or_else(|| no_such_run(id))
}

/// All that a process which has stopped waits for.
fn waits(summary: &Summary) -> Waits {
    let step = summary.steps.iter().find(|step| step.is_pending()).and_then(|step| step.title.clone());
    Waits { step, gates: summary.gates.clone(), events: summary.awaited.clone(), until: summary.wake_at }
}

/// The run's inputs, with the test command that its process has found if they have none.
fn inputs_for_tend(summary: &Summary) -> Value {
    let mut inputs = summary.inputs.clone();
    if let (Some(ProcessEnding::Completed(result)), Some("")) = (&summary.ending, inputs["testCommand"].as_str()) {
        inputs["testCommand"] = result["testCommand"].as_str().unwrap_or_default().into();
    }
    inputs
}

/// After a process has ended: `tend` takes over a merge request that is still tracked, and else the run is reaped.
async fn conclude(services: &Services, run: &Run, summary: &Summary, ending: &ProcessEnding) -> Result<()> {
    let (repository, mr) = (&services.repository(run.vigne())?, services.mr_of(run)?);
    let message = match ending {
        ProcessEnding::Halted { reason, .. } => format!("The process {} halted: {reason}", summary.process),
        _ => format!("The process {} completed", summary.process),
    };
    let completed = Effect::Log(services.origin(run)?.event(&summary.process, EventKind::ProcessCompleted, message));
    let can_hand_over =
        matches!(ending, ProcessEnding::Completed(_)) && !summary.handed_over && summary.process != TEND;
    if can_hand_over && mr.as_ref().is_some_and(MrWatch::is_tracked) {
        let search = services.stopping.run_until_cancelled(services.processes.find(repository, TEND));
        let Some(source) = search.await.transpose()? else { return Ok(()) };
        services.commit([completed])?;
        services.engine.hand_over(&services.run_dir(run), TEND, source, inputs_for_tend(summary)).await?;
        services.publish(Notice::Woken(run.id().clone()));
        return Ok(());
    }
    let ending = mr.as_ref().map_or(Ending::Finished, MrWatch::ending);
    services.commit([completed, Effect::Reap { run: run.id().clone(), ending }])
}
