//! The actions that read: issues, discussions, uploads and job logs.
//!
//! A run reaches its own issue and merge request, and what their trusted texts link to. If it asks for such a thing in
//! vain, people are told, since they will assume that it has seen it.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use pinard_forge_gitlab::{ProjectClient, Thread};
use pinard_policy::{
    Roles, RunIssue, Unread,
    background::{Extent, IssueView},
    issue,
    links::{self, LinkedIssue, Links, UploadLink},
    page::{self, Pager},
};
use pinard_types::{
    action::{IssueText, Page, ReadDiscussion, ReadIssue, ReadJobLog, ReadUpload, Subject, Upload},
    gitlab::{Issue, Note},
    model::Image,
};

use super::Call;
use crate::{
    background, broker,
    error::{Error, Result},
    poll,
};

const LARGEST_UPLOAD: usize = 20 << 20;
/// Providers take 5 MB of base64.
const LARGEST_PICTURE: usize = 3_750_000;
/// How many linked issues are searched for the link to an upload.
const MOST_ISSUES: usize = 30;

/// The links of a text that an agent may read, and when it was approved or written.
struct Source {
    links: Links,
    at: Timestamp,
}

/// A linked issue that may be read.
struct Linked {
    issue: Issue,
    notes: Vec<Note>,
    roles: Roles,
}

