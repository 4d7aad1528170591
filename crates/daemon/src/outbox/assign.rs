//! Assigning an issue to the bot, which in the owner's name approves the text that it has.

use std::sync::Arc;

use pinard_forge::{Issue, IssueUpdate, Repo, User};
use pinard_policy::{Effect, Write};
use pinard_runner::{Context, Error, OwnerTokenError, Repository, Result};
use pinard_store::{OutboxEntry, Receipt};

/// The forge cannot make the assignment depend on the text, so that is checked before and after. No poll looks at the
/// issue meanwhile, and all of it can be repeated.
pub(super) async fn assign(
    context: &Context,
    entry: &OutboxEntry,
    iid: u64,
    text: &str,
    as_owner: bool,
) -> Result<Receipt> {
    let repository = context.repository(&entry.vigne)?;
    let (reader, bot) = (repository.api().await?, &repository.session.bot);
    let writer = if as_owner { owners_api(&repository).await? } else { reader.clone() };
    let read = async || reader.issue(iid).await?.ok_or_else(|| Error::failed(format!("#{iid} has been deleted")));
    let edited = || Error::refused(format!("#{iid} was edited meanwhile, and is not assigned; read it again first"));

    let issue = read().await?;
    let is_as_shown = Write::text_of(&issue) == text;
    // Assigning it again would leave no note, and the note is the approval. An earlier try's note has to be undone.
    if as_owner && issue.assignees.iter().any(|user| user.id == bot.id) && (is_as_shown || entry.tried_at.is_some()) {
        set(&*writer, &issue, bot, false).await?;
    }
    if !is_as_shown {
        return Err(edited());
    }
    set(&*writer, &issue, bot, true).await?;
    let issue = read().await?;
    if Write::text_of(&issue) != text {
        set(&*writer, &issue, bot, false).await?;
        return Err(edited());
    }
    if !issue.assignees.iter().any(|user| user.id == bot.id) {
        return Err(Error::failed(format!(
            "{} did not assign #{iid}; check that the bot and the owner are members",
            repository.dialect().name()
        )));
    }
    context.store.write(|state| {
        let watch = state.issue(&entry.vigne, iid)?;
        state.apply(watch.map(|watch| Effect::WatchIssue(watch.for_a_retry())))
    })?;
    Ok(Receipt { id: Some(iid), url: issue.web_url })
}

/// The bot goes first, since GitLab's free edition keeps only one assignee.
async fn set(api: &dyn Repo, issue: &Issue, bot: &User, assigned: bool) -> Result<()> {
    let others = issue.assignees.iter().filter(|user| user.id != bot.id);
    let assignees = Some(assigned.then_some(bot).into_iter().chain(others).cloned().collect());
    Ok(api.update_issue(issue.iid, IssueUpdate { assignees, ..IssueUpdate::default() }).await.map(drop)?)
}

async fn owners_api(repository: &Repository) -> Result<Arc<dyn Repo>> {
    let variable = repository.session.account.owner_token_env.as_deref().unwrap_or("owner_token_env");
    match repository.session.as_owner().await {
        Ok((forge, owner)) => Ok(forge.repo(&repository.project().await?, &owner)),
        Err(OwnerTokenError::Forge(error)) => Err(error.into()),
        Err(OwnerTokenError::Unfit(problem)) => {
            Err(Error::refused(format!("the owner's token in {variable} {problem}; fix or unset it")))
        }
    }
}
