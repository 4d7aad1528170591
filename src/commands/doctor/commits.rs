//! The checks of the bot's commits: their signatures, the project's push rules, and Git LFS.

use pinard_forge::{PushRules, Repo};
use pinard_runner::Repository;
use pinard_types::{BranchName, RunId, Sha};
use regex::Regex;

use super::report::Finding;
use crate::failure::{Failure, Outcome};

pub(super) async fn check_rules(
    repository: &Repository,
    api: &dyn Repo,
    (run, branch): (&RunId, &BranchName),
    target: &BranchName,
) -> Outcome<Finding> {
    let (account, identity) = (&repository.session.account, repository.session.identity());
    let (section, file) = (account.provider.key(), account.file.display());
    if let Some(key) = &account.signing_key {
        pinard_git::sign(key, b"").await.map_err(Failure::failed)?;
    }
    let signed = if account.signing_key.is_some() { "commits are signed" } else { "commits are not signed" };
    let Some(PushRules { wants_signatures, branch_name, commit_message, author_email }) =
        api.push_rules(branch, target).await?
    else {
        return Ok(Finding::Ok(format!("{signed}, and {} shows the bot no push rules", account.provider.name())));
    };
    let message = repository.vigne.commit_message(run, Some(1), "Add a title");
    let broken =
        |pattern: Option<String>, text: &str| pattern.filter(|it| Regex::new(it).is_ok_and(|it| !it.is_match(text)));
    Ok(if wants_signatures && account.signing_key.is_none() {
        Finding::Failed(format!("the project takes only signed commits; set `{section}.signing_key` in {file}"))
    } else if let Some(pattern) = broken(branch_name, branch) {
        Finding::Failed(format!("a branch such as {branch} does not match `{pattern}`; set `branch` in vignes.yaml"))
    } else if let Some(pattern) = broken(author_email, &identity.email) {
        Finding::Failed(format!("{} does not match `{pattern}`; set `{section}.git_email` in {file}", identity.email))
    } else if let Some(pattern) = broken(commit_message, &message) {
        Finding::Warning(format!(
            "a message such as {message:?} does not match `{pattern}`; set `commit_message` in vignes.yaml"
        ))
    } else {
        Finding::Ok(format!("{signed}, and meet the project's rules for names, messages and signatures"))
    })
}

/// None if the repository uses no Git LFS.
pub(super) async fn check_lfs(repository: &Repository, base: &Sha) -> Option<Finding> {
    repository.mirror().await.ok()?.uses_lfs(base).await.ok()?.then(|| match pinard_sandbox::find_program("git-lfs") {
        Some(_) => Finding::Ok("tasks get the content of its files".into()),
        None => Finding::Warning(pinard_git::GitError::NoLfs.to_string()),
    })
}
