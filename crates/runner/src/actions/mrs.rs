//! The actions on the run's merge request.

use jiff::Timestamp;
use pinard_forge::{ErrorKind, Pipeline, PipelineStatus};
use pinard_policy::{
    Effect, MrUpdate, MrWatch, NewMr, Run, Write,
    background::{WITHHELD, WITHHELD_TITLE},
    description,
    run::BranchChange,
    texts,
};
use pinard_store::Transaction;
use pinard_types::{
    ItemRef,
    action::{MrLink, MrOpened, OpenMr, PushStatus, Replied, Reply, Retried, UpdateMr},
    text::without_closings,
};

use super::Call;
use crate::{Context, Error, Result};

impl Call<'_> {
    pub(super) async fn open_mr(&self, args: OpenMr) -> Result<MrOpened> {
        let services = &self.step.services;
        // An interrupted attempt may have opened it, and a person may even have merged it since.
        if self.run.published().is_some()
            && let Some(mr) = self.repository.api().await?.mr_from(self.run.branch(), self.run.target()).await?
        {
            watch(services, &self.run, mr.iid, mr.web_url)?;
        }
        let push = self.push(args.title.as_deref(), args.reword).await?;
        let run = self.step.run()?;
        if let Some(open) = services.mr_of(&run)?.filter(|mr| mr.branch == *run.branch()) {
            return Ok(MrOpened { push, iid: Some(open.iid), url: Some(open.url) });
        }
        let went_through = matches!(push.status, PushStatus::Pushed | PushStatus::Unchanged);
        let changed = if went_through { self.changed_files(&push.sha).await? } else { vec![] };
        if changed.is_empty() {
            return Ok(MrOpened { push, iid: None, url: None });
        }

        let settings = &self.repository.vigne.mr;
        let words = args.description.filter(|_| !self.is_confidential()).unwrap_or_default();
        // An agent may have chosen the test command, with the issue's words in it.
        let body = without_closings(&self.with_evidence(&words, args.evidence.filter(|_| !self.is_confidential())));
        let body = match run.omissions().untold().filter(|_| !self.is_confidential()) {
            Some(omissions) => format!("{body}\n\n{omissions}"),
            None => body,
        };
        let mut reviewers =
            self.repository.vigne.reviewers(&self.repository.session.account, run.requester()).into_iter();
        let mr = NewMr {
            source: run.branch().clone(),
            target: run.target().clone(),
            title: match (self.public_title(args.title.as_deref()), self.repository.dialect().draft_marks()) {
                (title, [mark, ..]) if settings.draft => format!("{mark} {title}"),
                (title, _) => title,
            },
            is_draft: settings.draft,
            description: description::of_run(
                &run,
                &body,
                self.repository.mr_template(&run).await?.as_deref(),
                &self.repository.warning(&changed).await?,
            ),
            reviewer: reviewers.next(),
            more_reviewers: reviewers.collect(),
            labels: settings.labels.clone(),
            squash: settings.squash,
            remove_source_branch: settings.remove_source_branch.unwrap_or(true),
        };
        let receipt = self.write("mr", Write::OpenMr(mr)).await?;
        match self.is_confidential() {
            true => self.tell_omissions(receipt.id.unwrap_or_default()).await?,
            false => self.transition(BranchChange::OmissionsTold)?,
        }
        let link = watch(services, &run, receipt.id.unwrap_or_default(), receipt.url)?;
        Ok(MrOpened { push, iid: Some(link.iid), url: Some(link.url) })
    }

    pub(super) async fn update_mr(&self, UpdateMr { title, description: words }: UpdateMr) -> Result<MrLink> {
        let [title, words] = [title, words].map(|text| text.filter(|text| !text.trim().is_empty()));
        if title.is_none() && words.is_none() {
            return Err(Error::invalid("update_mr needs a title, a description, or both"));
        }
        if [&title, &words].into_iter().flatten().any(|text| text.contains(WITHHELD_TITLE) || text.contains(WITHHELD)) {
            return Err(Error::refused("that text only stands for one that is withheld; leave it to a person"));
        }
        if self.confidential_issue().await?.is_some() {
            return Err(Error::refused("the issue is confidential, so its merge request keeps its neutral words"));
        }
        let (MrWatch { iid, url, .. }, api) = (self.own_mr()?, self.repository.api().await?);
        let (current, as_read) = (api.mr_text(iid).await?, self.step.mr_as_read());
        if self.step.serves_agent && words.is_some() && as_read.is_none() {
            return Err(Error::refused(
                "you have not seen the whole description, and people may have added to it. Read it with \
                 read_discussion; if it is withheld there, or longer than a page, leave it to a person",
            ));
        }
        let marks = self.repository.dialect().draft_marks();
        let update = MrUpdate {
            mr: iid,
            title: title.as_deref().map(without_closings),
            description: words.map(|words| description::rewritten(&self.run, &words, &current.description)),
            replaces: as_read.clone().unwrap_or_else(|| description::version(&current, marks)),
        };
        self.write("text", Write::UpdateMr(update)).await?;
        if as_read.is_some() {
            self.step.has_read_mr(Some(description::version(&api.mr_text(iid).await?, marks)));
        }
        Ok(MrLink { iid, url })
    }

    pub(super) fn own_mr(&self) -> Result<MrWatch> {
        self.step
            .services
            .mr_of(&self.run)?
            .ok_or_else(|| Error::refused("this run has no merge request; call open_mr first"))
    }

    pub(super) async fn reply(&self, Reply { discussion_id: discussion, body, evidence }: Reply) -> Result<Replied> {
        let body = self.with_evidence(&body, evidence);
        if body.trim().is_empty() {
            return Err(Error::invalid("a reply needs a body"));
        }
        let mr = self.own_mr()?.iid;
        if discussion.is_empty() {
            let on = self.confidential_issue().await?.map_or(ItemRef::Mr(mr), ItemRef::Issue);
            return Ok(Replied { note_id: self.write("note", Write::Note { on, body }).await?.id });
        }
        let receipt = self.write("reply", Write::Reply { mr, discussion, body: self.public(mr, body).await? }).await?;
        Ok(Replied { note_id: receipt.id })
    }

    pub(super) async fn comment_on_mr(&self, body: String) -> Result<Replied> {
        let (mr, body) = (self.own_mr()?.iid, self.with_evidence(&body, None));
        let note = Write::Note { on: ItemRef::Mr(mr), body: self.public(mr, body).await? };
        Ok(Replied { note_id: self.write("comment", note).await?.id })
    }

    /// What to post on the merge request. If the issue is confidential, the words themselves go there instead.
    async fn public(&self, mr: u64, words: String) -> Result<String> {
        let Some(issue) = self.confidential_issue().await? else { return Ok(words) };
        self.write("aside", Write::Note { on: ItemRef::Issue(issue), body: texts::reply_aside(mr, &words) }).await?;
        Ok(texts::ANSWERED_ON_THE_ISSUE.into())
    }

    pub(super) async fn retry_jobs(&self) -> Result<Retried> {
        let (api, iid) = (self.repository.api().await?, self.own_mr()?.iid);
        let mr = api.mr(iid).await?.ok_or_else(|| Error::failed(format!("!{iid} has been deleted")))?;
        let mut red = api.pipelines_of(&mr).await.or_else(|error| error.unless(ErrorKind::Hidden))?;
        red.retain(|pipeline| matches!(pipeline.status, PipelineStatus::Failed | PipelineStatus::Cancelled));
        if let Some(why) = self.repository.dialect().why_no_retries().filter(|_| !red.is_empty()) {
            return self.ask_a_person_to_retry(iid, why, red).await;
        }
        for pipeline in &red {
            let jobs = api.failed_jobs(pipeline).await?.into_iter().map(|job| job.id).collect();
            self.write(pipeline.id, Write::RetryJobs { pipeline: pipeline.id, jobs }).await?;
        }
        self.step.services.mark_due(self.run.vigne(), ItemRef::Mr(iid));
        Ok(Retried { pipelines: red.iter().map(|pipeline| pipeline.id).collect() })
    }

    /// A task is refused, and can do something else. A process has counted on the retry, so a person is asked for it.
    async fn ask_a_person_to_retry(&self, mr: u64, why: &str, red: Vec<Pipeline>) -> Result<Retried> {
        if self.step.is_within_a_task {
            return Err(Error::refused(format!("{why}; say in your result that a person should run them again")));
        }
        let urls: Vec<_> = red.into_iter().map(|pipeline| pipeline.web_url).collect();
        let body = texts::cannot_retry(why, &urls, &self.people);
        self.write("by-hand", Write::Note { on: ItemRef::Mr(mr), body }).await.map(|_| Retried { pipelines: vec![] })
    }
}

