//! The issue watcher.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use pinard_config::read_parcelles;
use pinard_forge_gitlab::Thread;
use pinard_policy::{
    Glance, Noteable, Run, Urgency,
    issue::{self, AskedGate, Context, IssueWatch, Seen},
    route::Parcelle,
};
use pinard_types::{
    action::Comment,
    gitlab::{Issue, Note},
};

use crate::{
    answer,
    error::{Error, Result},
    estate::Estate,
    outbox,
    runs::{self, Order},
    site::Site,
};

/// An issue in detail, with what the store knew of it just afterwards.
pub(crate) struct Observed {
    pub seen: Seen,
    pub watch: Option<IssueWatch>,
    pub run: Option<Run>,
}

impl Observed {
    pub fn context<'a>(&'a self, estate: &Estate, site: &'a Site, parcelles: &'a [Parcelle]) -> Context<'a> {
        let Site { vigne, people, .. } = site;
        Context {
            vigne: &vigne.name,
            repo: &vigne.repo,
            people,
            parcelles,
            run: self.run.as_ref(),
            now: estate.clock.now(),
        }
    }
}

impl Estate {
    /// The comments that the run's agents may read, and how many they may not, which its status note then shows.
    pub async fn screen_comments(self: &Arc<Self>, run: &Run, notes: &[Note]) -> Result<(Vec<Comment>, u64)> {
        let site = self.site(&run.vigne)?;
        let (comments, withheld) = issue::readable_comments(notes, &site.people, &site.roles_of(notes).await?);
        // The poll and `read_issue` both count, and the older list may arrive last.
        self.update_run(&run.id, |run| run.withheld = run.withheld.max(withheld))?;
        Ok((comments, withheld))
    }
}

pub(super) async fn poll(estate: &Arc<Estate>) -> Result<()> {
    let current = estate.current();
    let listed = current.gitlab.assigned_issues().await?;
    // An issue that has left the list is read singly: a list is no proof that something is gone.
    let (runs, waiting) = estate.store.read(|state| Ok((state.unreaped_runs()?, state.waiting_issues()?)))?;
    let followed: BTreeSet<_> = runs.into_iter().filter_map(|run| Some((run.vigne, run.issue?.iid))).collect();
    let waiting = waiting.into_iter().map(|watch| (watch.vigne, watch.iid));
    let mut issues: BTreeMap<_, _> = followed.iter().cloned().chain(waiting).map(|key| (key, None)).collect();
    // Of two vignes with one project, the first has its issues.
    let vignes: HashMap<_, _> =
        current.sites.iter().rev().filter_map(|(name, site)| Some((site.project_id()?, name))).collect();
    for issue in listed {
        if let Some(&vigne) = vignes.get(&issue.project_id) {
            issues.insert((vigne.clone(), issue.iid), Some(issue));
        }
    }
    // After a restart every issue is read, and new work should not wait for that.
    let mut issues = Vec::from_iter(issues);
    issues.sort_by_cached_key(|(key, _)| followed.contains(key));
    let polls = issues.into_iter().filter_map(|((vigne, iid), listed)| {
        Some((format!("{vigne}#{iid}"), (current.sites.get(&vigne)?.clone(), iid, listed)))
    });
    let poll = |(site, iid, listed): (Arc<Site>, _, _)| async move { poll_one(estate, &site, iid, listed).await };
    super::each(estate, polls.collect(), poll).await;
    Ok(())
}

async fn poll_one(estate: &Arc<Estate>, site: &Site, iid: u64, listed: Option<Issue>) -> Result<()> {
    let (vigne, item, began) = (&site.vigne.name, Noteable::Issue(iid), estate.clock.now());
    let issue = match listed {
        None => site.api().await?.issue(iid).await?,
        listed => listed,
    };
    let Some(issue) = issue else {
        // GitLab says the same of an issue whose project we may no longer see.
        site.refresh().await?;
        return estate.change(|state| {
            state.apply(issue::vanished(state.issue(vigne, iid)?, state.run_of_issue(vigne, iid)?.as_ref()))
        });
    };
    let glance = Glance::from(&issue);
    if estate.paces.begin(vigne, item, &glance, began) {
        let urgency = decide(estate, site, issue).await?.unwrap_or(Urgency::EveryPoll);
        estate.paces.finish(vigne, item, glance, urgency, began);
    }
    Ok(())
}

