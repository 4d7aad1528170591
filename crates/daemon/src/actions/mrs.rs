//! The actions on the run's merge request.

use std::sync::Arc;

use pinard_policy::{Effect, MrUpdate, NewMr, Noteable, Run, Write, description, mr::MrWatch, texts};
use pinard_types::{
    action::{MrLink, MrOpened, OpenMr, PushStatus, Replied, Reply, Retried, UpdateMr},
    text::without_closings,
};

use super::Call;
use crate::{
    error::{Error, Result},
    estate::Estate,
    poll, runs,
};

impl Call<'_> {
    pub(super) async fn open_mr(&self, args: OpenMr) -> Result<MrOpened> {
        let estate = &self.step.estate;
        // An interrupted attempt may have opened it, and a person may even have merged it since.
        if self.run.published.is_some()
            && let Some(mr) = self.site.api().await?.mr_from(&self.run.branch).await?
        {
            watch(estate, &self.run, mr.iid, mr.web_url)?;
        }
        let push = self.push(args.title.as_deref(), args.reword).await?;
        let run = self.step.run()?;
        if let Some(open) = estate.mr_of(&run)?.filter(|mr| mr.branch == run.branch) {
            return Ok(MrOpened { push, iid: Some(open.iid), url: Some(open.url) });
        }
        let went_through = matches!(push.status, PushStatus::Pushed | PushStatus::Unchanged);
        let changed = if went_through { self.changed_files(&push.sha).await? } else { vec![] };
        if changed.is_empty() {
            return Ok(MrOpened { push, iid: None, url: None });
        }

        let settings = &self.site.vigne.mr;
        let body = without_closings(&args.description.filter(|_| !self.is_confidential()).unwrap_or_default());
        let body = match run.omissions.untold().filter(|_| !self.is_confidential()) {
            Some(omissions) => format!("{body}\n\n{omissions}"),
            None => body,
        };
        let mr = NewMr {
            source: run.branch.clone(),
            target: run.target.clone(),
            title: format!(
                "{}{}",
                if settings.draft { "Draft: " } else { "" },
                self.public_title(args.title.as_deref())
            ),
            description: description::of_run(
                &run,
                &body,
                runs::mr_template(self.site, &run).await?.as_deref(),
                &description::warning(&changed, &self.site.project().await?),
            ),
            reviewer: estate.current().credentials.reviewer.clone(),
            labels: settings.labels.clone(),
            squash: settings.squash,
            remove_source_branch: settings.remove_source_branch.unwrap_or(true),
        };
        let receipt = self.write("mr", Write::OpenMr(mr)).await?;
        match self.is_confidential() {
            true => self.tell_omissions(receipt.id.unwrap_or_default()).await?,
            false => self.update_run(|run| run.omissions.told())?,
        }
        let link = watch(estate, &run, receipt.id.unwrap_or_default(), receipt.url)?;
        Ok(MrOpened { push, iid: Some(link.iid), url: Some(link.url) })
    }

    pub(super) async fn update_mr(&self, UpdateMr { title, description: words }: UpdateMr) -> Result<MrLink> {
        let [title, words] = [title, words].map(|text| text.filter(|text| !text.trim().is_empty()));
        if title.is_none() && words.is_none() {
            return Err(Error::invalid("update_mr needs a title, a description, or both"));
        }
        if self.confidential_issue().await?.is_some() {
            return Err(Error::refused("the issue is confidential, so its merge request keeps its neutral words"));
        }
        let (MrWatch { iid, url, .. }, api) = (self.own_mr()?, self.site.api().await?);
        let (current, as_read) = (api.mr_text(iid).await?, self.step.mr_as_read());
        if self.step.serves_agent && words.is_some() && as_read.is_none() {
            return Err(Error::refused(
                "you have not seen the whole description, and people may have added to it. Read it with \
                 read_discussion; if it is withheld there, or longer than a page, leave it to a person",
            ));
        }
        let update = MrUpdate {
            mr: iid,
            title: title.as_deref().map(without_closings),
            description: words.map(|words| description::rewritten(&self.run, &words, &current.description)),
            replaces: as_read.clone().unwrap_or_else(|| description::version(&current)),
        };
        self.write("text", Write::UpdateMr(update)).await?;
        if as_read.is_some() {
            self.step.has_read_mr(Some(description::version(&api.mr_text(iid).await?)));
        }
        Ok(MrLink { iid, url })
    }

    pub(super) fn own_mr(&self) -> Result<MrWatch> {
        self.step
            .estate
            .mr_of(&self.run)?
            .ok_or_else(|| Error::refused("this run has no merge request; call open_mr first"))
    }

    pub(super) async fn reply(&self, Reply { discussion_id: discussion, body }: Reply) -> Result<Replied> {
        if body.trim().is_empty() {
            return Err(Error::invalid("a reply needs a body"));
        }
        let mr = self.own_mr()?.iid;
        let receipt = self.write("reply", Write::Reply { mr, discussion, body: self.public(mr, body).await? }).await?;
        Ok(Replied { note_id: receipt.id })
    }

    pub(super) async fn comment_on_mr(&self, body: String) -> Result<Replied> {
        let mr = self.own_mr()?.iid;
        let note = Write::Note { on: Noteable::Mr(mr), body: self.public(mr, body).await? };
        Ok(Replied { note_id: self.write("comment", note).await?.id })
    }

    /// What to post on the merge request. If the issue is confidential, the words themselves go there instead.
    async fn public(&self, mr: u64, words: String) -> Result<String> {
        let Some(issue) = self.confidential_issue().await? else { return Ok(words) };
        self.write("aside", Write::Note { on: Noteable::Issue(issue), body: texts::reply_aside(mr, &words) }).await?;
        Ok(texts::ANSWERED_ON_THE_ISSUE.into())
    }

    pub(super) async fn retry_jobs(&self) -> Result<Retried> {
        let (api, iid) = (self.site.api().await?, self.own_mr()?.iid);
        let mr = api.mr(iid).await?.ok_or_else(|| Error::failed(format!("!{iid} has been deleted")))?;
        let mut pipelines = vec![];
        for pipeline in poll::pipelines_of_head(&api, &mr).await? {
            if matches!(pipeline.status.as_str(), "failed" | "canceled") {
                let jobs = api.failed_jobs(pipeline.id).await?.into_iter().map(|(_, job)| job.id).collect();
                self.write(pipeline.id, Write::RetryJobs { pipeline: pipeline.id, jobs }).await?;
                pipelines.push(pipeline.id);
            }
        }
        self.step.estate.paces.hasten(&self.run.vigne, Noteable::Mr(iid));
        Ok(Retried { pipelines })
    }
}

/// Tracks the merge request from the run's branch, which `iid` has to be if it is given.
pub(crate) async fn track(estate: &Arc<Estate>, run: &Run, iid: Option<u64>) -> Result<MrLink> {
    let mr = estate.site(&run.vigne)?.api().await?.mr_from(&run.branch).await?;
    let mr =
        mr.ok_or_else(|| Error::refused(format!("there is no merge request from `{}`; open one first", run.branch)))?;
    match iid {
        Some(other) if other != mr.iid => {
            Err(Error::refused(format!("!{other} is not from `{}`; !{} is", run.branch, mr.iid)))
        }
        _ => watch(estate, run, mr.iid, mr.web_url),
    }
}

fn watch(estate: &Arc<Estate>, run: &Run, iid: u64, url: String) -> Result<MrLink> {
    estate.change(|state| {
        let is_new = !state.set_aside(&run.id, iid, false)?;
        state.apply(is_new.then(|| Effect::WatchMr(MrWatch::new(run, iid, url.clone()).into())))
    })?;
    Ok(MrLink { iid, url })
}
