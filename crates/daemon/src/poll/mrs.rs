//! The merge request watcher.

use std::collections::{BTreeSet, HashMap};

use pinard_forge::{ErrorKind, Landed, MergeRequest, MrState, MrView, PipelineStatus};
use pinard_policy::{
    Ci, Fingerprint, Run, Stage, mr,
    mr::{AfterMerge, Context, Decision, Observation},
};
use pinard_runner::{Error, Result, Session};
use pinard_types::{ItemRef, Sha};

use super::{Lists, Poller, Tracked, gates};

impl Poller {
    pub(super) async fn poll_mrs(&self, session: &Session, lists: &mut Lists) -> Result<()> {
        let (runner, repositories) = (&*self.runner, self.repositories());
        let (runs, mut watches) = runner.store.read(|state| Ok((state.unreaped_runs()?, state.unreaped_mrs()?)))?;
        let with_people = |run: &Run| Some((run.id().clone(), run.people(&repositories.get(run.vigne())?.people)));
        let people: HashMap<_, _> = runs.iter().filter_map(with_people).collect();
        let runs: HashMap<_, _> = runs.iter().filter(|run| run.is_live()).map(|run| (run.id(), run)).collect();
        watches.retain(|watch| watch.is_tracked() && repositories.contains_key(&watch.vigne));
        let with_open_ones: BTreeSet<_> =
            watches.iter().filter(|watch| watch.is_open()).map(|watch| &watch.vigne).collect();
        let projects: Vec<_> =
            with_open_ones.into_iter().filter_map(|vigne| repositories[vigne].known_project()).collect();
        if lists.mrs.is_none() && !projects.is_empty() {
            lists.mrs = Some(session.forge.own_open_mrs(&session.bot, &projects).await?);
        }
        let open = lists.mrs.as_deref().unwrap_or_default();
        let listed: HashMap<_, _> = open.iter().map(|mr| ((mr.project_id, mr.iid), mr)).collect();
        let polls = watches.iter().filter_map(|watch| {
            let (run, people) = runs.get(&watch.run).zip(people.get(&watch.run))?;
            let tracked = Tracked { runner, repository: &repositories[&watch.vigne], run, people, watch };
            let listed = listed.get(&(tracked.repository.project_id()?, watch.iid)).copied();
            Some((format!("{}!{}", watch.vigne, watch.iid), (tracked, listed)))
        });
        let polls: Vec<_> = polls.collect();
        for (_, (tracked, own)) in &polls {
            let closings = own.map(|own| mr::close_duplicates(tracked.watch, own, open, tracked.context()));
            closings.filter(|closings| !closings.is_empty()).map(|closings| runner.commit(closings)).transpose()?;
        }
        self.each(polls, |(tracked, listed)| self.poll_mr(tracked, listed.cloned())).await;
        Ok(())
    }

    async fn poll_mr(&self, tracked: Tracked<'_>, listed: Option<MergeRequest>) -> Result<()> {
        let Tracked { runner, repository, run, watch, .. } = tracked;
        let (item, began) = (ItemRef::Mr(watch.iid), runner.clock.now());
        let is_due = |mr: &MergeRequest| self.schedules.begin(&watch.vigne, item, &mr.into(), began);
        let commit = |decision: Decision, fingerprint| {
            let urgency = decision.urgency;
            runner.commit(decision.into_effects())?;
            self.schedules.finish(&watch.vigne, item, fingerprint, urgency, began);
            Ok(())
        };
        if let Stage::Merged { .. } = watch.stage {
            // No list shows it any more.
            let unlisted = &MergeRequest::default();
            return if is_due(unlisted) {
                commit(Box::pin(tracked.decide_after_merge()).await?, unlisted.into())
            } else {
                Ok(())
            };
        }
        if listed.as_ref().is_some_and(|mr| !is_due(mr)) {
            return Ok(());
        }
        let Some(mr) = repository.api().await?.mr(watch.iid).await? else {
            // A forge says the same of a merge request whose project we may no longer see.
            repository.refresh().await?;
            return runner.commit(mr::vanished(watch, tracked.context()).into_effects());
        };
        if listed.is_none() && !is_due(&mr) {
            return Ok(());
        }
        let (fingerprint, head) = (Fingerprint::from(listed.as_ref().unwrap_or(&mr)), mr.sha.clone());
        let observation = Box::pin(tracked.observe(mr)).await?;
        let mut decision = mr::decide(watch, &observation, tracked.context());
        if let Some(permit) = decision.permit.take() {
            Box::pin(tracked.merge(&permit, &observation.view.mr, &mut decision)).await?;
        }
        pinard_runner::memory::save_lessons(runner, run, &decision.proven_lessons(run, &head))?;
        commit(decision, fingerprint)
    }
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
        if ci == Ci::Green && repository.vigne.auto_merge {
            observation.evidence = Some(self.evidence(&mut observation.view).await?);
        }
        let comments = self.watch.new_comments(&observation.view.discussions, &repository.people);
        let reviewers = observation.evidence.iter().flat_map(|evidence| mr::people_behind(&observation.view, evidence));
        let authors = comments.into_iter().flat_map(|(_, note)| note.writers()).chain(reviewers).cloned().collect();
        observation.roles = repository.roles(authors).await?;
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
