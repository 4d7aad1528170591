//! Capsules: the owner's actions on them, funders' pledges, and the way of a funded request.

use std::sync::Arc;

use pinard_policy::{
    Noteable, Run, Write,
    capsule::{Capsule, Stage},
};
use pinard_store::{Caller, Transaction};
use pinard_types::{
    Attempt, Funded, ModelCall,
    action::{
        AcceptFunder, CancelCapsule, CapsuleId, CapsuleStatus, Capsules, OfferCapsule, Pledge, PledgeStanding,
        PledgeState, funder_name,
    },
    model::{ModelError, Reply, Request},
};

use crate::{
    bindings,
    cuvees::site,
    error::{Error, Result},
    estate::Estate,
    operating, usage,
};

/// The capsule is on record before the bot is assigned, so that no run can start on the owner's key in between.
pub(crate) async fn offer(
    estate: &Arc<Estate>,
    OfferCapsule { project, issue: iid }: OfferCapsule,
) -> Result<CapsuleStatus> {
    if estate.fleet.is_none() {
        return Err(Error::invalid(
            "funders reach the daemon over NATS; set nats.url in credentials.yaml, and restart",
        ));
    }
    let site = site(estate, project.as_deref())?;
    let issue = operating::find_issue(&site, Some(iid)).await?;
    if issue.state != "opened" {
        return Err(Error::refused(format!("{}#{iid} is closed; reopen it first", site.vigne.repo)));
    }
    bindings::bind(estate, &site).await?;
    let id = CapsuleId { vignoble: estate.vignoble.name(), vigne: site.vigne.name.clone(), issue: iid };
    let status = estate.change(|state| {
        let mut capsule = state.capsule(&id.vigne, iid)?.unwrap_or(Capsule::new(id.clone(), issue.web_url.clone()));
        (capsule.vignoble, capsule.stage) = (id.vignoble, Stage::Offered);
        let status = capsule.status();
        state.put_capsule(capsule).map(|()| status)
    })?;
    if !issue.assignees.iter().any(|user| user.id == estate.bot.id) {
        // In the bot's own name, which approves nothing.
        operating::write(estate, &site, Write::Assign { iid, text: Write::text_of(&issue), as_owner: false }).await?;
        estate.paces.hasten(&site.vigne.name, Noteable::Issue(iid));
    }
    Ok(status)
}

pub(crate) fn accept(estate: &Arc<Estate>, AcceptFunder { capsule, funder }: AcceptFunder) -> Result<CapsuleStatus> {
    let name = funder_name(&funder);
    change(estate, &capsule, |capsule| {
        let id = capsule.id();
        if !capsule.is_in_force() {
            return Err(Error::refused(format!("{id} is cancelled; offer it again first")));
        }
        // A name that nobody has yet could be taken by anybody.
        if !capsule.pledges.iter().any(|pledge| pledge.funder == name) {
            return Err(Error::invalid(format!(
                "{name} has pledged nothing to {id}; they first run `aoc capsule fund {id} --tokens N`, and `aoc \
                 capsule list` then shows their name"
            )));
        }
        capsule.accepted.insert(name);
        Ok(capsule.status())
    })
}

pub(crate) fn cancel(estate: &Arc<Estate>, CancelCapsule { capsule }: CancelCapsule) -> Result<CapsuleStatus> {
    change(estate, &capsule, |capsule| {
        capsule.close(Stage::Cancelled);
        Ok(capsule.status())
    })
}

pub(crate) fn list(estate: &Estate) -> Result<Capsules> {
    Ok(Capsules { capsules: estate.store.read(|state| state.capsules())?.iter().map(Capsule::status).collect() })
}

/// Takes note of a funder's report, if it has one, and says how things stand for them.
pub(crate) fn hear(estate: &Arc<Estate>, capsule: &str, pledge: Option<Pledge>) -> Result<PledgeStanding> {
    change(estate, capsule, |capsule| {
        let accepted = pledge.as_ref().is_some_and(|pledge| capsule.accepted.contains(&pledge.funder));
        let misses = pledge.as_ref().map_or(0, |pledge| capsule.misses(pledge));
        let state = match pledge {
            Some(pledge) => capsule.hear(pledge),
            None if capsule.stage == Stage::Offered => PledgeState::Open,
            None => PledgeState::Released,
        };
        let (url, model) = (capsule.url.clone(), estate.site(&capsule.vigne)?.vigne.model.clone());
        Ok(PledgeStanding { url, model, accepted, state, misses, spent_by_all: capsule.spent() })
    })
}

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
    estate: &Arc<Estate>,
    at: &Attempt,
    request: &Request,
) -> Result<Option<std::result::Result<Reply, ModelError>>> {
    let run = &estate.run(&at.run)?;
    while let Some(capsule) = estate.store.read(|state| state.capsule_of(run))?
        && let Some(pledge) = capsule.paying()
    {
        let answer = match &estate.fleet {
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
        estate.change(|store| {
            if let Some(call) = &call {
                store.record_call(Caller::FundedTask { at, funder: &pledge.funder }, call, estate.clock.now())?;
            }
            let Some(mut capsule) = store.capsule(&capsule.vigne, capsule.iid)? else { return Ok(()) };
            capsule.hear_answer(Pledge { spent, state, ..pledge.clone() });
            store.put_capsule(capsule)
        })?;
        if let Some(call) = call {
            usage::transcribe(estate, at, call);
        }
        if reply.is_some() {
            return Ok(reply);
        }
    }
    Ok(None)
}

/// Nothing is kept if `edit` fails.
fn change<T>(estate: &Arc<Estate>, id: &str, edit: impl FnOnce(&mut Capsule) -> Result<T>) -> Result<T> {
    let CapsuleId { vigne, issue, .. } = id.parse().map_err(Error::invalid)?;
    estate.change(|state| {
        let Some(mut capsule) = state.capsule(&vigne, issue)? else {
            return Ok(Err(Error::invalid(format!(
                "there is no capsule {id}; the owner's `aoc capsule list` shows them"
            ))));
        };
        let edited = edit(&mut capsule);
        if edited.is_ok() {
            state.put_capsule(capsule)?;
        }
        Ok(edited)
    })?
}