/// Reads an issue afresh, and commits what follows from it. None if it is changing, so that nothing can be decided.
pub(super) async fn decide(estate: &Arc<Estate>, site: &Site, issue: Issue) -> Result<Option<Urgency>> {
    // An assignment takes several requests, and what GitLab shows between them means nothing.
    let iid = issue.iid;
    let is_being_assigned = || estate.store.read(|state| state.is_being_assigned(&site.vigne.name, iid));
    if is_being_assigned()? {
        return Ok(None);
    }
    let Some(observed) = Box::pin(observe(estate, site, issue)).await? else { return Ok(None) };
    if is_being_assigned()? {
        return Ok(None);
    }
    let is_live = observed.run.as_ref().is_some_and(Run::is_live);
    let parcelles = if is_live { vec![] } else { parcelles(estate)? };
    let mut decision =
        issue::decide(observed.watch.as_ref(), &observed.seen, observed.context(estate, site, &parcelles));
    if let Some(route) = decision.ready.take() {
        match runs::plan(estate, site, Order::for_issue(site, &observed.seen.issue, route)).await {
            Ok(run) => decision.start(run, observed.run.as_ref()),
            Err(Error::Action(problem)) => decision.hold(&problem.to_string(), &site.people),
            Err(error) => return Err(error),
        }
    }
    if let Some(run) = observed.run.as_ref().filter(|_| is_live && decision.withholds) {
        estate.screen_comments(run, &observed.seen.notes).await?;
    }
    let urgency = decision.urgency;
    estate.commit(decision.into_effects())?;
    Ok(Some(urgency))
}

/// The parcelles, whose files may be edited at any time.
fn parcelles(estate: &Estate) -> Result<Vec<Parcelle>> {
    Ok(read_parcelles(&estate.vignoble, &mut vec![])?)
}

/// The details of `issue`; none if it changed while they were read, so that the parts may not fit together.
pub(crate) async fn observe(estate: &Estate, site: &Site, issue: Issue) -> Result<Option<Observed>> {
    let (api, vigne, iid) = (site.api().await?, &site.vigne.name, issue.iid);
    let (notes, label_events) =
        tokio::try_join!(site.notes(Thread::Issue(iid)), async { Ok(api.label_events(iid).await?) })?;
    let (watch, run) = estate.store.read(|state| Ok((state.issue(vigne, iid)?, state.run_of_issue(vigne, iid)?)))?;
    let mut observed = Observed { seen: Seen { issue, notes, label_events, ..Seen::default() }, watch, run };

    let Observed { seen, watch, run } = &observed;
    let roles = site.roles(seen.people_who_matter(watch.as_ref(), observed.context(estate, site, &[]))).await?;
    let live = run.as_ref().filter(|run| run.is_live());
    // The issue was read first, so it is older than its notes and than the run. That must start and stop nothing.
    if (live.is_none() || seen.may_stop_its_run(watch.as_ref(), &site.people))
        && !api.issue(iid).await?.is_some_and(|now| seen.still_holds(&now))
    {
        return Ok(None);
    }
    let mut merged = false;
    // A merge may close the issue, so the merge request is read after it.
    if let Some(run) = live.filter(|_| !seen.asks_for_work(&site.people)) {
        for mr in estate.store.read(|state| state.mrs_of(&run.id))? {
            merged |=
                mr.is_merged() || api.mr(mr.iid).await?.is_some_and(|mr| matches!(&*mr.state, "merged" | "locked"));
        }
    }
    let (mut gates, mut threads, mut question) = (vec![], BTreeMap::new(), None);
    if let Some(run) = live.filter(|run| run.asked) {
        question = run.question.as_ref().map_or(Ok(Some(0)), |key| outbox::note_of(estate, key, &seen.notes))?;
    }
    if let Some(run) = live.filter(|_| seen.has_answers(watch.as_ref(), observed.context(estate, site, &[]))) {
        for open in answer::open_gates(&estate.vignoble, run) {
            gates.push(AskedGate { note: outbox::note_of(estate, &run.gate_note_key(&open), &seen.notes)?, open });
        }
        for thread in api.issue_discussions(iid).await? {
            threads.extend(thread.notes.iter().filter_map(|note| Some((note.id, thread.notes.first()?.id))));
        }
    }
    let clock_skew = estate.current().gitlab.answered_at().map(|theirs| theirs.duration_since(estate.clock.now()));
    let clock_skew = clock_skew.unwrap_or_default();
    observed.seen = Seen { roles, merged, gates, threads, question, clock_skew, ..observed.seen };
    Ok(Some(observed))
}
