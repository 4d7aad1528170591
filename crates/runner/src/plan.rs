//! Making a run's record, for an approved issue or at an operator's word.

use pinard_forge::Issue;
use pinard_policy::{IssueWatch, ProcessFrom, Request, Requester, route, route::Route, run::NewRun};
use pinard_store::Binding;
use pinard_types::{BranchName, RunId, action::Spawn, check_branch};

use crate::{Context, Error, Repository, Result, Services};

/// What a run is to do, and where.
pub struct Order<'a> {
    pub issue: Option<&'a Issue>,
    pub route: Route,
    pub process: String,
    pub spawn: Spawn,
    pub requester: Option<Requester>,
    pub request: Option<Request>,
}

impl<'a> Order<'a> {
    /// The vigne's process, with nothing else said.
    pub fn new(repository: &Repository, issue: Option<&'a Issue>, route: Route, requester: Option<Requester>) -> Self {
        Self {
            issue,
            route,
            process: repository.vigne.process.clone(),
            spawn: Spawn::default(),
            requester,
            request: None,
        }
    }

    /// The run for it, not yet stored. What a person has to fix first comes as [`Error::Action`].
    pub async fn plan(self, services: &Services, repository: &Repository) -> Result<NewRun> {
        let Order { issue, route, process, spawn, requester, request } = self;
        let (vigne, iid, now) = (&repository.vigne, issue.map(|issue| issue.iid), services.clock.now());
        if vigne.is_leaving {
            return Err(Error::invalid(format!(
                "{} is excluded in vignes.yaml, so no new work starts in it",
                vigne.repo
            )));
        }
        repository.refresh().await?;
        let default_branch = repository.default_branch().await?;
        let target = route.target.unwrap_or(default_branch);
        if !route::is_cuvee(&target) && repository.api().await?.branch_tip(&target).await?.is_none() {
            return Err(Error::invalid(format!(
                "the target branch `{target}` does not exist; push it, or choose another"
            )));
        }

        let watch = iid.map_or(Ok(None), |iid| services.store.read(|state| state.issue(&vigne.name, iid)))?;
        let is_free = async |id: &RunId| -> Result<bool> {
            Ok(watch.as_ref().and_then(IssueWatch::lost_id) != Some(id.as_str())
                && is_unused(services, repository, &route.parcelle, id, &vigne.branch(id, iid), &target).await?)
        };
        let id = match spawn.run_id {
            Some(id) if is_free(&id).await? => id,
            Some(id) => {
                return Err(Error::refused(format!("the run id {id} has been used; choose another, or leave it out")));
            }
            None => {
                let number = iid.or(request.as_ref().map(|request| request.on.number()));
                let subject = number.map_or(now.strftime("%Y%m%d-%H%M%S").to_string(), |iid| iid.to_string());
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
        bind(services, repository).await?;
        let earlier_mr = services.store.read(|state| match iid {
            Some(iid) => state.run_of_issue(&vigne.name, iid)?.map_or(Ok(None), |run| state.mr_of(run.id())),
            None => Ok(None),
        })?;
        Ok(NewRun {
            branch: vigne.branch(&id, iid),
            id,
            vigne: vigne.name.clone(),
            repo: vigne.repo.clone(),
            parcelle: route.parcelle,
            process,
            process_from: match (&spawn.source, &services.processes.file) {
                (Some(_), _) => ProcessFrom::CallersFile,
                (None, Some(_)) if request.is_none() => ProcessFrom::DaemonsFile,
                (None, _) => ProcessFrom::Name,
            },
            source: spawn.source,
            issue: issue.map(Into::into),
            prompt: spawn.prompt.unwrap_or_default(),
            args: spawn.args,
            requester,
            request,
            earlier_mr: earlier_mr.map(|mr| mr.iid),
            continued_from: None,
            target,
            created_at: now,
        })
    }
}

/// The forge is asked too, since it remembers runs that a new or lost store does not.
async fn is_unused(
    services: &Services,
    repository: &Repository,
    parcelle: &str,
    id: &RunId,
    branch: &BranchName,
    target: &BranchName,
) -> Result<bool> {
    check_branch(branch).map_err(Error::invalid)?;
    let api = repository.api().await?;
    Ok(services.store.read(|state| state.run(id))?.is_none()
        && !services.vignoble.run_dir(parcelle, id).exists()
        && api.branch_tip(branch).await?.is_none()
        && api.mr_from(branch, target).await?.is_none())
}

/// Comes before anything is stored that depends on the vigne's project.
pub async fn bind(context: &Context, repository: &Repository) -> Result<()> {
    let (vigne, repo) = (repository.vigne.name.clone(), repository.vigne.repo.clone());
    let binding =
        Binding { vigne, forge: repository.vigne.provider.key().into(), project: repository.project().await?.id, repo };
    if context.change(|state| state.bind(&binding))? {
        return Ok(());
    }
    let Binding { vigne, repo, .. } = binding;
    Err(Error::invalid(format!("the vigne {vigne} has had runs in an earlier {repo}; give this one a new vigne name")))
}