impl Call<'_> {
    pub(super) async fn read_issue(&self, ReadIssue { project, iid }: ReadIssue) -> Result<IssueText> {
        if let (Some(project), Some(iid)) = (project.filter(|name| !self.is_own_project(name)), iid) {
            if self.sources().await?.iter().any(|source| source.links.has_foreign(&project, iid)) {
                return Err(self.cannot_read(&format!("{project}#{iid}"), "it is in another project")?);
            } else if !self.is_own_issue(iid) {
                return Err(Error::refused(format!("this run can reach only the project {}", self.run.repo)));
            }
        }
        let (text, now, (comments, withheld)) = match iid.filter(|iid| !self.is_own_issue(*iid)) {
            Some(iid) => {
                let Linked { issue, notes, roles } = self.linked_issue(iid).await?;
                ((&issue).into(), issue, issue::readable_comments(&notes, &self.site.people, &roles))
            }
            None => {
                let (approved, api) = (self.own_issue(None)?.clone(), self.site.api().await?);
                let deleted = || Error::failed(format!("issue #{} has been deleted", approved.iid));
                let now = api.issue(approved.iid).await?.ok_or_else(deleted)?;
                let notes = self.site.notes(Thread::Issue(approved.iid)).await?;
                (approved, now, self.step.estate.screen_comments(&self.run, &notes).await?)
            }
        };
        let RunIssue { iid, title, description, url, confidential } = text;
        let (author, labels, screening) = (now.author.username, now.labels, None);
        Ok(IssueText { iid, title, description, author, labels, url, confidential, comments, withheld, screening })
    }

    pub(super) async fn read_discussion(&self, args: ReadDiscussion) -> Result<Page> {
        // Models fill in what they should leave out: nothing has the number 0.
        let extent = args.comment.filter(|id| *id > 0).map_or(Extent::Whole, Extent::Comment);
        let text = match (args.on, args.iid.filter(|iid| *iid > 0 && !self.is_own_issue(*iid))) {
            (Subject::Mr, _) => {
                let view = background::mr(self.site, self.own_mr()?.iid, extent).await?;
                if let Some(version) = view.version_shown(extent).filter(|_| args.paging.is_the_start()) {
                    self.step.has_read_mr(Some(version));
                }
                view.render(extent)
            }
            (Subject::Issue, None) => background::issue(self.step, self.own_issue(None)?, extent).await?,
            (Subject::Issue, Some(iid)) => {
                let Linked { issue, notes, roles } = self.linked_issue(iid).await?;
                IssueView::new(&(&issue).into(), &notes, &self.site.people, &roles, extent).render(extent)
            }
        };
        Ok(page::of(&text, &args.paging))
    }

    pub(super) async fn read_upload(&self, ReadUpload { url, paging }: ReadUpload) -> Result<Upload> {
        let wanted = UploadLink::parse(&url);
        let wanted = wanted.ok_or_else(|| Error::invalid("only files in GitLab can be read, at /uploads/…/NAME"))?;
        let UploadLink { secret, name } = self.linked_upload(&wanted.secret).await?.ok_or_else(|| {
            Error::refused("neither the approved issue nor a trusted person's comment links to that file")
        })?;
        let what = format!("the attachment `{name}`");
        let bytes = match self.site.api().await?.upload(&secret, &name, LARGEST_UPLOAD).await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return Err(self.cannot_read(&what, "it has more than 20 MB")?),
            Err(error) if error.status() == Some(404) => {
                let why = "this project has no such file, or GitLab is older than 17.4";
                return Err(self.cannot_read(&what, why)?);
            }
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => return Err(self.cannot_read(&what, &error.to_string())?),
        };
        let media_type = infer::get(&bytes).map(|kind| kind.mime_type());
        match media_type.filter(|it| matches!(*it, "image/png" | "image/jpeg" | "image/gif" | "image/webp")) {
            Some(_) if bytes.len() > LARGEST_PICTURE => Err(self.cannot_read(&what, "a picture may have 3.75 MB")?),
            Some(media_type) => Ok(Upload {
                page: page::of(&format!("The picture {name}"), &Default::default()),
                image: Some(Image { media_type: media_type.into(), data: BASE64_STANDARD.encode(bytes) }),
            }),
            None if bytes.contains(&0) || media_type == Some("application/pdf") => {
                Err(self.cannot_read(&what, "it is neither UTF-8 text nor a PNG, JPEG, GIF or WebP picture")?)
            }
            None => {
                let page = page::of(&String::from_utf8_lossy(&bytes), &paging);
                Ok(Upload { page: Page { text: pinard_policy::visible::line(&page.text), ..page }, image: None })
            }
        }
    }

    pub(super) async fn read_job_log(&self, ReadJobLog { job, paging }: ReadJobLog) -> Result<Page> {
        let project = self.project_of_job(job).await?;
        match project.read_log(job, || Pager::new(&paging), Pager::push).await? {
            Some(pager) => Ok(pager.finish()),
            None => self.step.report_unread(&Unread::log(job)).and(Err(Error::refused(Unread::log(job)))),
        }
    }

    /// A job that failed the merge request may be in a pipeline that it triggered in another project.
    async fn project_of_job(&self, job: u64) -> Result<ProjectClient> {
        let api = self.site.api().await?;
        if let Some(watch) = self.step.estate.mr_of(&self.run)?
            && let Some(mr) = api.mr(watch.iid).await?
        {
            for pipeline in poll::pipelines_of_head(&api, &mr).await? {
                if let Some((project, _)) = api.failed_jobs(pipeline.id).await?.into_iter().find(|it| it.1.id == job) {
                    return Ok(project);
                }
            }
        }
        broker::check_job(self.step, job).await.map(|()| api)
    }

    fn is_own_issue(&self, iid: u64) -> bool {
        self.run.issue.as_ref().is_some_and(|issue| issue.iid == iid)
    }

    fn is_own_project(&self, name: &str) -> bool {
        name.is_empty() || name == self.run.vigne || links::ends_in(&self.run.repo, &name.replace("%2F", "/"))
    }

    /// The approved text, the prompt, and what trusted people wrote on the issue and the merge request.
    async fn sources(&self) -> Result<Vec<Source>> {
        let (run, project) = (&self.run, self.site.project().await?);
        let source = |text: &str, at| Source { links: Links::of(text, &project.path_with_namespace), at };
        let (mut sources, mut notes) = (vec![source(&run.prompt, run.created_at)], vec![]);
        if let Some(RunIssue { iid, title, description, .. }) = &run.issue {
            let watch = self.step.estate.store.read(|state| state.issue(&run.vigne, *iid))?;
            let approved_at = watch.and_then(|watch| watch.approved_at()).unwrap_or(run.created_at);
            sources.extend([title, description].map(|text| source(text, approved_at)));
            notes.extend(self.site.notes(Thread::Issue(*iid)).await?);
        }
        if let Some(mr) = self.step.estate.mr_of(run)? {
            notes.extend(self.site.notes(Thread::Mr(mr.iid)).await?);
        }
        let roles = self.site.roles_of(&notes).await?;
        let trusted = notes.iter().filter(|note| !note.system && self.site.people.may_show(note, &roles));
        sources.extend(trusted.map(|note| source(&note.body, note.created_at)));
        Ok(sources)
    }

    async fn linked_issue(&self, iid: u64) -> Result<Linked> {
        let Some(linked_at) = linked_at(&self.sources().await?, iid) else {
            let own = self.run.issue.as_ref().map(|issue| format!("issue #{}, and ", issue.iid)).unwrap_or_default();
            return Err(Error::refused(format!(
                "this run can reach only {own}the issues that its approved text or a trusted person's comment links to"
            )));
        };
        match self.open_link(iid, linked_at).await? {
            Ok(linked) => Ok(linked),
            Err(why) => Err(self.cannot_read(&format!("#{iid}"), why)?),
        }
    }

    /// The issue, or why it may not be read.
    async fn open_link(&self, iid: u64, linked_at: Timestamp) -> Result<std::result::Result<Linked, &'static str>> {
        let api = self.site.api().await?;
        let Some(issue) = api.issue(iid).await? else { return Ok(Err("GitLab shows me no such issue")) };
        // Read after the issue, so that they tell of every edit that it has.
        let notes = self.site.notes(Thread::Issue(iid)).await?;
        let own = match self.run.issue.as_ref().filter(|_| issue.confidential) {
            Some(own) => api.issue(own.iid).await?,
            None => None,
        };
        let link = LinkedIssue { issue: &issue, notes: &notes, linked_at, own: own.as_ref() };
        let roles = self.site.roles(link.people_who_matter()).await?;
        if let Some(why) = link.refusal(&self.site.people, &roles) {
            return Ok(Err(why));
        }
        if issue.confidential {
            self.update_run(|run| run.issue.iter_mut().for_each(|own| own.confidential = true))?;
        }
        Ok(Ok(Linked { issue, notes, roles }))
    }

    /// The upload with that secret, if a source, the merge request or a linked issue links to it.
    async fn linked_upload(&self, secret: &str) -> Result<Option<UploadLink>> {
        let find = |links: &Links| links.uploads.iter().find(|upload| upload.secret == secret).cloned();
        let sources = self.sources().await?;
        if let Some(upload) = sources.iter().find_map(|source| find(&source.links)) {
            return Ok(Some(upload));
        }
        // An agent can write its merge request's description, but cannot guess an upload's secret.
        if let Some(mr) = self.step.estate.mr_of(&self.run)?
            && let Some(text) = background::mr(self.site, mr.iid, Extent::Comment(0)).await?.text()
            && let Some(upload) = find(&Links::of(&text.description, &self.run.repo))
        {
            return Ok(Some(upload));
        }
        let issues = sources.iter().flat_map(|source| source.links.issues.iter().map(|iid| (*iid, source.at)));
        let issues: Vec<_> = issues.filter(|(iid, _)| !self.is_own_issue(*iid)).take(MOST_ISSUES).collect();
        for (iid, at) in issues {
            let Ok(Linked { issue, notes, roles }) = self.open_link(iid, at).await? else { continue };
            let trusted = notes.iter().filter(|note| !note.system && self.site.people.may_show(note, &roles));
            let mut texts = trusted.map(|note| &note.body).chain([&issue.description]);
            if let Some(upload) = texts.find_map(|text| find(&Links::of(text, &self.run.repo))) {
                return Ok(Some(upload));
            }
        }
        Ok(None)
    }

    /// Tells people, once for each thing, and gives the error for the caller.
    fn cannot_read(&self, what: &str, why: &str) -> Result<Error> {
        let unread = Unread { what: what.into(), why: why.into() };
        self.step.report_unread(&unread).map(|()| Error::refused(unread))
    }
}

/// The last time that someone who counts linked to the issue.
fn linked_at(sources: &[Source], iid: u64) -> Option<Timestamp> {
    sources.iter().filter(|source| source.links.issues.contains(&iid)).map(|source| source.at).max()
}
