//! One round of a run: take it as far as it can go, and record where it stands.

use std::{convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use pinard_engine::{Driven, Ending as ProcessEnding, EngineError, Summary};
use pinard_git::{LEAST_ROOM, free_bytes};
use pinard_policy::{
    Clearance, Effect, Ending, GivenAnswer, Noteable, Phase, Run,
    budget::{Choice, Need, Restarts},
    clearance_gate,
    mr::MrWatch,
};
use pinard_types::{EventKind, GateResponse, RunId, RunState, TaskError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    activity,
    held::{self, Standing},
    host::RunHost,
    prepare, reap, repair,
};
use crate::{
    budgets,
    error::{Error, Result},
    estate::Estate,
    operating,
};

/// The process that takes over a merge request.
const TEND: &str = "tend";
/// How often the disk is looked at while a run is at work.
const DISK_CHECK: Duration = Duration::from_secs(1);

/// Gives the time at which the run needs another round, if it does.
///
/// After a restart a failed run is tried once more, since its cause may have been in the daemon's settings.
pub(super) async fn round(
    estate: &Arc<Estate>,
    id: &RunId,
    news: &Notify,
    restarted: bool,
) -> Result<Option<Timestamp>> {
    let run = estate.run(id)?;
    if matches!(run.phase, Phase::Reaped(_)) {
        return Ok(None);
    }
    // Only the version that wrote the journal can tell what the run needs, or what its end would lose.
    estate.run_dir(&run).check_format()?;
    let later = || Ok(Some(estate.clock.after(estate.current().config.poll_interval)));
    let repairs = estate.site(&run.vigne).map(|site| site.repairs()).unwrap_or_default();
    let result = match &run.phase {
        Phase::Reaping(ending) => reap::reap_worker(estate, &run, ending).await.map(|()| None),
        _ if !has_room(estate, &run) => return later(),
        _ => Box::pin(advance(estate, run.clone(), news, restarted)).await,
    };
    match result {
        _ if !has_room(estate, &run) => later(),
        Err(error) if error.is_transient() => Err(error),
        Err(_) if was_the_mirror(estate, &run, repairs).await? => Ok(Some(estate.clock.now())),
        Err(error) if run.is_live() => activity::fail(estate, id, &error).map(|()| None),
        result => result,
    }
}

/// A full disk is no run's failure. It is shown as a problem, and the runs wait.
fn has_room(estate: &Estate, run: &Run) -> bool {
    let folders = [estate.vignoble.state(""), estate.run_dir(run).path().to_owned()];
    let full = folders.iter().any(|folder| free_bytes(folder) < LEAST_ROOM).then(|| {
        let root = estate.vignoble.root.display();
        Error::Setup(format!("{root} has no room left; free some, as with `aoc gc`, and the runs go on by themselves"))
    });
    estate.report("the disk", full.map_or(Ok(()), Err)).is_some()
}

/// Fixes the mirror if need be, and says whether it has had more repairs than those that a failed round began with.
async fn was_the_mirror(estate: &Estate, run: &Run, repairs: u64) -> Result<bool> {
    let Ok(site) = estate.site(&run.vigne) else { return Ok(false) };
    // The round may have found the run's base.
    let run = estate.run(&run.id)?;
    if run.base.is_none() && site.repairs() == repairs {
        return Ok(false);
    }
    match estate.supervisors.stopping.run_until_cancelled(site.repair_for(&run)).await {
        Some(Err(error)) if error.is_transient() => Err(error),
        Some(_) => Ok(site.repairs() != repairs),
        None => Ok(true),
    }
}

async fn advance(estate: &Arc<Estate>, run: Run, news: &Notify, restarted: bool) -> Result<Option<Timestamp>> {
    let run = repair::reconcile(estate, run).await?;
    let run = &take_answer(estate, run).await?;
    if restarted {
        repair::adopt_process_file(estate, run).await;
    }
    // No answer to its failure could change anything now.
    let ended = estate.mr_of(run)?.filter(|mr| !mr.is_tracked() && run.activity.state == RunState::Failed);
    if let Some(ending @ (Ending::Merged | Ending::MrClosed)) = ended.map(|mr| mr.ending()) {
        return estate.commit([Effect::Reap { run: run.id.clone(), ending }]).map(|()| None);
    }
    if !run.is_live() || (run.activity.state == RunState::Failed && !restarted) {
        return Ok(None);
    }
    if let Standing::Held(until) = held::before_a_push(estate, &run.id)? {
        return Ok(until);
    }
    if let Standing::Held(until) = held::review(estate, run)? {
        return Ok(until);
    }
    let (site, dir) = (&estate.site(&run.vigne)?, estate.run_dir(run));
    if !dir.exists() && has_begun(estate, run)? {
        // A new journal would repeat its tasks, and take its writes to GitLab for done.
        return Err(Error::Setup(format!(
            "its journal in {} is missing; put it back, or stop the run",
            dir.path().display()
        )));
    }
    let (refused, given_up) = Default::default();
    let host = Arc::new(RunHost { estate: estate.clone(), run: run.id.clone(), refused, given_up });
    let cancel = estate.supervisors.stopping.child_token();
    let work = async {
        if !dir.exists() && cancel.run_until_cancelled(prepare::prepare(estate, site, run)).await.transpose()?.is_none()
        {
            return Ok(None);
        }
        Ok::<_, Error>(Some(estate.engine.drive(&dir, host.clone(), cancel.clone()).await?))
    };
    let driven = tokio::select! {
        driven = work => driven?,
        never = attend(estate, run, news, &cancel) => match never {},
    };
    let Some(Driven { summary, blocked }) = driven.filter(|_| !cancel.is_cancelled()) else { return Ok(None) };
    match (blocked, &summary.ending) {
        (Some(cause), _) => match (host.given_up.get(), host.refused.get()) {
            (Some(cause), _) if !estate.run(&run.id)?.account.restarts.quotes_a_provider() => Err(Error::failed(cause)),
            (Some(cause), _) => Err(TaskError::failed(cause).into()),
            (None, Some(need)) => held::begin(estate, &run.id, need.clone()).map(|()| None),
            (None, None) => Err(TaskError::failed(cause).into()),
        },
        (None, Some(ProcessEnding::Failed(cause))) => Err(TaskError::failed(cause).into()),
        (None, Some(ending)) => conclude(estate, run, &summary, ending).await.map(|()| None),
        (None, None) if estate.run(&run.id)?.push_gate().is_some() => Ok(Some(estate.clock.now())),
        (None, None) if held::is_denied_comments(estate, &summary)? => {
            held::begin(estate, &run.id, Need::Comments).map(|()| None)
        }
        (None, None) => {
            activity::wait(estate, &run.id, &summary)?;
            if let Some(mr) = estate.mr_of(run)? {
                estate.paces.hasten(&run.vigne, Noteable::Mr(mr.iid));
            }
            Ok(summary.wake_at)
        }
    }
}

/// Whether any step has left a trace outside the journal.
fn has_begun(estate: &Estate, run: &Run) -> Result<bool> {
    let letters = estate.store.read(|state| state.letters_under(&format!("{}/step/", run.id)))?;
    Ok(run.snapshot.is_some() || run.published.is_some() || !letters.is_empty())
}

/// Passes news on to a run that is at work.
async fn attend(estate: &Arc<Estate>, run: &Run, news: &Notify, cancel: &CancellationToken) -> Infallible {
    loop {
        while tokio::time::timeout(DISK_CHECK, news.notified()).await.is_err() {
            has_room(estate, run);
        }
        // What cannot be done here is done by the round that follows.
        let Ok(run) = estate.run(&run.id) else { continue };
        if !run.is_live() {
            cancel.cancel();
        } else if run.answer.as_ref().is_some_and(|answer| answer.step.is_some()) {
            _ = take_answer(estate, run.clone()).await;
        }
        estate.engine.nudge(&estate.run_dir(&run));
    }
}

/// Acts on the answer that waits in the run's record, and gives the record as it then is.
async fn take_answer(estate: &Arc<Estate>, run: Run) -> Result<Run> {
    let Some(answer @ GivenAnswer { step, verdict, .. }) = &run.answer else { return Ok(run) };
    if run.has_gone_past(answer) {
        tracing::warn!("{}: the gate that {} answered has closed meanwhile", run.id, verdict.responded_by);
        return estate.update_run(&run.id, |run| run.answer = None);
    }
    let (dir, choice) = (estate.run_dir(&run), Choice::of(answer));
    let topped_up =
        if choice == Some(Choice::More) { Some(budgets::ledger(estate, &run.id)?.topped_up()) } else { None };
    if step.is_some() {
        match estate.engine.answer(&dir, *step, &verdict.option, &verdict.response, &verdict.responded_by).await {
            // It has been answered: by us just before a crash, or by `aoc answer` while no daemon ran.
            Ok(_) | Err(EngineError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        }
    } else if !verdict.approved || choice == Some(Choice::Stop) {
        let ending = Ending::Stopped { by: verdict.responded_by.clone() };
        estate.commit([Effect::Reap { run: run.id.clone(), ending }])?;
    } else if dir.exists() && matches!(dir.summary().map(|it| it.ending), Ok(Some(ProcessEnding::Failed(_)))) {
        estate.engine.retry(&dir).await?;
        repair::reconcile(estate, run.clone()).await?;
    }
    // The journal keeps what was written at a process's gate. At one of the daemon's own, it becomes a message.
    let asked =
        run.activity.gate.as_ref().filter(|_| step.is_none() && verdict.approved && choice != Some(Choice::Stop));
    let response =
        asked.and_then(|open| GateResponse::new(open.in_public.as_ref().unwrap_or(&open.gate.question), verdict));
    let message = response.map(|it| operating::message_for(estate, &run, it.by.clone(), it.to_string())).transpose()?;
    let take = |run: &mut Run| {
        run.notice_answer(estate.clock.now());
        if step.is_none() && run.activity.state == RunState::Failed {
            run.account.restarts = Restarts::default();
        }
        if let Some(account) = topped_up {
            run.account = account;
        } else if verdict.approved && step.is_none() && run.activity.gate == Some(clearance_gate()) {
            run.clearance = Clearance::Given;
        } else if verdict.approved && step.is_none() && run.activity.gate == run.objections.gate() {
            run.objections.answer(verdict, &mut run.branch_log);
        }
        if run.activity.gate.as_ref().is_some_and(|open| open.step == *step) {
            run.activity = Default::default();
        }
    };
    estate.change(|state| state.apply(message).and_then(|()| state.update_run(&run.id, take)))?;
    estate.run(&run.id)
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
async fn conclude(estate: &Arc<Estate>, run: &Run, summary: &Summary, ending: &ProcessEnding) -> Result<()> {
    let (site, mr) = (&estate.site(&run.vigne)?, estate.mr_of(run)?);
    let message = match ending {
        ProcessEnding::Halted { reason, .. } => format!("The process {} halted: {reason}", summary.process),
        _ => format!("The process {} completed", summary.process),
    };
    let completed = Effect::Log(estate.origin(run)?.event(&summary.process, EventKind::ProcessCompleted, message));
    let can_hand_over =
        matches!(ending, ProcessEnding::Completed(_)) && !summary.handed_over && summary.process != TEND;
    if can_hand_over && mr.as_ref().is_some_and(MrWatch::is_tracked) {
        let search = estate.supervisors.stopping.run_until_cancelled(prepare::find_process(estate, site, TEND));
        let Some(source) = search.await.transpose()? else { return Ok(()) };
        estate.commit([completed])?;
        estate.engine.hand_over(&estate.run_dir(run), TEND, source, inputs_for_tend(summary)).await?;
        super::wake(estate, &run.id);
        return Ok(());
    }
    let ending = mr.as_ref().map_or(Ending::Finished, MrWatch::ending);
    estate.commit([completed, Effect::Reap { run: run.id.clone(), ending }])
}
