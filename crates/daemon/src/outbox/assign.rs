//! Assigning an issue to the bot, which in the owner's name approves the text that it has.

use pinard_forge_gitlab::{Client, IssueUpdate, ProjectClient};
use pinard_policy::{Effect, Write};
use pinard_store::{Letter, Receipt};
use pinard_types::gitlab::Issue;

use crate::{
    error::{Error, Result},
    estate::Estate,
};

/// GitLab cannot make the assignment depend on the text, so that is checked before and after. No poll looks at the
/// issue meanwhile, and all of it can be repeated.
pub(super) async fn assign(estate: &Estate, letter: &Letter, iid: u64, text: &str, as_owner: bool) -> Result<Receipt> {
    let site = estate.site(&letter.vigne)?;
    let (reader, bot) = (site.api().await?, estate.bot.id);
    let writer = if as_owner { owner(estate).await?.project(site.project().await?.id) } else { reader.clone() };
    let read = async || reader.issue(iid).await?.ok_or_else(|| Error::failed(format!("#{iid} has been deleted")));
    let edited = || Error::refused(format!("#{iid} was edited meanwhile, and is not assigned; read it again first"));

    let issue = read().await?;
    let is_as_shown = Write::text_of(&issue) == text;
    // Assigning it again would leave no note, and the note is the approval. An earlier try's note has to be undone.
    if as_owner && issue.assignees.iter().any(|user| user.id == bot) && (is_as_shown || letter.tried_at.is_some()) {
        set(&writer, &issue, bot, false).await?;
    }
    if !is_as_shown {
        return Err(edited());
    }
    set(&writer, &issue, bot, true).await?;
    let issue = read().await?;
    if Write::text_of(&issue) != text {
        set(&writer, &issue, bot, false).await?;
        return Err(edited());
    }
    if !issue.assignees.iter().any(|user| user.id == bot) {
        return Err(Error::failed(format!(
            "GitLab did not assign #{iid}; check that the bot and the owner are members"
        )));
    }
    estate.store.write(|state| {
        let watch = state.issue(&letter.vigne, iid)?;
        state.apply(watch.map(|watch| Effect::WatchIssue(watch.for_a_retry())))
    })?;
    Ok(Receipt { id: Some(iid), url: issue.web_url })
}

/// The bot goes first, since the free edition keeps only one assignee.
async fn set(api: &ProjectClient, issue: &Issue, bot: u64, assigned: bool) -> Result<()> {
    let others = issue.assignees.iter().map(|user| user.id).filter(|&id| id != bot);
    let assignee_ids = Some(assigned.then_some(bot).into_iter().chain(others).collect());
    Ok(api.update_issue(issue.iid, IssueUpdate { assignee_ids, ..IssueUpdate::default() }).await.map(drop)?)
}

async fn owner(estate: &Estate) -> Result<Client> {
    let credentials = &estate.current().credentials;
    let variable = credentials.owner_token_env.as_deref().unwrap_or("gitlab.owner_token_env");
    let wrong = |problem: String| Error::refused(format!("the owner's token in {variable} {problem}; fix or unset it"));
    let token = credentials.owner_token.as_ref().ok_or_else(|| wrong("is gone".into()))?;
    let client = Client::new(&estate.gitlab_url, token, credentials.ca_file.as_deref(), estate.clock.clone())?;
    match client.current_user().await {
        Ok(user) if credentials.owner.as_ref().is_some_and(|owner| user.is(owner)) => Ok(client),
        Ok(user) => Err(wrong(format!("belongs to {}, who is not the owner", user.username))),
        Err(error @ pinard_forge_gitlab::Error::ShutOut { .. }) => Err(wrong(format!("does not work ({error})"))),
        Err(error) if error.is_outage() => Err(error.into()),
        Err(error) => Err(wrong(format!("does not work ({error})"))),
    }
}
