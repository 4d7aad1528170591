//! A run that a budget, a pause, a provider or a doubtful push holds up. It is not driven, so it has no runtime and no worker.

use std::sync::Arc;

use jiff::Timestamp;
use pinard_engine::Summary;
use pinard_policy::{
    Activity, Effect, Run,
    budget::{self, Need},
    capsule::Stage,
};
use pinard_types::RunId;

use crate::{budgets, capsules, error::Result, estate::Estate};

/// Whether a run may be driven.
pub(super) enum Standing {
    Free,
    /// With the time at which to look again, unless it will be woken.
    Held(Option<Timestamp>),
}

/// Records what the run was refused. Its next round finds out why, or that the reason has passed meanwhile.
pub(super) fn begin(estate: &Arc<Estate>, id: &RunId, need: Need) -> Result<()> {
    estate.update_run(id, |run| (run.account.held, run.activity.idle) = (Some(need), false))?;
    super::wake(estate, id);
    Ok(())
}

/// Shows why the run is still held, or ends it, or lets it go.
pub(super) fn review(estate: &Arc<Estate>, run: &Run) -> Result<Standing> {
    let (id, Some(need)) = (&run.id, &run.account.held) else { return Ok(Standing::Free) };
    let (mr, inbox) = estate.store.read(|state| Ok((state.mr_of(id)?, state.inbox(id)?)))?;
    let Some(hold) = budgets::hold(estate, id, need)? else {
        estate.update_run(id, |run| {
            let Activity { step, gate, .. } = std::mem::take(&mut run.activity);
            run.activity = Activity { step, gate: gate.filter(|open| open.step.is_some()), ..Activity::default() };
            run.account.held = None;
        })?;
        return Ok(Standing::Free);
    };
    if let Some(ending) = mr.as_ref().and_then(|mr| budget::overtaken(need, mr, &inbox)) {
        return estate.commit([Effect::Reap { run: id.clone(), ending }]).map(|()| Standing::Held(None));
    }
    let (origin, people) = (run.origin(mr.as_ref(), estate.clock.now()), &estate.site(&run.vigne)?.people);
    estate.change(|state| {
        state.update_run(id, |run| run.activity = hold.activity(std::mem::take(&mut run.activity), &run.account))?;
        capsules::follow(state, run, Stage::Offered)?;
        state.apply(hold.announce(run, &origin, people))
    })?;
    Ok(Standing::Held(hold.until()))
}

/// Shows the question that a push waits for, or withdraws it if people have meanwhile done what changes the answer.
pub(super) fn before_a_push(estate: &Arc<Estate>, id: &RunId) -> Result<Standing> {
    let run = estate.run(id)?;
    let Some(open) = run.push_gate() else { return Ok(Standing::Free) };
    let mr = estate.mr_of(&run)?.filter(|mr| mr.branch == run.branch);
    if mr.as_ref().is_some_and(|mr| run.objections.are_overtaken(mr)) {
        estate.update_run(id, |run| (run.objections.open, run.activity) = Default::default())?;
        return before_a_push(estate, id);
    }
    if run.activity.gate.as_ref() != Some(&open) {
        super::activity::ask_about_a_push(estate, id, open)?;
    }
    // A push to the merge request is no event, so nothing would wake the run for it.
    Ok(Standing::Held(mr.map(|_| estate.clock.after(estate.current().config.poll_interval))))
}

/// Whether the process waits for comments that have come, and that the limit on review rounds keeps from it.
pub(super) fn is_denied_comments(estate: &Estate, summary: &Summary) -> Result<bool> {
    let is_awaited = |name: String| summary.awaited.iter().any(|types| types.is_empty() || types.contains(&name));
    let inbox = estate.store.read(|state| state.inbox(&summary.id))?;
    Ok(inbox.iter().any(|event| budget::is_a_round(event) && is_awaited(event.kind.name()))
        && budgets::hold(estate, &summary.id, &Need::Comments)?.is_some())
}
