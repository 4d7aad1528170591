//! The issue watcher.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Instant,
};

use pinard_config::read_parcelles;
use pinard_forge::{Issue, MrState, Timeline};
use pinard_policy::{
    Fingerprint, Gates, IssueWatch, Run, Urgency, issue,
    issue::{Context, Observation},
    route::Parcelle,
};
use pinard_runner::{Error, Order, Repository, Result, Runner, recovery};
use pinard_types::ItemRef;

use super::{
    Listing, Poller,
    due::Read,
    gates, lost,
    queue::Priority,
    reading,
    reading::{Reading, Watch},
};

/// An issue in detail, with what the store knew of it just afterwards.
pub(crate) struct Observed {
    pub observation: Observation,
    pub watch: Option<IssueWatch>,
    pub run: Option<Run>,
}

impl Observed {
    pub fn context<'a>(
        &'a self,
        runner: &Runner,
        repository: &'a Repository,
        parcelles: &'a [Parcelle],
    ) -> Context<'a> {
        let Repository { vigne, people, .. } = repository;
        Context {
            vigne: &vigne.name,
            repo: &vigne.repo,
            people,
            parcelles,
            run: self.run.as_ref(),
            now: runner.clock.now(),
        }
    }
}

impl Poller {
    pub(super) async fn list_issues(&self, listing: &mut Listing<'_>) -> Result<()> {
        let (runner, repositories, asked) = (&self.runner, self.repositories(), Instant::now());
        let Listing { session, lists, .. } = listing;
        lists.check(&*session.forge, runner.clock.now()).await?;
        let listed = match &lists.issues {
            Some(issues) => issues.clone(),
            None => {
                let projects: Vec<_> = repositories.values().filter_map(|it| it.known_project()).collect();
                lists.issues.insert(session.forge.assigned_issues(&projects).await?).clone()
            }
        };
        // An issue that has left the list is read singly: a list is no proof that something is gone.
        let (runs, waiting) = runner.store.read(|state| Ok((state.unreaped_runs()?, state.waiting_issues()?)))?;
        let followed: BTreeSet<_> =
            runs.into_iter().filter_map(|run| Some((run.vigne().clone(), run.assigned_issue()?.iid))).collect();
        let waiting = waiting.into_iter().map(|watch| (watch.vigne, watch.iid));
        let mut issues: BTreeMap<_, _> = followed.iter().cloned().chain(waiting).map(|key| (key, None)).collect();
        // Of two vignes with one project, the first has its issues.
        let vignes: HashMap<_, _> =
            repositories.iter().rev().filter_map(|(name, repository)| Some((repository.project_id()?, name))).collect();
        for issue in listed {
            if let Some(&vigne) = vignes.get(&issue.project_id) {
                issues.insert((vigne.clone(), issue.iid), Some(issue));
            }
        }
        for (key, listed) in issues.into_iter().filter(|((vigne, _), _)| repositories.contains_key(vigne)) {
            let (is_followed, (vigne, iid)) = (followed.contains(&key), key);
            let (item, fingerprint) = (ItemRef::Issue(iid), listed.as_ref().map(Fingerprint::from));
            listing.met.extend(reading::parts(&vigne, item).into_iter().take(1));
            let Some(priority) = self.schedules.priority(&vigne, item, fingerprint.as_ref(), runner.clock.now()) else {
                continue;
            };
            // After a restart every issue is read, and new work should not wait for that.
            let is_new = !is_followed && runner.store.read(|state| state.issue(&vigne, iid))?.is_none();
            let watch = Some(listed.map_or(Watch::Unlisted, |issue| Watch::Issue(issue.into(), asked)));
            let priority = if is_new { Priority::News } else { priority };
            self.enqueue(listing.job((vigne, Some(item)), priority, Reading { watch, ..Reading::default() }));
        }
        Ok(())
    }

    pub(super) async fn poll_issue(&self, repository: &Repository, iid: u64, listed: Watch) -> Result<()> {
        let (runner, vigne) = (&self.runner, &repository.vigne.name);
        let lock = self.schedules.lock_issue(vigne, iid).await;
        let (item, began) = (ItemRef::Issue(iid), runner.clock.now());
        let issue = match listed {
            Watch::Issue(issue, asked) if !lock.was_held_since(asked) => Some(*issue),
            _ => repository.api().await?.issue(iid).await?,
        };
        let Some(issue) = issue else {
            // The forge says the same of an issue whose project we may no longer see.
            repository.refresh().await?;
            return runner.change(|state| {
                state.apply(issue::vanished(state.issue(vigne, iid)?, state.run_of_issue(vigne, iid)?.as_ref()))
            });
        };
        let fingerprint = Fingerprint::from(&issue);
        if self.schedules.begin(vigne, item, &fingerprint, began) {
            let urgency = decide(runner, repository, issue).await?.unwrap_or(Urgency::EveryPoll);
            self.schedules.finish(vigne, item, Read { fingerprint, urgency, running: vec![], began });
        }
        Ok(())
    }
}

