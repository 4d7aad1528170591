//! The merge request watcher.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pinard_forge::{ErrorKind, Landed, MergeRequest, MrState, MrView, PipelineStatus};
use pinard_policy::{
    Ci, Effect, Ending, Fingerprint, MrWatch, mr,
    mr::{AfterMerge, Context, Decision, Observation},
};
use pinard_runner::{Error, Repository, Result, recovery};
use pinard_types::{ItemRef, Sha, VigneName};

use super::{
    Listing, Poller, Tracked,
    due::Read,
    gates,
    queue::{Job, Poll, Priority},
    reading,
    reading::{Reading, Watch},
};

impl Poller {
    pub(super) async fn list_mrs(&self, listing: &mut Listing<'_>) -> Result<()> {
        let (runner, repositories) = (&*self.runner, self.repositories());
        let (runs, mut watches) = runner.store.read(|state| Ok((state.unreaped_runs()?, state.unreaped_mrs()?)))?;
        let runs: HashMap<_, _> = runs.iter().filter(|run| run.is_live()).map(|run| (run.id(), run)).collect();
        watches.retain(|watch| watch.is_tracked() && repositories.contains_key(&watch.vigne));
        let with_open_ones: BTreeSet<_> =
            watches.iter().filter(|watch| watch.is_open()).map(|watch| &watch.vigne).collect();
        let projects: Vec<_> =
            with_open_ones.into_iter().filter_map(|vigne| repositories[vigne].known_project()).collect();
        if listing.lists.mrs.is_none() && !projects.is_empty() {
            listing.lists.mrs = Some(listing.session.forge.own_open_mrs(&listing.session.bot, &projects).await?);
        }
        let open = listing.lists.mrs.as_deref().unwrap_or_default();
        let listed: HashMap<_, _> = open.iter().map(|mr| ((mr.project_id, mr.iid), mr)).collect();
        let mut awaiting = BTreeMap::<_, Vec<_>>::new();
        for watch in &watches {
            let (vigne, item, repository) = (&watch.vigne, ItemRef::Mr(watch.iid), &repositories[&watch.vigne]);
            let Some((run, project)) = runs.get(&watch.run).zip(repository.project_id()) else { continue };
            let own = listed.get(&(project, watch.iid)).copied();
            let people = &run.people(&repository.people);
            let context = Tracked { runner, schedules: &self.schedules, repository, run, people, watch }.context();
            let closings = own.map(|own| mr::close_duplicates(watch, own, open, context));
            closings.filter(|closings| !closings.is_empty()).map(|closings| runner.commit(closings)).transpose()?;

            listing.met.extend(reading::parts(vigne, item).into_iter().take(1));
            let fingerprint = if watch.is_open() { own.map(Fingerprint::from) } else { Some(unlisted()) };
            let issue = run.assigned_issue().map(|issue| issue.iid);
            match self.schedules.priority(vigne, item, fingerprint.as_ref(), runner.clock.now()) {
                Some(priority) => {
                    self.enqueue_mr(vigne, (watch.iid, issue), priority, fingerprint, Some(&listing.poll))
                }
                None if self.schedules.running(vigne, item).is_empty() => {}
                None => awaiting.entry(vigne).or_default().push((watch.iid, issue)),
            }
        }
        for (vigne, awaiting) in awaiting {
            listing.met.insert(format!("vigne {vigne}"));
            self.enqueue(listing.job(
                (vigne.clone(), None),
                Priority::News,
                Reading { awaiting, ..Reading::default() },
            ));
        }
        Ok(())
    }

    fn enqueue_mr(
        &self,
        vigne: &VigneName,
        (iid, issue): (u64, Option<u64>),
        priority: Priority,
        listed: Option<Fingerprint>,
        poll: Option<&Poll>,
    ) {
        self.enqueue(Job {
            key: (vigne.clone(), Some(ItemRef::Mr(iid))),
            priority,
            after: issue.map(|issue| (vigne.clone(), Some(ItemRef::Issue(issue)))),
            poll: poll.cloned(),
            work: Reading { watch: Some(listed.map_or(Watch::Unlisted, Watch::Mr)), ..Reading::default() },
        });
    }

