//! A run that a budget, a pause, a provider or a doubtful push holds up. It is not driven, so it has no runtime and no worker.

use jiff::Timestamp;
use pinard_engine::Summary;
use pinard_policy::{
    Effect, Need, Run, budget,
    run::{BranchChange, Input, Progress},
};
use pinard_types::RunId;

use crate::{Notice, Result, Services, funding};

/// Whether a run may be driven.
pub(super) enum Standing {
    Free,
    /// With the time at which to look again, unless it will be woken.
    Held(Option<Timestamp>),
}

/// Records what the run was refused. Its next round finds out why, or that the reason has passed meanwhile.
pub(super) fn begin(services: &Services, id: &RunId, need: Need) -> Result<()> {
    services.transition(id, Input::Refused(need))?;
    services.publish(Notice::Woken(id.clone()));
    Ok(())
}

/// Shows why the run is still held, or ends it, or lets it go.
pub(super) fn review(services: &Services, run: &Run) -> Result<Standing> {
    let (id, Some(need)) = (run.id(), run.held_for()) else { return Ok(Standing::Free) };
    let (mr, inbox) = services.store.read(|state| Ok((state.mr_of(id)?, state.inbox(id)?)))?;
    let Some(hold) = services.budgets.hold(id, need)? else {
        services.transition(id, Input::Released)?;
        return Ok(Standing::Free);
    };
    if let Some(ending) = mr.as_ref().and_then(|mr| budget::overtaken(need, mr, &inbox)) {
        return services.commit([Effect::Reap { run: id.clone(), ending }]).map(|()| Standing::Held(None));
    }
    let until = hold.until();
    services.change(|state| {
        funding::follow(state, run, pinard_policy::capsule::Stage::Offered)?;
        services.show_within(state, id, Progress::Held(hold))
    })?;
    Ok(Standing::Held(until))
}

/// Shows the question that a push waits for, or withdraws it if people have meanwhile done what changes the answer.
pub(super) fn before_a_push(services: &Services, id: &RunId) -> Result<Standing> {
    let run = services.run(id)?;
    let Some(open) = run.push_gate() else { return Ok(Standing::Free) };
    let mr = services.mr_of(&run)?.filter(|mr| mr.branch == *run.branch());
    if mr.as_ref().is_some_and(|mr| run.objections().are_overtaken(mr)) {
        services.transition(id, BranchChange::ObjectionsOvertaken)?;
        return before_a_push(services, id);
    }
    if run.activity().gate.as_ref() != Some(&open) {
        services.show(id, Progress::AskingAboutPush)?;
    }
    // A push to the merge request is no event, so nothing would wake the run for it.
    Ok(Standing::Held(mr.map(|_| services.clock.after(services.settings().config.poll_interval))))
}

/// Whether the process waits for comments that have come, and that the limit on review rounds keeps from it.
pub(super) fn is_denied_comments(services: &Services, summary: &Summary) -> Result<bool> {
    let is_awaited = |name: String| summary.awaited.iter().any(|types| types.is_empty() || types.contains(&name));
    let inbox = services.store.read(|state| state.inbox(&summary.id))?;
    Ok(inbox.iter().any(|event| budget::is_a_round(event) && is_awaited(event.kind.name()))
        && services.budgets.hold(&summary.id, &Need::Comments)?.is_some())
}
