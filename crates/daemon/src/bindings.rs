//! Keeps a vigne's name and its project together.
//!
//! Runs, capsules and what GitLab has been told are known by the vigne's name and an issue's number. In another project
//! those numbers mean other issues. Under another name, issues that are done or funded would start on the owner's key.

use std::sync::Arc;

use pinard_store::{Binding, Store};

use crate::{
    error::{Error, Result},
    estate::Estate,
    settings::Current,
    site::Site,
};

/// Comes before anything is stored that depends on the vigne's project.
pub(crate) async fn bind(estate: &Arc<Estate>, site: &Site) -> Result<()> {
    let (vigne, repo) = (site.vigne.name.clone(), site.vigne.repo.clone());
    let binding = Binding { vigne, project: site.project().await?.id, repo };
    if estate.change(|state| state.bind(&binding))? {
        return Ok(());
    }
    let Binding { vigne, repo, .. } = binding;
    Err(Error::invalid(format!("the vigne {vigne} has had runs in an earlier {repo}; give this one a new vigne name")))
}

/// Refuses settings that give a bound vigne another project, or its project another name.
pub(crate) async fn check(current: &Current, store: &Store) -> Result<()> {
    for Binding { vigne, project, repo } in store.read(|state| state.bindings())? {
        let is_at = |site: &Site, path: &str| site.vigne.repo.eq_ignore_ascii_case(path);
        match current.sites.get(&vigne) {
            Some(site) if is_at(site, &repo) => {}
            Some(site) if site.project().await?.id == project => {}
            Some(site) => {
                return Err(Error::Setup(format!(
                    "the vigne {vigne} has had runs in {repo}, and {} is another project; give that one a new vigne name",
                    site.vigne.repo
                )));
            }
            None => {
                let Some(found) = current.gitlab.find_project(&project.to_string()).await? else { continue };
                for site in
                    current.sites.values().filter(|it| is_at(it, &repo) || is_at(it, &found.path_with_namespace))
                {
                    if site.project().await?.id == project {
                        return Err(Error::Setup(format!(
                            "{} has had runs as the vigne {vigne}, which it would repeat as {}; call it {vigne} again",
                            site.vigne.repo, site.vigne.name
                        )));
                    }
                }
            }
        }
    }
    Ok(())
}

/// Refuses an edit that would take a vigne from under its runs. A restart does not ask, since its project may be gone.
pub(crate) fn check_none_is_left_behind(before: &Current, current: &Current, store: &Store) -> Result<()> {
    let is_dropped = |vigne| before.sites.contains_key(vigne) && !current.sites.contains_key(vigne);
    match store.read(|state| state.unreaped_runs())?.iter().find(|run| is_dropped(&run.vigne)) {
        Some(run) => Err(Error::Setup(format!(
            "the vigne {} is gone, and its run {1} has not ended; wait for that, or use `aoc stop {1}`",
            run.vigne, run.id
        ))),
        None => Ok(()),
    }
}
