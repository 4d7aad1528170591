//! Keeps a vigne's name and its project together.
//!
//! Runs, capsules and what the forge has been told are known by the vigne's name and an issue's number. In another project
//! those numbers mean other issues. Under another name, issues that are done or funded would start on the owner's key.

use pinard_runner::{Error, InForce, Repository, Result};
use pinard_store::{Binding, Store};
use pinard_types::VigneName;

/// Refuses settings that give a bound vigne another project, or its project another name.
pub(crate) async fn check(current: &InForce, store: &Store) -> Result<()> {
    for Binding { vigne, forge, project, repo } in store.read(|state| state.bindings())? {
        let is_on_it = |repository: &Repository| repository.vigne.provider.key() == forge;
        let is_at = |repository: &Repository, path: &str| {
            is_on_it(repository) && repository.vigne.repo.eq_ignore_ascii_case(path)
        };
        match current.repositories.get(&vigne) {
            Some(repository) if is_at(repository, &repo) => {}
            Some(repository) if is_on_it(repository) && repository.project().await?.id == project => {}
            Some(repository) => {
                return Err(Error::Setup(format!(
                    "the vigne {vigne} has had runs in {repo}, and {} is another project; give that one a new vigne name",
                    repository.vigne.repo
                )));
            }
            None => {
                let Some(session) = current.sessions.values().find(|it| it.account.provider.key() == forge) else {
                    continue;
                };
                let Some(found) = session.forge.project(project).await? else { continue };
                for repository in current.repositories.values().filter(|it| is_at(it, &repo) || is_at(it, &found.path))
                {
                    if repository.project().await?.id == project {
                        return Err(Error::Setup(format!(
                            "{} has had runs as the vigne {vigne}, which it would repeat as {}; call it {vigne} again",
                            repository.vigne.repo, repository.vigne.name
                        )));
                    }
                }
            }
        }
    }
    Ok(())
}

/// Refuses an edit that would take a vigne from under its runs. A restart does not ask, since its project may be gone.
pub(crate) fn check_none_is_left_behind(before: &InForce, current: &InForce, store: &Store) -> Result<()> {
    let is_dropped =
        |vigne: &VigneName| before.repositories.contains_key(vigne) && !current.repositories.contains_key(vigne);
    match store.read(|state| state.unreaped_runs())?.iter().find(|run| is_dropped(run.vigne())) {
        Some(run) => Err(Error::Setup(format!(
            "the vigne {} is gone, and its run {1} has not ended; wait for that, or use `aoc stop {1}`",
            run.vigne(),
            run.id()
        ))),
        None => Ok(()),
    }
}
