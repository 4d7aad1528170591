//! The merge request watcher.

use std::{collections::HashMap, sync::Arc};

use pinard_policy::{
    Glance, Noteable, Run,
    mr::{self, Ci, Context, Decision, MrWatch, Seen, Stage},
};
use pinard_types::gitlab::MergeRequest;

use super::{after_merge, failures, merge, pipelines};
use crate::{error::Result, estate::Estate, memory, site::Site};

/// A tracked merge request with its surroundings.
#[derive(Clone, Copy)]
pub(super) struct Tracked<'a> {
    pub estate: &'a Arc<Estate>,
    pub site: &'a Site,
    pub run: &'a Run,
    pub watch: &'a MrWatch,
}

pub(super) async fn poll(estate: &Arc<Estate>) -> Result<()> {
    let current = estate.current();
    let (runs, watches) = estate.store.read(|state| Ok((state.unreaped_runs()?, state.unreaped_mrs()?)))?;
    let runs: HashMap<_, _> = runs.iter().filter(|run| run.is_live()).map(|run| (&run.id, run)).collect();
    let any_open = watches.iter().any(|watch| watch.is_open());
    let listed = if any_open { current.gitlab.own_open_mrs().await? } else { vec![] };
    let mut listed: HashMap<_, _> = listed.into_iter().map(|mr| ((mr.project_id, mr.iid), mr)).collect();
    let polls = watches.iter().filter(|watch| watch.is_tracked()).filter_map(|watch| {
        let tracked = Tracked { estate, site: current.sites.get(&watch.vigne)?, run: runs.get(&watch.run)?, watch };
        let listed = listed.remove(&(tracked.site.project_id()?, watch.iid));
        Some((format!("{}!{}", watch.vigne, watch.iid), (tracked, listed)))
    });
    super::each(estate, polls.collect(), |(tracked, listed)| tracked.poll(listed)).await;
    Ok(())
}

impl Tracked<'_> {
    pub fn context(&self) -> Context<'_> {
        Context {
            run: self.run,
            people: &self.site.people,
            host: self.estate.host(),
            auto_merge: self.site.vigne.auto_merge,
            post_merge_grace: self.site.vigne.post_merge_grace,
            now: self.estate.clock.now(),
        }
    }

    async fn poll(self, listed: Option<MergeRequest>) -> Result<()> {
        let Self { estate, site, watch, .. } = self;
        let (item, began) = (Noteable::Mr(watch.iid), estate.clock.now());
        if let Stage::Merged { sha, .. } = &watch.stage {
            // No list shows it any more.
            let glance = Glance::from(&MergeRequest::default());
            if estate.paces.begin(&watch.vigne, item, &glance, began) {
                let decision = after_merge::decide(self, sha).await?;
                let urgency = decision.urgency;
                estate.commit(decision.into_effects())?;
                estate.paces.finish(&watch.vigne, item, glance, urgency, began);
            }
            return Ok(());
        }
        let is_due = |mr: &MergeRequest| estate.paces.begin(&watch.vigne, item, &mr.into(), began);
        if listed.as_ref().is_some_and(|mr| !is_due(mr)) {
            return Ok(());
        }
        let Some(mr) = site.api().await?.mr(watch.iid).await? else {
            // GitLab says the same of a merge request whose project we may no longer see.
            site.refresh().await?;
            return estate.commit(mr::vanished(watch, self.context()).into_effects());
        };
        if listed.is_none() && !is_due(&mr) {
            return Ok(());
        }
        let glance = Glance::from(listed.as_ref().unwrap_or(&mr));
        let head = mr.sha.clone();
        let decision = self.decide(mr).await?;
        memory::save_lessons(estate, self.run, &decision.proven_lessons(self.run, &head))?;
        let urgency = decision.urgency;
        estate.commit(decision.into_effects())?;
        estate.paces.finish(&watch.vigne, item, glance, urgency, began);
        Ok(())
    }

    async fn decide(self, mr: MergeRequest) -> Result<Decision> {
        let mut decision = mr::decide(self.watch, &self.observe(mr).await?, self.context());
        match decision.permit.take() {
            Some(permit) => Box::pin(merge::merge(self, &permit, decision)).await,
            None => Ok(decision),
        }
    }

    /// Reads no more than the decision will need.
    async fn observe(self, mr: MergeRequest) -> Result<Seen> {
        let (site, api) = (self.site, self.site.api().await?);
        if mr.state != "opened" {
            return Ok(Seen { mr, ..Seen::default() });
        }
        // Before the notes and the pipelines, which then show why it is gone.
        let is_queued = mr.merge_user.as_ref().is_some_and(|user| site.people.is_bot(user)) && site.vigne.auto_merge;
        let car = if is_queued || self.watch.may_be_on_train() { api.car(mr.iid).await? } else { None };
        let mut seen = Seen { mr, car, ..Seen::default() };
        let read = Box::pin(self.read_pipelines(&mut seen)).await;
        if let Err(refusal) = pipelines::unless_hidden(site, read).await? {
            (seen.hidden, seen.pipelines) = (Some(refusal), vec![]);
        }
        seen.discussions = site.discussions(seen.mr.iid).await?;
        let comments = self.watch.new_comments(&seen.discussions, &site.people);
        let authors = comments.into_iter().flat_map(|(_, note)| note.writers()).chain(mr::objectors(&seen.discussions));
        let authors = authors.cloned().collect();
        seen.roles = site.roles(authors).await?;

        let ci = Ci::of(&seen.pipelines);
        if ci == Ci::Green && site.vigne.auto_merge {
            seen.evidence = Some(merge::evidence(self, &seen).await?);
        }
        let approved = seen.evidence.as_ref().is_some_and(|evidence| evidence.change_approved);
        if approved
            || matches!(ci, Ci::Failed | Ci::Cancelled)
            || seen.has_conflict()
            || seen.may_have_moved_under(self.run)
        {
            seen.tip = api.branch_tip(&seen.mr.source_branch).await?;
        }
        Ok(seen)
    }

    async fn read_pipelines(self, seen: &mut Seen) -> Result<()> {
        let head = pipelines::head(&self.site.api().await?, &seen.mr, &self.watch.without_triggers).await?;
        (seen.pipelines, seen.without_triggers) = (head.pipelines, head.without_triggers);
        if Ci::of(&seen.pipelines) == Ci::Failed {
            seen.failure = failures::read(self, &mut seen.pipelines, &seen.mr.sha).await?;
        }
        let is_dropped = self.watch.may_be_on_train() && seen.car.is_none();
        if let Some(train) = head.train.filter(|train| is_dropped && train.status == "failed") {
            seen.train_failure = failures::read(self, &mut [train], &seen.mr.sha).await?;
        }
        Ok(())
    }
}
