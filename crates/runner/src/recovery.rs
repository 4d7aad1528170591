//! Finding out whether the forge is ahead of the state. The rules are in [`pinard_policy::recovery`].

use std::collections::HashSet;

use pinard_forge::{ErrorKind, Marker, Note};
use pinard_policy::{
    Effect, Ending, IssueWatch, Run, digest,
    recovery::{StatusNote, Traces, marked_notes},
};
use pinard_types::{ItemRef, RunId, TaskError};

use crate::{Context, Repository, Result, step::Step};

/// The reason for giving up a write that a lost state has overtaken.
pub const OUTDATED: &str = "the forge is ahead of it";

/// What a lost state has left among an item's `notes`. Those up to the id `after` have been read before.
pub fn traces<'a>(
    context: &Context,
    repository: &Repository,
    notes: impl IntoIterator<Item = &'a Note>,
    after: u64,
) -> Result<Traces> {
    let (notes, people): (Vec<_>, _) = (notes.into_iter().collect(), &repository.people);
    let status = StatusNote::among(notes.iter().copied(), people);
    let status = status.filter(|status| after == 0 || status.may_be_from_before(repository.since));
    let marked = marked_notes(&notes, people, after);
    let has_unknown_run = match status.as_ref().and_then(|status| status.run.parse().ok()) {
        Some(id) => context.store.read(|state| state.run(&id))?.is_none(),
        None => false,
    };
    let known = if marked.is_empty() { HashSet::new() } else { markers(context, repository)? };
    let unknown_note = marked.into_iter().find(|note| !is_known(&note.body, &known)).map(|note| note.id);
    Ok(Traces { status, has_unknown_run, unknown_note })
}

/// Whether a lost state has overtaken the writes that are queued for that run of the issue, or else for its newest.
pub async fn has_outdated_writes(
    context: &Context,
    repository: &Repository,
    iid: u64,
    run: Option<&RunId>,
) -> Result<bool> {
    let (vigne, notes) = (&repository.vigne.name, repository.api().await?.notes(ItemRef::Issue(iid)).await?);
    // The records are read after the notes, so that what this state has written there is known.
    let (watch, run) = context.store.read(|state| {
        Ok((state.issue(vigne, iid)?, run.map_or_else(|| state.run_of_issue(vigne, iid), |id| state.run(id))?))
    })?;
    let traces = traces(context, repository, &notes, watch.as_ref().map_or(0, IssueWatch::last_note))?;
    Ok(run.is_some_and(|run| traces.outdate_writes_of(&run, watch.as_ref())))
}

fn markers(context: &Context, repository: &Repository) -> Result<HashSet<String>> {
    Ok(context.store.read(|state| state.keys_of(&repository.vigne.name))?.iter().map(|key| digest(key)).collect())
}

fn is_known(text: &str, markers: &HashSet<String>) -> bool {
    Marker::names_in(text).any(|name| markers.contains(name))
}

/// Before the first step that a run takes under this daemon, ends it if the forge has later work of its.
pub(crate) async fn check_once(step: &Step) -> Result<()> {
    let (services, id) = (&step.services, &step.at.run);
    if !services.inherited.lock().contains(id) {
        return Ok(());
    }
    // What cannot be seen is left to the step, which says so better.
    let is_behind = || async { Box::pin(is_behind(services, &*step.repository()?, &step.run()?)).await };
    // Waiting shows the step as at work, which would close a gate that it is about to open again.
    let found = match step.cancel.run_until_cancelled(is_behind()).await {
        Some(Ok(found)) => Ok(found),
        _ => step.through_outages(is_behind).await,
    };
    match found {
        Ok(true) => {
            services.commit([Effect::Reap { run: id.clone(), ending: Ending::Superseded }])?;
            return Err(TaskError::cancelled().into());
        }
        Err(error) if step.cancel.is_cancelled() => return Err(error),
        _ => services.inherited.lock().remove(id),
    };
    Ok(())
}

async fn is_behind(context: &Context, repository: &Repository, run: &Run) -> Result<bool> {
    let (api, mr) = (repository.api().await?, context.mr_of(run)?);
    let is_ahead_on = async |item: Option<(ItemRef, u64)>, lost: Option<&str>| -> Result<bool> {
        let Some((item, after)) = item else { return Ok(false) };
        let notes = api.notes(item).await.or_else(|error| error.unless(ErrorKind::NotFound))?;
        Ok(traces(context, repository, &notes, after)?.are_ahead_of(run, lost))
    };
    let issue =
        run.assigned_issue().map_or(Ok(None), |it| context.store.read(|state| state.issue(run.vigne(), it.iid)))?;
    let own_item =
        issue.as_ref().map(|it| (ItemRef::Issue(it.iid), it.last_note())).or(run.request().map(|it| (it.on, it.note)));
    let found = tokio::try_join!(
        is_ahead_on(own_item, issue.as_ref().and_then(IssueWatch::lost_id)),
        is_ahead_on(mr.as_ref().map(|mr| (ItemRef::Mr(mr.iid), mr.last_note())), None),
        has_unknown_work(context, repository, run, mr.is_some_and(|mr| mr.branch == *run.branch()))
    )?;
    Ok(found != (false, false, false))
}

/// Whether the run's branch has a merge request or a commit of the bot's that is not on record.
async fn has_unknown_work(context: &Context, repository: &Repository, run: &Run, has_mr: bool) -> Result<bool> {
    let api = repository.api().await?;
    if !has_mr && let Some(mr) = api.mr_from(run.branch(), run.target()).await? {
        let description = api.mr_text(mr.iid).await?.description;
        let is_marked = repository.people.is_bot(&mr.author) && Marker::names_in(&description).next().is_some();
        if is_marked && !is_known(&description, &markers(context, repository)?) {
            return Ok(true);
        }
    }
    let branch = run.branch();
    let (log, own) = (run.branch_log(), [run.published(), run.base(), run.continued_from()]);
    let mut known: Vec<_> = own
        .into_iter()
        .flatten()
        .map(|sha| sha.as_str())
        .chain([&log.seen, &log.pushing].into_iter().flatten().map(String::as_str))
        .collect();
    if api.branch_tip(branch).await?.is_none_or(|tip| known.contains(&tip.as_str())) {
        return Ok(false);
    }
    let mirror = repository.fetch().await?;
    let mut others = mirror.remote_branches().await?;
    let Some(tip) = others.remove(branch.as_str()) else { return Ok(false) };
    // A person may have merged in a branch with other work of the bot's.
    known.extend(others.values().map(String::as_str));
    Ok(mirror.has_new_commits_by(&repository.session.identity().email, &tip, &known).await?)
}
