//! The checks of one vigne on its forge: the bot's role, its right to merge, its pipelines, and git.

use pinard_forge::{Repo, Requirements, Role};
use pinard_git::Push;
use pinard_runner::Repository;
use pinard_types::{BranchName, RunId, Sha};

use super::{
    checkup::Checkup,
    commits,
    report::{Finding, Report},
};
use crate::failure::{Failure, Outcome};

/// A run that never was, in a mirror that is thrown away.
pub struct Fetched {
    pub run: RunId,
    pub branch: BranchName,
    /// The default branch's tip.
    pub base: Sha,
}

pub(super) async fn check(checkup: &Checkup<'_>, repository: &Repository, report: &mut Report) -> Option<Fetched> {
    let (vigne, people) = (&repository.vigne, &repository.people);
    let name = Some(vigne.name.as_str());
    let Some(api) = report.need("role", name, repository.api().await.map_err(Failure::from)) else {
        report.skip(&["merge", "ci", "fetch", "push"], name, "the project");
        return None;
    };
    let highest_role = people.approver_role.map_or(people.trusted_role, |role| role.max(people.trusted_role));
    let requirements = Requirements { auto_merge: vigne.auto_merge, highest_role };
    report.note("role", name, api.check_role(requirements).await.map(Into::into).map_err(Into::into));
    let Ok(target) = repository.default_branch().await else {
        let problem = format!("{} shows no commits; push a first one, and give the bot its role", vigne.repo);
        report.add("fetch", name, Finding::Failed(problem));
        report.skip(&["merge", "ci", "push"], name, "the repository");
        return None;
    };
    report.note("merge", name, check_merge(repository, &*api, &target).await);
    report.note("ci", name, api.check_ci(&target, requirements).await.map(Into::into).map_err(Into::into));

    let Some((fetched, url)) = report.need("fetch", name, fetch(checkup, repository).await) else {
        report.skip(&["push"], name, "the repository");
        return None;
    };
    report.add("fetch", name, Finding::Ok(format!("from {url}")));
    report.note("push", name, check_push(repository, &*api, &fetched).await);
    report.note(
        "commits",
        name,
        commits::check_rules(repository, &*api, (&fetched.run, &fetched.branch), &target).await,
    );
    commits::check_lfs(repository, &fetched.base)
        .await
        .into_iter()
        .for_each(|finding| report.add("lfs", name, finding));
    Some(fetched)
}

async fn check_merge(repository: &Repository, api: &dyn Repo, target: &BranchName) -> Outcome<Finding> {
    let (bot, dialect) = (&repository.people.bot, repository.dialect());
    let remedy = format!("{}, or set `auto_merge: false`", dialect.how_to_allow_merges());
    Ok(match api.may_merge(target).await? {
        Some(true) => Finding::Ok(format!("{bot} may merge into {target}")),
        _ if !repository.vigne.auto_merge => {
            Finding::Ok(format!("people merge into {target}, since auto_merge is off"))
        }
        Some(false) => Finding::Failed(format!("auto_merge is on, but {bot} may not merge into {target}; {remedy}")),
        None => Finding::Warning(format!(
            "{} does not tell whether {bot} may merge into {target}; {remedy}",
            dialect.name()
        )),
    })
}

/// With the address that worked.
async fn fetch(checkup: &Checkup<'_>, repository: &Repository) -> Outcome<(Fetched, String)> {
    let vigne = &repository.vigne;
    let daemons = checkup.vignoble.state("mirrors").join(format!("{}.git", vigne.name));
    if daemons.is_dir() {
        // It only saves time.
        let _ = repository.mirror().await?.seed_from(&daemons).await;
    }
    repository.fetch().await?;
    let run: RunId = format!("doctor-{}", vigne.name).parse().map_err(Failure::failed)?;
    let fetched = Fetched { branch: vigne.branch(&run, None), run, base: repository.default_tip().await? };
    Ok((fetched, repository.remote().await?.url))
}

async fn check_push(
    repository: &Repository,
    api: &dyn Repo,
    Fetched { branch, base, .. }: &Fetched,
) -> Outcome<Finding> {
    let (bot, mirror, remote) = (&repository.people.bot, repository.mirror().await?, repository.remote().await?);
    // The branch is moved to `base` only if it is there already. So git must be let in to push, and changes nothing.
    if let Push::Rejected(reason) = mirror.push(&remote, base, branch, Some(base)).await.map_err(Failure::failed)? {
        return Ok(Finding::Failed(format!("{reason}; check the project's push rules, and `branch` in vignes.yaml")));
    }
    Ok(match api.may_push(branch).await? {
        Some(false) => Finding::Failed(format!(
            "{bot} may not push to a branch such as {branch}; make the bot {}, and choose a `branch` in \
             vignes.yaml that is not protected",
            repository.dialect().membership(Role::Developer)
        )),
        _ => Finding::Ok(format!("{bot} may push")),
    })
}
