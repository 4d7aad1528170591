//! The checks of one vigne in GitLab: the bot's role, its right to merge, its pipelines, and git.

use pinard_config::Vigne;
use pinard_git::{Mirror, Push, Remote};
use pinard_types::{RunId, gitlab::Project};

use super::{Finding, Report, Session, Visit, pipelines, repository};
use crate::failure::{Failure, Outcome};

const DEVELOPER: u32 = 30;

/// A vigne's repository, in a mirror that is thrown away.
pub struct Fetched {
    pub project: Project,
    pub mirror: Mirror,
    /// The id and the branch of a run that never was.
    pub run: RunId,
    pub branch: String,
    /// The default branch's tip.
    pub base: String,
}

pub(super) async fn check(visit: &Visit<'_>, vigne: &Vigne, report: &mut Report) -> Option<Fetched> {
    let (session, name) = (visit.session, Some(vigne.name.as_str()));
    let Some((project, level)) = report.need("role", name, find(session, vigne).await) else {
        report.skip(&["merge", "ci", "fetch", "push"], name, "the project");
        return None;
    };
    report.add("role", name, judge_role(&session.bot.username, &vigne.repo, level));
    let Some(target) = vigne.default_branch.clone().or(project.default_branch.clone()) else {
        let problem = format!("{} shows no commits; push a first one, and give the bot its role", vigne.repo);
        report.add("fetch", name, Finding::Failed(problem));
        report.skip(&["merge", "ci", "push"], name, "the repository");
        return None;
    };
    report.note("merge", name, check_merge(session, vigne, &project, &target, level).await);
    report.note("ci", name, Box::pin(pipelines::check(session, vigne, &project, &target)).await);

    let Some((fetched, remote)) = report.need("fetch", name, fetch(visit, vigne, project, &target).await) else {
        report.skip(&["push"], name, "the repository");
        return None;
    };
    report.add("fetch", name, Finding::Ok(format!("from {}", remote.url)));
    report.note("push", name, check_push(session, &fetched, &remote, level).await);
    Some(fetched)
}

/// The project, and the bot's access level in it: 0 for none.
async fn find(Session { gitlab, bot, .. }: &Session<'_>, vigne: &Vigne) -> Outcome<(Project, u32)> {
    let project = gitlab.find_project(&vigne.repo).await.map_err(Failure::failed)?.ok_or_else(|| {
        Failure::failed(format!(
            "{} cannot see a project {}; check `repo` in vignes.yaml, and add the bot to the project as a Developer",
            bot.username, vigne.repo
        ))
    })?;
    let level = gitlab.project(project.id).access_level(bot.id).await.map_err(Failure::failed)?;
    Ok((project, level.unwrap_or(0)))
}

fn judge_role(bot: &str, repo: &str, level: u32) -> Finding {
    let role = match level {
        0 => "no member",
        1..DEVELOPER => "less than a Developer",
        DEVELOPER..40 => "a Developer",
        40..50 => "a Maintainer",
        50.. => "an Owner",
    };
    match format!("{bot} is {role} in {repo}") {
        fact if level >= DEVELOPER => Finding::Ok(fact),
        fact => Finding::Failed(format!("{fact}; make it a Developer, in the project's Manage > Members")),
    }
}

async fn check_merge(
    session: &Session<'_>,
    vigne: &Vigne,
    project: &Project,
    target: &str,
    level: u32,
) -> Outcome<Finding> {
    let Session { gitlab, bot, .. } = session;
    let may_merge = gitlab.project(project.id).may_merge(target, bot.id, level).await.map_err(Failure::failed)?;
    let remedy = "in the project's Settings > Repository > Protected branches, let the bot's role merge, or set \
                  `auto_merge: false`";
    let bot = &bot.username;
    Ok(match may_merge {
        Some(true) => Finding::Ok(format!("{bot} may merge into {target}")),
        _ if !vigne.auto_merge => Finding::Ok(format!("people merge into {target}, since auto_merge is off")),
        Some(false) => Finding::Failed(format!("auto_merge is on, but {bot} may not merge into {target}; {remedy}")),
        None => Finding::Warning(format!("GitLab does not tell whether {bot} may merge into {target}; {remedy}")),
    })
}

async fn fetch(visit: &Visit<'_>, vigne: &Vigne, project: Project, target: &str) -> Outcome<(Fetched, Remote)> {
    let file = format!("{}.git", vigne.name);
    let mirror = Mirror::open(visit.scratch.path().join("mirrors").join(&file)).await.map_err(Failure::failed)?;
    let daemons = visit.vignoble.state("mirrors").join(&file);
    if let Some(nearby) = [Some(&daemons), vigne.path.as_ref()].into_iter().flatten().find(|path| path.is_dir()) {
        // It only saves time.
        let _ = mirror.seed_from(nearby).await;
    }
    let remote = repository::fetch(visit.session, &mirror, &project).await?;
    let base = mirror.remote_tip(target).await.map_err(Failure::failed)?.ok_or_else(|| {
        Failure::failed(format!(
            "{} has no branch {target}; push it, or fix `default_branch` in vignes.yaml",
            vigne.repo
        ))
    })?;
    let run: RunId = format!("doctor-{}", vigne.name).parse().map_err(Failure::failed)?;
    Ok((Fetched { project, mirror, branch: vigne.branch(&run, None), run, base }, remote))
}

async fn check_push(session: &Session<'_>, fetched: &Fetched, remote: &Remote, level: u32) -> Outcome<Finding> {
    let (Session { gitlab, bot, .. }, Fetched { project, mirror, branch, base, .. }) = (session, fetched);
    // The branch is moved to `base` only if it is there already. So git must be let in to push, and changes nothing.
    if let Push::Rejected(reason) = mirror.push(remote, base, branch, Some(base)).await.map_err(Failure::failed)? {
        return Ok(Finding::Failed(format!("{reason}; check the project's push rules, and `branch` in vignes.yaml")));
    }
    Ok(match gitlab.project(project.id).may_push(branch, bot.id, level).await.map_err(Failure::failed)? {
        Some(false) => Finding::Failed(format!(
            "{} may not push to a branch such as {branch}; make the bot a Developer, and choose a `branch` in \
             vignes.yaml that is not protected",
            bot.username
        )),
        _ => Finding::Ok(format!("{} may push", bot.username)),
    })
}
