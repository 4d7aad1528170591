//! Recording what a run is doing, and telling people when it needs them.

use std::sync::Arc;

use pinard_engine::Summary;
use pinard_policy::{Activity, OpenGate, Run, failure_gate, texts};
use pinard_types::{Gate, RunId, RunState};

use crate::{
    error::{Error, Result},
    estate::Estate,
};

/// The issue is told only this much of such a wait, since git's error may name a proxy or a key's path.
pub(crate) const OUTAGE: &str = "GitLab to work again";

/// A step has begun, or waits for `waiting_for` before it can.
pub(super) fn work(estate: &Arc<Estate>, id: &RunId, step: &str, waiting_for: Option<String>) -> Result<()> {
    // A parallel branch may be at a gate all the while, but one that has lost a race is gone.
    let run = estate.run(id)?;
    let was_asking = run.activity.gate.as_ref().and_then(|open| open.step);
    let withdrawn = was_asking.filter(|step| {
        estate.run_dir(&run).summary().is_ok_and(|it| it.steps.iter().any(|it| it.number == *step && it.cancelled))
    });
    record(estate, id, &[], |run| {
        let state = if waiting_for.is_some() { RunState::Waiting } else { RunState::Running };
        let gate = run.activity.gate.take().filter(|open| open.step.is_some() && open.step != withdrawn);
        let in_public = waiting_for.as_deref().and_then(|what| what.strip_prefix(OUTAGE)).map(|_| OUTAGE.into());
        run.activity = Activity { state, step: Some(step.to_owned()), waiting_for, in_public, gate, idle: false };
    })
}

/// A gate has opened, perhaps while other steps go on.
pub(super) fn ask(estate: &Arc<Estate>, id: &RunId, step: u64, gate: Gate) -> Result<()> {
    let open = OpenGate::new(Some(step), gate);
    record(estate, id, std::slice::from_ref(&open), |run| {
        run.activity.idle = false;
        run.activity.gate.get_or_insert_with(|| open.clone());
    })
}

/// The process has nothing left but to wait.
pub(super) fn wait(estate: &Arc<Estate>, id: &RunId, summary: &Summary) -> Result<()> {
    let gates: Vec<_> = summary.gates.iter().map(|(step, gate)| OpenGate::new(Some(*step), gate.clone())).collect();
    let mut pending = summary.steps.iter().filter(|step| step.is_pending());
    let waiting_for = match (gates.first(), summary.awaited.first(), summary.wake_at) {
        (Some(open), ..) => format!("an answer to: {}", open.gate.question),
        (None, Some(types), _) if *types == ["issues_comment"] => "a trusted person's comment on the issue".into(),
        (None, Some(types), _) if (1..4).contains(&types.len()) => format!("the event {}", types.join(" or ")),
        (None, None, Some(time)) => format!("the time {time:.0}"),
        _ => "news from GitLab".into(),
    };
    let activity = Activity {
        state: RunState::Waiting,
        step: pending.next().and_then(|step| step.title.clone()),
        waiting_for: Some(waiting_for),
        in_public: None,
        gate: gates.first().map(|open| OpenGate { awaited: summary.awaited.concat(), ..open.clone() }),
        idle: gates.is_empty() && !summary.awaited.is_empty(),
    };
    record(estate, id, &gates, |run| run.activity = activity)
}

/// The run keeps its worktree and inbox, and asks whether to try again.
///
/// The issue hears only of what Pinard itself has found wrong with the work. Any other cause can quote a command, a
/// provider or a path of this machine.
pub(super) fn fail(estate: &Arc<Estate>, id: &RunId, cause: &Error) -> Result<()> {
    let is_private = !matches!(cause, Error::Action(_));
    let in_public = is_private.then(|| format!("The run failed. {}", texts::DETAILS));
    let open = OpenGate { in_public, ..failure_gate(&cause.to_string()) };
    record(estate, id, std::slice::from_ref(&open), |run| {
        run.failures += u32::from(run.activity.gate.as_ref().map(|before| &before.gate) != Some(&open.gate));
        run.answer = None;
        run.activity = Activity {
            state: RunState::Failed,
            step: run.activity.step.take(),
            waiting_for: Some(format!("Retry or Abort, after this failure: {cause}")),
            in_public: is_private.then(|| "Retry or Abort, after a failure".into()),
            gate: Some(open.clone()),
            idle: false,
        };
    })
}

/// The run waits for a person to agree to a push.
pub(super) fn ask_about_a_push(estate: &Arc<Estate>, id: &RunId, open: OpenGate) -> Result<()> {
    record(estate, id, std::slice::from_ref(&open), |run| {
        let (step, waiting_for) = (run.activity.step.take(), Some(format!("an answer to: {}", open.gate.question)));
        run.activity =
            Activity { state: RunState::Waiting, step, waiting_for, gate: Some(open.clone()), ..Activity::default() };
    })
}

/// Changes the run and announces its gates, in one commit.
fn record(estate: &Arc<Estate>, id: &RunId, gates: &[OpenGate], change: impl FnOnce(&mut Run)) -> Result<()> {
    let change = |run: &mut Run| {
        let before = run.activity.gate.clone();
        change(run);
        run.notice_withdrawal(before.as_ref(), estate.clock.now());
    };
    estate.change(|state| {
        let Some(run) = state.update_run(id, change)?.filter(Run::is_live) else { return Ok(()) };
        let Ok(site) = estate.site(&run.vigne) else { return Ok(()) };
        let origin = run.origin(state.mr_of(id)?.as_ref(), estate.clock.now());
        state.apply(gates.iter().flat_map(|open| run.announce(open, &origin, &site.people)))
    })
}