    /// Finds the vigne's project, and asks in one go which of the merge requests' pipelines may have ended.
    pub(super) async fn poll_vigne(
        &self,
        repository: &Repository,
        awaiting: Vec<(u64, Option<u64>)>,
        poll: Option<&Poll>,
    ) -> Result<()> {
        let (api, vigne) = (repository.api().await?, &repository.vigne.name);
        let pipelines_of = |(iid, _): &(u64, _)| self.schedules.running(vigne, ItemRef::Mr(*iid));
        // In doubt each is read, and then says what is wrong.
        let running =
            api.still_running(&awaiting.iter().flat_map(pipelines_of).collect::<Vec<_>>()).await.unwrap_or_default();
        for mr in awaiting.into_iter().filter(|mr| pipelines_of(mr).iter().any(|id| !running.contains(id))) {
            self.schedules.mark_due(vigne, ItemRef::Mr(mr.0));
            self.enqueue_mr(vigne, mr, Priority::Routine, None, poll);
        }
        Ok(())
    }

    pub(super) async fn poll_mr(&self, repository: &Repository, iid: u64, listed: Watch) -> Result<()> {
        let (runner, vigne) = (&*self.runner, &repository.vigne.name);
        let Some(watch) = &runner.store.read(|state| state.watch_of_mr(vigne, iid))?.filter(MrWatch::is_tracked) else {
            return Ok(());
        };
        let run = &runner.run(&watch.run)?;
        if !run.is_live() {
            return Ok(());
        }
        let tracked = Tracked {
            runner,
            schedules: &self.schedules,
            repository,
            run,
            people: &run.people(&repository.people),
            watch,
        };
        let (item, began) = (ItemRef::Mr(iid), runner.clock.now());
        let is_due = |fingerprint: &Fingerprint| self.schedules.begin(vigne, item, fingerprint, began);
        let commit = |decision: Decision, fingerprint, running| {
            let urgency = decision.urgency;
            runner.commit(decision.into_effects())?;
            self.schedules.finish(vigne, item, Read { fingerprint, urgency, running, began });
            Ok(())
        };
        if !watch.is_open() {
            return if is_due(&unlisted()) {
                commit(Box::pin(tracked.decide_after_merge()).await?, unlisted(), vec![])
            } else {
                Ok(())
            };
        }
        let listed = if let Watch::Mr(fingerprint) = listed { Some(fingerprint) } else { None };
        if listed.as_ref().is_some_and(|fingerprint| !is_due(fingerprint)) {
            return Ok(());
        }
        let Some(mr) = repository.api().await?.mr(iid).await? else {
            // A forge says the same of a merge request whose project we may no longer see.
            repository.refresh().await?;
            return runner.commit(mr::vanished(watch, tracked.context()).into_effects());
        };
        if listed.is_none() && !is_due(&(&mr).into()) {
            return Ok(());
        }
        let (fingerprint, head) = (listed.unwrap_or_else(|| (&mr).into()), mr.sha.clone());
        let observation = Box::pin(tracked.observe(mr)).await?;
        if recovery::traces(runner, repository, observation.view.notes(), watch.last_note())?.are_ahead_of(run, None) {
            return runner.commit([Effect::Reap { run: run.id().clone(), ending: Ending::Superseded }]);
        }
        let mut decision = mr::decide(watch, &observation, tracked.context());
        if let Some(permit) = decision.permit.take() {
            Box::pin(tracked.merge(&permit, &observation.view.mr, &mut decision)).await?;
        }
        pinard_runner::memory::save_lessons(runner, run, &decision.proven_lessons(run, &head))?;
        let running = observation.view.pipelines.iter().filter(|it| it.status == PipelineStatus::Running);
        commit(decision, fingerprint, running.map(|it| it.id).collect())
    }
}

/// That of one which is merged, and so in no list.
fn unlisted() -> Fingerprint {
    (&MergeRequest::default()).into()
}

