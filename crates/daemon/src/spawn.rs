//! Starting a run at an operator's word, which needs no owner gate.

use pinard_config::read_parcelles;
use pinard_policy::{Effect, Run, issue, labels, route, route::RouteRequest};
use pinard_runner::{Error, Order, Repository, Result, Runner};
use pinard_types::{
    action::{Spawn, Spawned},
    check_name,
};

use crate::poll;

/// The built-in process for a prompt: one agent task.
const PROMPT_PROCESS: &str = "prompt";

pub(crate) async fn spawn(runner: &Runner, spawn: Spawn) -> Result<Spawned> {
    let repository = &runner.repository(&spawn.project)?;
    let process = match (&spawn.process, &spawn.prompt, spawn.issue, &spawn.source) {
        (Some(process), ..) => process.clone(),
        (None, Some(_), _, None) => PROMPT_PROCESS.into(),
        (None, None, None, None) => return Err(Error::invalid("say what to do: give an issue, a prompt or a process")),
        _ => repository.vigne.process.clone(),
    };
    check_name("process name", &process).map_err(Error::invalid)?;
    let observed = match spawn.issue {
        Some(iid) => Some(startable(runner, repository, iid).await?),
        None => None,
    };
    let issue = observed.as_ref().map(|observed| &observed.observation.issue);
    let request = RouteRequest {
        parcelle: spawn.parcelle.as_deref(),
        target: spawn.target_branch.as_deref(),
        iid: spawn.issue,
        labels: issue.map_or(&[], |issue| &issue.labels),
    };
    let parcelles = read_parcelles(&runner.vignoble, &mut vec![])?;
    let route = route::route(&repository.vigne.name, request, &parcelles).map_err(Error::invalid)?;
    let mut new =
        Order { process, spawn, ..Order::new(repository, issue, route, None) }.plan(runner, repository).await?;
    // A wrong name or a syntax error is better told now than as a failed run.
    if new.source.is_none() {
        repository.fetch().await?;
        new.source = Some(runner.processes.first(repository, &new.process).await?);
    }
    let run = Run::from(new);

    let spawned = Spawned { run: run.id().clone(), branch: run.branch().to_string() };
    match &observed {
        Some(observed) => {
            let context = observed.context(runner, repository, &parcelles);
            let mut decision = issue::take_over(observed.watch.as_ref(), &observed.observation, context);
            decision.start(run, observed.run.as_ref());
            runner.commit(decision.into_effects())?;
        }
        None => runner.commit([Effect::Start(Box::new(run))])?,
    }
    Ok(spawned)
}

/// An issue that a run can start on.
pub(crate) async fn startable(runner: &Runner, repository: &Repository, iid: u64) -> Result<poll::Observed> {
    let name = format!("{}#{iid}", repository.vigne.repo);
    let issue =
        repository.api().await?.issue(iid).await?.ok_or_else(|| Error::invalid(format!("there is no issue {name}")))?;
    if !issue.is_open {
        return Err(Error::refused(format!("{name} is closed; reopen it first")));
    }
    if let Some(label) = labels::barring(&issue.labels) {
        return Err(Error::refused(format!("{name} has the label {label}; remove it first")));
    }
    let observed = poll::observe_issue(runner, repository, issue).await?;
    let observed = observed.ok_or_else(|| Error::refused(format!("{name} is being edited; try again")))?;
    match observed.run.as_ref().filter(|run| !run.is_reaped()) {
        Some(run) => Err(Error::refused(format!("{0} is working on {name}; `aoc stop {0}` ends it", run.id()))),
        None => Ok(observed),
    }
}
