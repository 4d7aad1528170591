//! Whether the bot's pushes will get pipelines that it can read.

use pinard_config::Vigne;
use pinard_forge_gitlab::ProjectClient;
use pinard_types::gitlab::Project;

use super::{Finding, Session};
use crate::failure::{Failure, Outcome};

/// Has GitLab go through the making of a pipeline as the bot, which starts nothing.
pub(super) async fn check(session: &Session<'_>, vigne: &Vigne, project: &Project, target: &str) -> Outcome<Finding> {
    let (api, bot) = (session.gitlab.project(project.id), &session.bot.username);
    let without_ci = |fact: &str| match vigne.auto_merge {
        true => Finding::Warning(format!("{fact}, and auto_merge merges nothing that has no green pipeline")),
        false => Finding::Ok(fact.into()),
    };
    if project.has_no_ci() {
        return Ok(without_ci("CI is switched off"));
    }
    match api.newest_pipeline(target).await {
        Err(error) if error.is_outage() => return Err(Failure::failed(error)),
        Err(error) => return Ok(Finding::Failed(format!("{error}; let the token of {bot} read pipelines and jobs"))),
        Ok(_) => {}
    }
    let errors = match dry_run(&api, target).await {
        Ok(errors) => errors.join("; "),
        Err(error) => return Ok(Finding::Warning(format!("a pipeline could not be tried: {error}"))),
    };
    let says = |words: &[&str]| words.iter().any(|words| errors.to_lowercase().contains(words));
    Ok(if errors.is_empty() {
        Finding::Ok(format!("{bot} can start pipelines"))
    } else if says(&["please provide content", "missing ci config"]) {
        without_ci(&format!("{target} has no CI configuration"))
    } else if says(&["would have been empty", "no stages / jobs", "filtered out by workflow", "workflow:rules"]) {
        Finding::Ok(format!("the CI configuration is valid, and has no jobs for a push to {target}"))
    } else if is_protected(&errors) {
        Finding::Warning(format!("a pipeline could not be tried, since {bot} may start none on any branch there is"))
    } else if says(&["verif", "credit card"]) {
        Finding::Failed(format!("{bot} cannot start a pipeline: {errors}; sign in as {bot} and verify its identity"))
    } else {
        Finding::Failed(format!(
            "{bot} cannot start a pipeline: {errors}; fix the CI configuration of {target}, and let {bot} read each \
             project that it includes"
        ))
    })
}

/// Only who may merge into a protected branch may run a pipeline there, so another branch may have to stand in.
async fn dry_run(api: &ProjectClient, target: &str) -> pinard_forge_gitlab::Result<Vec<String>> {
    let errors = api.lint(target, Some(target)).await?;
    if !is_protected(&errors.concat()) {
        return Ok(errors);
    }
    match api.writable_branch().await? {
        Some(branch) => api.lint(target, Some(&branch)).await,
        None => api.lint(target, None).await.map(|found| if found.is_empty() { errors } else { found }),
    }
}

fn is_protected(error: &str) -> bool {
    error.contains("sufficient permission")
}
