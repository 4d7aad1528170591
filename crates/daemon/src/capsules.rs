//! Capsules: the owner's actions on them, and funders' pledges.

use pinard_policy::{
    Write,
    capsule::{Capsule, Stage},
};
use pinard_runner::{Error, Result, Runner, bind};
use pinard_types::{
    ItemRef,
    action::{
        AcceptFunder, CancelCapsule, CapsuleId, CapsuleStatus, Capsules, OfferCapsule, Pledge, PledgeStanding,
        PledgeState, funder_name,
    },
};

use crate::operating;

/// The capsule is on record before the bot is assigned, so that no run can start on the owner's key in between.
pub(crate) async fn offer(
    runner: &Runner,
    OfferCapsule { project, issue: iid }: OfferCapsule,
) -> Result<CapsuleStatus> {
    if runner.fleet.is_none() {
        return Err(Error::invalid(
            "funders reach the daemon over NATS; set nats.url in credentials.yaml, and restart",
        ));
    }
    let repository = runner.repository_or_only(project.as_deref())?;
    let issue = operating::find_issue(&repository, Some(iid)).await?;
    if !issue.is_open {
        return Err(Error::refused(format!("{}#{iid} is closed; reopen it first", repository.vigne.repo)));
    }
    bind(runner, &repository).await?;
    let id = CapsuleId { vignoble: runner.vignoble.name(), vigne: repository.vigne.name.to_string(), issue: iid };
    let status = runner.change(|state| {
        let mut capsule = state.capsule(&id.vigne, iid)?.unwrap_or(Capsule::new(id.clone(), issue.web_url.clone()));
        (capsule.vignoble, capsule.stage) = (id.vignoble, Stage::Offered);
        let status = capsule.status();
        state.put_capsule(capsule).map(|()| status)
    })?;
    if !issue.assignees.iter().any(|user| user.id == repository.session.bot.id) {
        // In the bot's own name, which approves nothing.
        operating::write(runner, &repository, Write::Assign { iid, text: Write::text_of(&issue), as_owner: false })
            .await?;
        runner.mark_due(&repository.vigne.name, ItemRef::Issue(iid));
    }
    Ok(status)
}

pub(crate) fn accept(runner: &Runner, AcceptFunder { capsule, funder }: AcceptFunder) -> Result<CapsuleStatus> {
    let name = funder_name(&funder);
    change(runner, &capsule, |capsule| {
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

pub(crate) fn cancel(runner: &Runner, CancelCapsule { capsule }: CancelCapsule) -> Result<CapsuleStatus> {
    change(runner, &capsule, |capsule| {
        capsule.close(Stage::Cancelled);
        Ok(capsule.status())
    })
}

pub(crate) fn list(runner: &Runner) -> Result<Capsules> {
    Ok(Capsules { capsules: runner.store.read(|state| state.capsules())?.iter().map(Capsule::status).collect() })
}

/// Takes note of a funder's report, if it has one, and says how things stand for them.
pub(crate) fn hear(runner: &Runner, capsule: &str, pledge: Option<Pledge>) -> Result<PledgeStanding> {
    change(runner, capsule, |capsule| {
        let accepted = pledge.as_ref().is_some_and(|pledge| capsule.accepted.contains(&pledge.funder));
        let misses = pledge.as_ref().map_or(0, |pledge| capsule.misses(pledge));
        let state = match pledge {
            Some(pledge) => capsule.hear(pledge),
            None if capsule.stage == Stage::Offered => PledgeState::Open,
            None => PledgeState::Released,
        };
        let (url, model) = (capsule.url.clone(), runner.repository(&capsule.vigne)?.vigne.model.clone());
        Ok(PledgeStanding { url, model, accepted, state, misses, spent_by_all: capsule.spent() })
    })
}

/// Nothing is kept if `edit` fails.
fn change<T>(runner: &Runner, id: &str, edit: impl FnOnce(&mut Capsule) -> Result<T>) -> Result<T> {
    let CapsuleId { vigne, issue, .. } = id.parse().map_err(Error::invalid)?;
    runner.change(|state| {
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
