//! Making a run's record, for an approved issue or at an operator's word.

use std::sync::Arc;

use pinard_config::read_parcelles;
use pinard_policy::{
    Activity, Clearance, Effect, Phase, ProcessFrom, Run, issue, labels,
    route::{self, Route, Wishes},
};
use pinard_types::{
    RunId,
    action::{Spawn, Spawned},
    check_branch, check_name,
    gitlab::Issue,
};

use super::prepare;
use crate::{
    bindings,
    error::{Error, Result},
    estate::Estate,
    poll,
    site::Site,
};

/// The built-in process for a prompt: one agent task.
const PROMPT_PROCESS: &str = "prompt";

/// What a run is to do, and where.
pub(crate) struct Order<'a> {
    issue: Option<&'a Issue>,
    route: Route,
    process: String,
    spawn: Spawn,
}

impl<'a> Order<'a> {
    pub fn for_issue(site: &Site, issue: &'a Issue, route: Route) -> Self {
        Self { issue: Some(issue), route, process: site.vigne.process.clone(), spawn: Spawn::default() }
    }
}

/// The run for an order, not yet stored. What a person has to fix first comes as [`Error::Action`].
pub(crate) async fn plan(estate: &Arc<Estate>, site: &Site, order: Order<'_>) -> Result<Run> {
    let Order { issue, route, process, spawn } = order;
    let (vigne, iid, now) = (&site.vigne, issue.map(|issue| issue.iid), estate.clock.now());
    site.refresh().await?;
    let default_branch = site.default_branch().await?;
    let target = route.target.unwrap_or(default_branch);
    if !route::is_cuvee(&target) && site.api().await?.branch_tip(&target).await?.is_none() {
        return Err(Error::invalid(format!("the target branch `{target}` does not exist; push it, or choose another")));
    }

    let is_free = async |id: &RunId| is_unused(estate, site, &route.parcelle, id, &vigne.branch(id, iid)).await;
    let id = match spawn.run_id {
        Some(id) if is_free(&id).await? => id,
        Some(id) => {
            return Err(Error::refused(format!("the run id {id} has been used; choose another, or leave it out")));
        }
        None => {
            let subject = iid.map_or(now.strftime("%Y%m%d-%H%M%S").to_string(), |iid| iid.to_string());
            let mut ids = route::run_ids(&vigne.name, &process, &subject);
            loop {
                let id = ids
                    .next()
                    .transpose()
                    .map_err(Error::invalid)?
                    .ok_or_else(|| Error::failed("no run id is left"))?;
                if is_free(&id).await? {
                    break id;
                }
            }
        }
    };
    bindings::bind(estate, site).await?;
    Ok(Run {
        branch: vigne.branch(&id, iid),
        id,
        vigne: vigne.name.clone(),
        repo: vigne.repo.clone(),
        parcelle: route.parcelle,
        process,
        process_from: match (&spawn.source, &estate.process_file) {
            (Some(_), _) => ProcessFrom::CallersFile,
            (None, Some(_)) => ProcessFrom::DaemonsFile,
            (None, None) => ProcessFrom::Name,
        },
        source: spawn.source,
        issue: issue.map(Into::into),
        prompt: spawn.prompt.unwrap_or_default(),
        args: spawn.args,
        target,
        base: None,
        snapshot: None,
        published: None,
        branch_log: Default::default(),
        objections: Default::default(),
        omissions: Default::default(),
        last_rewind: None,
        created_at: now,
        phase: Phase::Live,
        activity: Activity::default(),
        place: None,
        lessons: vec![],
        clearance: Clearance::NotAsked,
        failures: 0,
        answer: None,
        asked: false,
        question: None,
        closed_gate: None,
        refused_hosts: vec![],
        released_issue: false,
        withheld: 0,
        tokens: 0,
        account: Default::default(),
    })
}

/// GitLab is asked too, since it remembers runs that a new or lost store does not.
async fn is_unused(estate: &Estate, site: &Site, parcelle: &str, id: &RunId, branch: &str) -> Result<bool> {
    check_branch(branch).map_err(Error::invalid)?;
    let api = site.api().await?;
    Ok(estate.store.read(|state| state.run(id))?.is_none()
        && !estate.vignoble.run_dir(parcelle, id).exists()
        && api.branch_tip(branch).await?.is_none()
        && api.mr_from(branch).await?.is_none())
}

/// Starts a run at an operator's word, which needs no owner gate.
pub(crate) async fn spawn(estate: &Arc<Estate>, spawn: Spawn) -> Result<Spawned> {
    let site = &estate.site(&spawn.project)?;
    let process = match (&spawn.process, &spawn.prompt, spawn.issue, &spawn.source) {
        (Some(process), ..) => process.clone(),
        (None, Some(_), _, None) => PROMPT_PROCESS.into(),
        (None, None, None, None) => return Err(Error::invalid("say what to do: give an issue, a prompt or a process")),
        _ => site.vigne.process.clone(),
    };
    check_name("process name", &process).map_err(Error::invalid)?;
    let observed = match spawn.issue {
        Some(iid) => Some(startable(estate, site, iid).await?),
        None => None,
    };
    let issue = observed.as_ref().map(|observed| &observed.seen.issue);
    let wishes = Wishes {
        parcelle: spawn.parcelle.as_deref(),
        target: spawn.target_branch.as_deref(),
        iid: spawn.issue,
        labels: issue.map_or(&[], |issue| &issue.labels),
    };
    let parcelles = read_parcelles(&estate.vignoble, &mut vec![])?;
    let route = route::route(&site.vigne.name, wishes, &parcelles).map_err(Error::invalid)?;
    let mut run = plan(estate, site, Order { issue, route, process, spawn }).await?;
    // A wrong name or a syntax error is better told now than as a failed run.
    if run.source.is_none() {
        site.fetch().await?;
        run.source = Some(prepare::first_process(estate, site, &run.process).await?);
    }

    let spawned = Spawned { run: run.id.clone(), branch: run.branch.clone() };
    match &observed {
        Some(observed) => {
            let context = observed.context(estate, site, &parcelles);
            let mut decision = issue::take_over(observed.watch.as_ref(), &observed.seen, context);
            decision.start(run, observed.run.as_ref());
            estate.commit(decision.into_effects())?;
        }
        None => estate.commit([Effect::Start(Box::new(run))])?,
    }
    Ok(spawned)
}

/// An issue that a run can start on.
pub(crate) async fn startable(estate: &Estate, site: &Site, iid: u64) -> Result<poll::Observed> {
    let name = format!("{}#{iid}", site.vigne.repo);
    let issue =
        site.api().await?.issue(iid).await?.ok_or_else(|| Error::invalid(format!("there is no issue {name}")))?;
    if issue.state != "opened" {
        return Err(Error::refused(format!("{name} is closed; reopen it first")));
    }
    if let Some(label) = labels::barring(&issue.labels) {
        return Err(Error::refused(format!("{name} has the label {label}; remove it first")));
    }
    let observed = poll::observe_issue(estate, site, issue).await?;
    let observed = observed.ok_or_else(|| Error::refused(format!("{name} is being edited; try again")))?;
    match observed.run.as_ref().filter(|run| !matches!(run.phase, Phase::Reaped(_))) {
        Some(run) => Err(Error::refused(format!("{0} is working on {name}; `aoc stop {0}` ends it", run.id))),
        None => Ok(observed),
    }
}
