//! Reading the requests under one issue or merge request, and acting on them.

mod start;

use jiff::Timestamp;
use pinard_forge::{Edit, EditHistory, MergeRequest, MrState, Roles};
use pinard_policy::{
    Conversation, Gates, IssueWatch, MrWatch, Run, Write, request,
    request::{Context, Item, Observation},
};
use pinard_runner::{Error, Repository, Result, Runner, recovery};
use pinard_types::ItemRef;

use super::gates;

/// What the store knows of the runs that have to do with an item.
struct Known {
    requests: Vec<Run>,
    own_run: Option<Run>,
    issue_watch: Option<IssueWatch>,
    mr_watch: Option<MrWatch>,
}

impl Known {
    fn read(runner: &Runner, Conversation { vigne, on, .. }: &Conversation) -> Result<Self> {
        Ok(runner.store.read(|state| {
            let (own_run, issue_watch, mr_watch) = match *on {
                ItemRef::Issue(iid) => {
                    let run = state.run_of_issue(vigne, iid)?;
                    let mr_watch = run.as_ref().map_or(Ok(None), |run| state.mr_of(run.id()))?;
                    (run, state.issue(vigne, iid)?, mr_watch)
                }
                ItemRef::Mr(iid) => {
                    let watch = state.watch_of_mr(vigne, iid)?;
                    (watch.as_ref().map_or(Ok(None), |watch| state.run(&watch.run))?, None, watch)
                }
            };
            Ok(Self { requests: state.runs_of_requests(vigne, *on)?, own_run, issue_watch, mr_watch })
        })?)
    }

    fn context<'a>(&'a self, runner: &Runner, repository: &'a Repository, since: Timestamp) -> Context<'a> {
        Context {
            people: &repository.people,
            since,
            requests: &self.requests,
            own_run: self.own_run.as_ref(),
            issue_watch: self.issue_watch.as_ref(),
            mr_watch: self.mr_watch.as_ref(),
            now: runner.clock.now(),
        }
    }
}

/// Commits all that follows from the item's new notes. `item` has been read before them, so they tell of all its edits.
pub(super) async fn read(
    runner: &Runner,
    repository: &Repository,
    mut conversation: Conversation,
    item: Item,
    since: Timestamp,
) -> Result<()> {
    let mut known = Known::read(runner, &conversation)?;
    let mut observed = observe(repository, &conversation, item, known.context(runner, repository, since)).await?;
    let traces = recovery::traces(runner, repository, observed.notes(), conversation.last_note())?;
    if let Some(up_to) = traces.read_up_to(observed.notes()) {
        conversation.pass_over(&observed.discussions, up_to, &repository.people);
    }
    // Nothing watches the merge request of a run that has ended, and a person may have finished it since.
    let mut mr_has_ended = false;
    if let (Item::Issue(..), Some(run), Some(watch)) = (&observed.item, &known.own_run, &known.mr_watch)
        && !run.is_live()
        && watch.is_open()
    {
        mr_has_ended = repository.api().await?.mr(watch.iid).await?.is_none_or(|mr| mr.state != MrState::Open);
    }
    loop {
        known = Known::read(runner, &conversation)?;
        known.mr_watch.take_if(|_| mr_has_ended);
        let context = known.context(runner, repository, since);
        if let Some(run) = context.asking_run() {
            observed.gates = gates::of(runner, repository, run, &observed.discussions)?;
        }
        let mut decision = request::decide(&conversation, &observed, context);
        let Some(ready) = decision.ready.take() else { return runner.commit(decision.into_effects()) };
        match Box::pin(start::plan(runner, repository, &ready, &observed, context)).await {
            Ok(Some(effects)) => decision.started(&ready, effects),
            Ok(None) => return runner.commit(decision.into_effects()),
            Err(Error::Action(why)) => decision.refuse(&ready, &why.to_string()),
            Err(error) => return Err(error),
        }
        conversation = decision.conversation().clone();
        runner.commit(decision.into_effects())?;
    }
}

/// Until the outbox has its answer, a run's own merge request would pass for a person's.
pub(super) fn is_being_opened(runner: &Runner, repository: &Repository, item: &Item) -> Result<bool> {
    let Item::Mr(mr @ MergeRequest { is_from_fork: false, .. }) = item else { return Ok(false) };
    let opens_it = |write: &Write| matches!(write, Write::OpenMr(new) if *new.source == *mr.source_branch);
    let pending = runner.store.read(|state| state.pending_entries())?;
    Ok(pending.iter().any(|entry| entry.vigne == repository.vigne.name && opens_it(&entry.write)))
}

async fn observe(
    repository: &Repository,
    conversation: &Conversation,
    item: Item,
    context: Context<'_>,
) -> Result<Observation> {
    let api = repository.api().await?;
    let mut discussions = api.discussions(conversation.on).await?;
    repository.find_edits(discussions.iter_mut().flat_map(|thread| &mut thread.notes).collect()).await?;
    let mut observed = Observation { item, discussions, roles: Roles::new(), gates: Gates::default() };
    let people = observed.people_who_matter(conversation, context);
    if let (Item::Issue(issue, last_edit), false) = (&mut observed.item, people.is_empty())
        && issue.edit_history != EditHistory::Known
    {
        let timeline = api.timeline(issue.iid).await?;
        *last_edit = timeline.last_edit;
        for note in
            observed.discussions.iter_mut().flat_map(|thread| &mut thread.notes).filter(|it| it.edit == Edit::Never)
        {
            note.edit = timeline.notes.iter().find(|it| it.id == note.id).map_or(Edit::Never, |it| it.edit.clone());
        }
    }
    // An approver may be a bot, and no bot gets an answer.
    for user in people.iter().filter(|user| !repository.people.needs_role(user)) {
        if repository.is_automated(user).await? == Some(true) {
            observed.mark_as_a_bot(user.id);
        }
    }
    observed.roles = repository.roles(people).await?;
    Ok(observed)
}
