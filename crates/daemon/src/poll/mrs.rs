//! The merge request watcher.

use std::{collections::HashMap, sync::Arc};

use pinard_api::gitlab::MergeRequest;
use pinard_policy::{
    Glance, Noteable, Run,
    mr::{self, Ci, Context, Decision, MrWatch, Seen, Stage},
};

use super::{after_merge, merge, pipelines};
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
        if let Stage::Merged { sha, .. } = &watch.stage {
            let seen = after_merge::observe(self, sha).await?;
            return estate.commit(mr::after_merge(watch, &seen, self.context()).into_effects());
        }
        let (item, began) = (Noteable::Mr(watch.iid), estate.clock.now());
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
            Some(permit) => merge::merge(self, &permit, decision).await,
            None => Ok(decision),
        }
    }

    /// Reads no more than the decision will need.
    async fn observe(self, mr: MergeRequest) -> Result<Seen> {
        let (site, api) = (self.site, self.site.api().await?);
        if mr.state != "opened" {
            return Ok(Seen { mr, ..Seen::default() });
        }
        let pipelines = pipelines::of_head(&api, &mr).await?;
        let discussions = site.discussions(mr.iid).await?;
        let authors = self
            .watch
            .new_comments(&discussions, &site.people)
            .into_iter()
            .flat_map(|(_, note)| note.writers())
            .cloned();
        let roles = site.roles(authors.collect()).await?;
        let mut seen = Seen { mr, discussions, roles, pipelines, ..Seen::default() };

        let ci = Ci::of(&seen.pipelines);
        if ci == Ci::Failed {
            seen.failure = pipelines::failure(&api, &mut seen.pipelines, self.watch).await?;
        } else if ci == Ci::Green && site.vigne.auto_merge {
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
}