impl Tracked<'_> {
    /// Reads no more than the decision will need.
    async fn observe(self, mr: MergeRequest) -> Result<Observation> {
        let (repository, api) = (self.repository, self.repository.api().await?);
        if mr.state != MrState::Open {
            return Ok(Observation { view: MrView { mr, ..MrView::default() }, ..Observation::default() });
        }
        let mut last = self.watch.last_read();
        last.may_have_a_car |=
            repository.vigne.auto_merge && mr.merge_user.as_ref().is_some_and(|it| repository.people.is_bot(it));
        let mut observation = Observation { view: api.view(mr, last, repository).await?, ..Observation::default() };
        repository
            .find_edits(observation.view.discussions.iter_mut().flat_map(|thread| &mut thread.notes).collect())
            .await?;
        if let Some(refusal) = hidden(Box::pin(self.read_failures(&mut observation)).await)?.err() {
            (observation.view.hidden, observation.view.pipelines) = (Some(refusal), vec![]);
        }
        let ci = Ci::of(&observation.view.pipelines);
        let comments = self.watch.new_comments(&observation.view.discussions, &repository.people);
        let authors: Vec<_> = comments.into_iter().flat_map(|(_, note)| note.writers()).cloned().collect();
        let may_merge = ci == Ci::Green && repository.vigne.auto_merge;
        let evidence =
            async { if may_merge { self.evidence(&mut observation.view).await.map(Some) } else { Ok(None) } };
        (observation.evidence, observation.roles) = tokio::try_join!(evidence, repository.roles(authors.clone()))?;
        let reviewers = observation.evidence.iter().flat_map(|evidence| mr::people_behind(&observation.view, evidence));
        let reviewers = reviewers.filter(|user| authors.iter().all(|author| author.id != user.id)).cloned().collect();
        observation.roles.extend(repository.roles(reviewers).await?);
        if self.watch.has_answers(&observation.view.discussions, &repository.people) {
            observation.gates = gates::of(self.runner, repository, self.run, &observation.view.discussions)?;
        }
        let approved = observation.evidence.as_ref().is_some_and(|evidence| evidence.change_approved);
        if approved
            || matches!(ci, Ci::Failed | Ci::Cancelled)
            || observation.has_conflict()
            || observation.may_have_moved_under(self.run)
        {
            observation.tip = api.branch_tip(&observation.view.mr.source_branch).await?;
        }
        Ok(observation)
    }

    async fn read_failures(self, observation: &mut Observation) -> Result<()> {
        let MrView { mr, pipelines, car, train_pipeline, .. } = &mut observation.view;
        if Ci::of(pipelines) == Ci::Failed {
            observation.failure = self.failure(pipelines, &mr.sha).await?;
        }
        let is_dropped = self.watch.may_be_on_train() && car.is_none();
        if let Some(train) = train_pipeline.clone().filter(|train| is_dropped && train.status == PipelineStatus::Failed)
        {
            observation.train_failure = self.failure(&mut [train], &mr.sha).await?;
        }
        Ok(())
    }

    async fn decide_after_merge(self) -> Result<Decision> {
        // The grace has to be over before the last look begins.
        let (watch, context) = (self.watch, self.context());
        Ok(match hidden(self.observe_after_merge(context).await)? {
            Ok((Some(commit), observation)) => mr::after_merge(&watch.landed_as(commit), &observation, context),
            Ok((None, observation)) => mr::after_merge(watch, &observation, context),
            Err(refusal) => mr::hidden_after_merge(watch, &refusal, context),
        })
    }

    /// The commit that the target was tested at, if that is not the merge's, and its pipelines.
    async fn observe_after_merge(self, context: Context<'_>) -> Result<(Option<Sha>, Vec<AfterMerge>)> {
        let Some(merge) = self.watch.landing(context) else { return Ok(Default::default()) };
        let Landed { tested_as, pipelines } =
            self.repository.api().await?.pipelines_after(merge, self.repository).await?;
        let mut observation = vec![];
        for mut pipeline in pipelines {
            let failure = match pipeline.status {
                PipelineStatus::Failed => {
                    self.failure(std::slice::from_mut(&mut pipeline), tested_as.as_ref().unwrap_or(merge.sha)).await?
                }
                _ => None,
            };
            observation.push(AfterMerge { is_tag: *merge.target != *pipeline.git_ref, pipeline, failure });
        }
        Ok((tested_as, observation))
    }
}

/// What was `read` of pipelines, or else the forge's refusal to show them.
fn hidden<T>(read: Result<T>) -> Result<std::result::Result<T, String>> {
    match read {
        Err(Error::Forge(error)) if error.kind == ErrorKind::Hidden => Ok(Err(error.message)),
        read => read.map(Ok),
    }
}
