//! Answering a task's reads.

use std::sync::Arc;

use pinard_forge_gitlab::ProjectClient;
use pinard_policy::{Noteable, Run};
use pinard_types::gitlab::{Note, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    routes::{Ci, Own, Read},
    screen,
};
use crate::{
    error::{Error, Result},
    estate::Estate,
    site::Site,
};

pub(super) struct Reader<'a> {
    pub estate: &'a Arc<Estate>,
    pub site: &'a Site,
    pub api: ProjectClient,
    pub run: &'a Run,
    pub own: &'a Own,
}

impl Reader<'_> {
    pub async fn read(&self, read: Read) -> Result<Value> {
        let account = |user: &User| json!({"id": user.id, "username": user.username});
        Ok(match read {
            Read::Bot => account(&self.own.bot),
            Read::UserNamed(name) => {
                self.estate.current().gitlab.user_named(&name).await?.iter().map(account).collect()
            }
            Read::Project => screen::only(self.api.read_json("").await?, screen::PROJECT),
            Read::Issue(iid) => self.issue(iid).await?,
            Read::Mrs => {
                let mut mrs = vec![];
                for iid in self.own.mrs.iter().rev() {
                    mrs.push(self.api.read_json(&path_of(Noteable::Mr(*iid))).await?);
                }
                mrs.into()
            }
            Read::Mr { iid, part: Some(part @ ("pipelines" | "commits" | "diffs" | "versions")) } => {
                self.api.list_json(&format!("merge_requests/{iid}/{part}")).await?.into()
            }
            Read::Mr { iid, part } => {
                self.api.read_json(&format!("merge_requests/{iid}/{}", part.unwrap_or(""))).await?
            }
            Read::Notes(on) => {
                let mut notes = self.api.list_json(&format!("{}/notes", path_of(on))).await?;
                self.shown(&notes).await?.keep(&mut notes);
                notes.into()
            }
            Read::Discussions { on, id: None } => self.discussions(on).await?.into(),
            Read::Discussions { on, id: Some(id) } => {
                let found = self.discussions(on).await?.into_iter().find(|thread| thread["id"] == id);
                found.ok_or_else(|| Error::invalid(format!("{on} has no such thread by trusted people")))?
            }
            Read::Pipelines(query) => {
                let page = self.api.read_json(&format!("pipelines?{query}")).await?;
                page.as_array().into_iter().flatten().filter(|it| screen::may_read(it, self.own)).cloned().collect()
            }
            Read::Ci { of, part } => self.ci(of, part).await?,
            Read::PastTheEnd => json!([]),
        })
    }

    /// A retry on the target could deploy again.
    pub async fn check_is_of_the_mr(&self, ci: Ci) -> Result<()> {
        if screen::is_of_the_change(&self.api.read_json(&ci_path(ci)).await?, self.own) {
            return Ok(());
        }
        Err(Error::refused("a task can retry only the jobs of its own merge request"))
    }

    async fn issue(&self, iid: u64) -> Result<Value> {
        let mut issue = screen::only(self.api.read_json(&path_of(Noteable::Issue(iid))).await?, screen::ISSUE);
        if let (Value::Object(fields), Some(approved)) = (&mut issue, &self.run.issue) {
            fields.insert("title".into(), json!(approved.title));
            fields.insert("description".into(), json!(pinard_policy::visible::description(&approved.description)));
        }
        Ok(issue)
    }

    async fn discussions(&self, on: Noteable) -> Result<Vec<Value>> {
        let mut threads = self.api.list_json(&format!("{}/discussions", path_of(on))).await?;
        let notes: Vec<_> = threads.iter().filter_map(|thread| thread["notes"].as_array()).flatten().cloned().collect();
        let shown = self.shown(&notes).await?;
        threads.retain_mut(|thread| {
            thread.get_mut("notes").and_then(Value::as_array_mut).is_some_and(|notes| {
                shown.keep(notes);
                !notes.is_empty()
            })
        });
        Ok(threads)
    }

    async fn shown(&self, notes: &[Value]) -> Result<screen::Shown> {
        let mut notes: Vec<_> = notes.iter().filter_map(|note| Note::deserialize(note).ok()).collect();
        self.estate.current().gitlab.find_edits(notes.iter_mut().collect()).await?;
        let roles = self.site.roles_of(&notes).await?;
        Ok(screen::Shown::among(notes, &self.site.people, &roles))
    }

    async fn ci(&self, of: Ci, part: Option<&str>) -> Result<Value> {
        let whole = self.api.read_json(&ci_path(of)).await?;
        if !screen::may_read(&whole, self.own) {
            return Err(Error::refused("a task can read only the pipelines of its branch, its target and tags"));
        }
        Ok(match (of, part) {
            (_, None) => whole,
            (Ci::Job(id), Some(_)) => self.api.log_excerpt(id).await?.unwrap_or_default().into(),
            (Ci::Pipeline(id), Some(part)) => self.api.list_json(&format!("pipelines/{id}/{part}")).await?.into(),
        })
    }
}

fn path_of(on: Noteable) -> String {
    match on {
        Noteable::Issue(iid) => format!("issues/{iid}"),
        Noteable::Mr(iid) => format!("merge_requests/{iid}"),
    }
}

fn ci_path(ci: Ci) -> String {
    match ci {
        Ci::Pipeline(id) => format!("pipelines/{id}"),
        Ci::Job(id) => format!("jobs/{id}"),
    }
}
