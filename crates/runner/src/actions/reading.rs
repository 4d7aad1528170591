//! The actions that read: issues, discussions, uploads and job logs.
//!
//! A run reaches its own issue and merge request, and what their trusted texts link to. If it asks for such a thing in
//! vain, people are told, since they will assume that it has seen it.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use pinard_forge::{Issue, Note, Roles, UploadLink};
use pinard_policy::{
    RunIssue, Unread,
    background::{Extent, IssueBackground},
    issue, links,
    links::{LinkedIssue, Links},
    page,
    page::Pager,
    run::Input,
};
use pinard_types::{
    ItemRef,
    action::{IssueText, Page, ReadDiscussion, ReadIssue, ReadJobLog, ReadUpload, Subject, Upload},
    model::Image,
};

use super::Call;
use crate::{Error, Result, background};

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
                return Err(Error::refused(format!("this run can reach only the project {}", self.run.repo())));
            }
        }
        let (text, now, (comments, withheld)) = match iid.filter(|iid| !self.is_own_issue(*iid)) {
            Some(iid) => {
                let Linked { issue, notes, roles } = self.linked_issue(iid).await?;
                ((&issue).into(), issue, issue::readable_comments(&notes, &self.people, &roles))
            }
            None => {
                let (approved, api) = (self.own_issue(None)?.clone(), self.repository.api().await?);
                let deleted = || Error::failed(format!("issue #{} has been deleted", approved.iid));
                let now = api.issue(approved.iid).await?.ok_or_else(deleted)?;
                let notes = self.repository.notes(ItemRef::Issue(approved.iid)).await?;
                (approved, now, self.step.services.screen_comments(&self.run, &notes).await?)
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
                let (own, none) =
                    (self.step.mr()?, || Error::refused("this run has no merge request; call open_mr first"));
                let view = background::mr(self.step, own.or(self.run.earlier_mr()).ok_or_else(none)?, extent).await?;
                if let Some(version) = view
                    .version_shown(extent, self.repository.dialect().draft_marks())
                    .filter(|_| args.paging.is_the_start() && own.is_some())
                {
                    self.step.has_read_mr(Some(version));
                }
                view.render(extent)
            }
            (Subject::Issue, None) => background::issue(self.step, self.own_issue(None)?, extent).await?,
            (Subject::Issue, Some(iid)) => {
                let Linked { issue, notes, roles } = self.linked_issue(iid).await?;
                IssueBackground::new(&(&issue).into(), &notes, &self.people, &roles, extent).render(extent)
            }
        };
        Ok(page::of(&text, &args.paging))
    }

    pub(super) async fn read_upload(&self, ReadUpload { url, paging }: ReadUpload) -> Result<Upload> {
        let dialect = self.repository.dialect();
        let elsewhere = || Error::invalid(format!("only files that are attached in {} can be read", dialect.name()));
        let wanted = dialect.links().uploads(&url).next().ok_or_else(elsewhere)?;
        let link = self.linked_upload(&wanted.secret).await?.ok_or_else(|| {
            Error::refused("neither the approved issue nor a trusted person's comment links to that file")
        })?;
        let (name, what) = (&link.name, format!("the attachment `{}`", link.name));
        let bytes = match self.repository.api().await?.upload(&link, LARGEST_UPLOAD).await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return Err(self.cannot_read(&what, "it has more than 20 MB")?),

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
        let (api, mut pager) = (self.repository.api().await?, Pager::new(&paging));
        let mut scope = self.step.scope().await?;
        // Not through the scope that tasks have, which would also show them later commits.
        if let Some((iid, _)) = self.run.requested_mr()
            && self.failed_jobs().await?.1.iter().flat_map(|(_, jobs)| jobs).any(|it| it.id == job)
        {
            scope.mrs.push(iid);
        }
        if api.read_log(job, &scope, &mut pager).await? {
            return Ok(pager.finish());
        }
        let unread = Unread::log(job, self.repository.dialect().name());
        self.step.report_unread(&unread).and(Err(Error::refused(unread)))
    }

    fn is_own_issue(&self, iid: u64) -> bool {
        self.run.issue().is_some_and(|issue| issue.iid == iid)
    }

    fn is_own_project(&self, name: &str) -> bool {
        name.is_empty() || *self.run.vigne() == name || links::ends_in(self.run.repo(), &name.replace("%2F", "/"))
    }

    /// The approved text, the prompt, and what trusted people wrote on the issue and the merge request.
    async fn sources(&self) -> Result<Vec<Source>> {
        let (run, project) = (&self.run, self.repository.project().await?);
        let source =
            |text: &str, at| Source { links: Links::of(text, &project.path, self.repository.dialect().links()), at };
        let (mut sources, mut notes) = (vec![source(run.prompt(), run.created_at())], vec![]);
        if let Some(RunIssue { iid, title, description, .. }) = run.issue() {
            let watch = self.step.services.store.read(|state| state.issue(run.vigne(), *iid))?;
            let approved_at = watch.and_then(|watch| watch.approved_at()).unwrap_or(run.created_at());
            sources.extend([title, description].map(|text| source(text, approved_at)));
            notes.extend(self.repository.notes(ItemRef::Issue(*iid)).await?);
        }
        if let Some(mr) = self.step.mr()? {
            notes.extend(self.repository.notes(ItemRef::Mr(mr)).await?);
        }
        let roles = self.repository.roles_of(&notes).await?;
        let trusted = notes.iter().filter(|note| note.is_comment() && self.people.may_show(note, &roles));
        sources.extend(trusted.map(|note| source(&note.body, note.created_at)));
        Ok(sources)
    }

    async fn linked_issue(&self, iid: u64) -> Result<Linked> {
        let Some(linked_at) = linked_at(&self.sources().await?, iid) else {
            let own = self.run.issue().map(|issue| format!("issue #{}, and ", issue.iid)).unwrap_or_default();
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
        let api = self.repository.api().await?;
        let Some(issue) = api.issue(iid).await? else { return Ok(Err("I am shown no such issue")) };
        // Read after the issue, so that they tell of every edit that it has.
        let notes = self.repository.notes(ItemRef::Issue(iid)).await?;
        let own = match self.run.issue().filter(|_| issue.confidential) {
            Some(own) => api.issue(own.iid).await?,
            None => None,
        };
        let link = LinkedIssue { issue: &issue, notes: &notes, linked_at, own: own.as_ref() };
        let roles = self.repository.roles(link.people_who_matter()).await?;
        if let Some(why) = link.refusal(&self.people, &roles) {
            return Ok(Err(why));
        }
        if issue.confidential {
            self.transition(Input::TurnedConfidential)?;
        }
        Ok(Ok(Linked { issue, notes, roles }))
    }

    /// The upload with that secret, if a source, the merge request or a linked issue links to it.
    async fn linked_upload(&self, secret: &str) -> Result<Option<UploadLink>> {
        let find = |links: &Links| links.uploads.iter().find(|upload| upload.secret == secret).cloned();
        let links_of = |text: &str| Links::of(text, self.run.repo(), self.repository.dialect().links());
        let sources = self.sources().await?;
        if let Some(upload) = sources.iter().find_map(|source| find(&source.links)) {
            return Ok(Some(upload));
        }
        // An agent can write its merge request's description, but cannot guess an upload's secret.
        if let Some(mr) = self.step.mr()?
            && let Some(text) = background::mr(self.step, mr, Extent::Comment(0)).await?.text()
            && let Some(upload) = find(&links_of(&text.description))
        {
            return Ok(Some(upload));
        }
        let issues = sources.iter().flat_map(|source| source.links.issues.iter().map(|iid| (*iid, source.at)));
        let issues: Vec<_> = issues.filter(|(iid, _)| !self.is_own_issue(*iid)).take(MOST_ISSUES).collect();
        for (iid, at) in issues {
            let Ok(Linked { issue, notes, roles }) = self.open_link(iid, at).await? else { continue };
            let trusted = notes.iter().filter(|note| note.is_comment() && self.people.may_show(note, &roles));
            let mut texts = trusted.map(|note| &note.body).chain([&issue.description]);
            if let Some(upload) = texts.find_map(|text| find(&links_of(text))) {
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