/// Tracks the merge request from the run's branch, which `iid` has to be if it is given.
pub async fn track(context: &Context, run: &Run, iid: Option<u64>) -> Result<MrLink> {
    if run.request().is_some() {
        return Err(Error::refused(format!("{} only answers a comment, and tends no merge request", run.id())));
    }
    let mr = context.repository(run.vigne())?.api().await?.mr_from(run.branch(), run.target()).await?;
    let mr =
        mr.ok_or_else(|| Error::refused(format!("there is no merge request from `{}`; open one first", run.branch())))?;
    match iid {
        Some(other) if other != mr.iid => {
            Err(Error::refused(format!("!{other} is not from `{}`; !{} is", run.branch(), mr.iid)))
        }
        _ => watch(context, run, mr.iid, mr.web_url),
    }
}

fn watch(context: &Context, run: &Run, iid: u64, url: String) -> Result<MrLink> {
    let link = MrLink { iid, url };
    context.change(|state| watch_within(state, run, &link, context.clock.now()))?;
    Ok(link)
}

/// Records the merge request as the run's.
pub fn watch_within(state: &mut Transaction, run: &Run, mr: &MrLink, now: Timestamp) -> pinard_store::Result<()> {
    let is_new = !state.set_aside(run.id(), mr.iid, false)?;
    state.apply(is_new.then(|| Effect::WatchMr(MrWatch::new(run, mr.iid, mr.url.clone()).opened(now).into())))
}
