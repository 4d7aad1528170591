//! The way of a request that a capsule pays for.

use pinard_policy::{Run, capsule::Stage};
use pinard_store::{Caller, Transaction};
use pinard_types::{
    Attempt, Funded, ModelCall,
    action::{Pledge, PledgeState},
    model::{ModelError, Reply, Request},
};

use crate::{Result, Services, usage};

/// Moves the capsule that pays for a run, if there is one, on to `stage`.
pub(crate) fn follow(state: &mut Transaction, run: &Run, stage: Stage) -> pinard_store::Result<()> {
    let Some(mut capsule) = state.capsule_of(run)?.filter(|capsule| capsule.stage != stage) else { return Ok(()) };
    match stage {
        Stage::Offered => capsule.stage = stage,
        _ => capsule.close(stage),
    }
    state.put_capsule(capsule)
}

/// Has the run's funders answer a request, the oldest pledge first. None if none of them will.
pub(crate) async fn ask(
    services: &Services,
    at: &Attempt,
    request: &Request,
) -> Result<Option<std::result::Result<Reply, ModelError>>> {
    let run = &services.run(&at.run)?;
    while let Some(capsule) = services.store.read(|state| state.capsule_of(run))?
        && let Some(pledge) = capsule.paying()
    {
        let answer = match &services.fleet {
            Some(fleet) => fleet.ask_funder(pledge, request).await,
            None => None,
        };
        // A funder speaks for its own pledge only, and one that gives no reply is not asked again at once.
        let (reply, spent, state) = match answer {
            Some(Funded { reply, pledge: said }) if reply.is_some() || said.state.is_final() => {
                (reply, said.spent, said.state)
            }
            _ => (None, pledge.spent, PledgeState::Silent),
        };
        let call = reply.iter().flatten().next().map(|reply| ModelCall {
            estimated: reply.is_estimated,
            ..ModelCall::reported(reply.model.as_deref(), reply.usage)
        });
        services.change(|store| {
            if let Some(call) = &call {
                store.record_call(
                    Caller::FundedTask { at, funder: &pledge.funder },
                    call,
                    &services.settings().config.models.prices,
                    services.clock.now(),
                )?;
            }
            let Some(mut capsule) = store.capsule(&capsule.vigne, capsule.iid)? else { return Ok(()) };
            capsule.hear_answer(Pledge { spent, state, ..pledge.clone() });
            store.put_capsule(capsule)
        })?;
        if let Some(call) = call {
            usage::transcribe(services, at, call);
        }
        if reply.is_some() {
            return Ok(reply);
        }
    }
    Ok(None)
}