/// Reads an issue afresh, and commits what follows from it. None if it is changing, so that nothing can be decided.
pub(super) async fn decide(runner: &Runner, repository: &Repository, issue: Issue) -> Result<Option<Urgency>> {
    // An assignment takes several requests, and what the forge shows between them means nothing.
    let iid = issue.iid;
    let is_being_assigned = || runner.store.read(|state| state.is_being_assigned(&repository.vigne.name, iid));
    if is_being_assigned()? {
        return Ok(None);
    }
    let Some(observed) = Box::pin(observe(runner, repository, issue)).await? else { return Ok(None) };
    if is_being_assigned()? {
        return Ok(None);
    }
    let is_live = observed.run.as_ref().is_some_and(Run::is_live);
    let parcelles = if is_live { vec![] } else { parcelles(runner)? };
    let mut decision =
        issue::decide(observed.watch.as_ref(), &observed.observation, observed.context(runner, repository, &parcelles));
    if let Some(route) = decision.ready.take() {
        let (issue, requester) = (&observed.observation.issue, observed.observation.requester(&repository.people));
        let (order, last) = (Order::new(repository, Some(issue), route, requester), observed.run.as_ref());
        let started = match decision.unfinished().cloned() {
            Some(run) => Box::pin(lost::go_on(runner, repository, order, &run, last, &mut decision)).await,
            None => order.plan(runner, repository).await.map(|run| decision.start(run.into(), last)),
        };
        match started {
            Ok(()) => {}
            Err(Error::Action(problem)) => decision.hold(&problem.to_string(), &repository.people),
            Err(error) => return Err(error),
        }
    }
    if let Some(run) = observed.run.as_ref().filter(|_| is_live && decision.withholds) {
        runner.screen_comments(run, &observed.observation.notes).await?;
    }
    let urgency = decision.urgency;
    runner.commit(decision.into_effects())?;
    Ok(Some(urgency))
}

/// The parcelles, whose files may be edited at any time.
pub(super) fn parcelles(runner: &Runner) -> Result<Vec<Parcelle>> {
    Ok(read_parcelles(&runner.vignoble, &mut vec![])?)
}

/// The details of `issue`; none if it changed while they were read, so that the parts may not fit together.
pub(crate) async fn observe(runner: &Runner, repository: &Repository, issue: Issue) -> Result<Option<Observed>> {
    let (api, vigne, iid) = (repository.api().await?, &repository.vigne.name, issue.iid);
    let Timeline { mut notes, label_events, last_edit } = api.timeline(iid).await?;
    repository.find_edits(notes.iter_mut().collect()).await?;
    let (watch, run) = runner.store.read(|state| Ok((state.issue(vigne, iid)?, state.run_of_issue(vigne, iid)?)))?;
    let requests = runner.store.read(|state| state.runs_of_requests(vigne, ItemRef::Issue(iid)))?;
    let a_request_asks = requests.iter().any(|run| run.is_live() && run.activity().gate.is_some());
    let traces = recovery::traces(runner, repository, &notes, watch.as_ref().map_or(0, IssueWatch::last_note))?;
    let mut observed = Observed {
        observation: Observation {
            issue,
            notes,
            label_events,
            last_edit,
            a_request_asks,
            traces,
            ..Observation::default()
        },
        watch,
        run,
    };

    let Observed { observation, watch, run } = &observed;
    let roles = repository
        .roles(observation.people_who_matter(watch.as_ref(), observed.context(runner, repository, &[])))
        .await?;
    let live = run.as_ref().filter(|run| run.is_live());
    // The issue was read first, so it is older than its notes and than the run. That must start and stop nothing.
    if (live.is_none() || observation.may_stop_its_run(watch.as_ref(), &repository.people))
        && !api.issue(iid).await?.is_some_and(|now| observation.still_holds(&now))
    {
        return Ok(None);
    }
    let mut merged = false;
    // A merge may close the issue, so the merge request is read after it.
    if let Some(run) = live.filter(|_| !observation.asks_for_work(&repository.people)) {
        for mr in runner.store.read(|state| state.mrs_of(run.id()))? {
            merged |= mr.is_merged()
                || api.mr(mr.iid).await?.is_some_and(|mr| matches!(mr.state, MrState::Merged | MrState::Merging));
        }
    }
    let (mut gates, mut question) = (Gates::default(), None);
    let note_of = |key: &str| pinard_runner::outbox::note_of(runner, &repository.session.bot, key, &observation.notes);
    if let Some(key) = live.and_then(Run::open_question) {
        question = key.map_or(Ok(Some(0)), note_of)?;
    }
    if let Some(run) =
        live.filter(|_| observation.has_answers(watch.as_ref(), observed.context(runner, repository, &[])))
    {
        gates = gates::of(runner, repository, run, &api.discussions(ItemRef::Issue(iid)).await?)?;
    }
    observed.observation = Observation { roles, merged, gates, question, ..observed.observation };
    Ok(Some(observed))
}
