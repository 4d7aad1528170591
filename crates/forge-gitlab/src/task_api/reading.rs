//! Answering a task's reads with as much of GitLab's own JSON as it may see.

use std::collections::BTreeMap;

use pinard_forge::{
    Forge, Requester, Result, Scope, TaskApiError, TaskResult, User, keep_readable, only_fields, with_judged_text,
};
use pinard_types::ItemRef;
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::{Ci, Read};
use crate::{
    client::{ProjectClient, item_path},
    wire,
};

/// A Maintainer's view of a project also has its runners' token.
const PROJECT: &str = "id name path path_with_namespace default_branch visibility merge_method web_url
    http_url_to_repo ssh_url_to_repo";
/// Without its title and description, which may have been edited since they were approved.
const ISSUE: &str = "id iid project_id state labels author assignee assignees confidential created_at
    updated_at closed_at due_date references web_url";

pub(super) fn account(user: &User) -> Value {
    json!({"id": user.id, "username": user.username})
}

impl ProjectClient {
    pub(super) async fn read_for(&self, task: &dyn Requester, read: Read) -> TaskResult<Value> {
        let scope = task.scope();
        Ok(match read {
            Read::Bot => account(&self.me),
            Read::UserNamed(name) => self.client.user_named(&name).await?.iter().map(account).collect(),
            Read::Project => only_fields(self.read_json("").await?, PROJECT),
            Read::Issue(iid) => {
                let mut issue = only_fields(self.read_json(&format!("issues/{iid}")).await?, ISSUE);
                let (title, description) = &scope.approved_text;
                let text =
                    [("title", title), ("description", description)].map(|(key, text)| (key.to_owned(), json!(text)));
                issue.as_object_mut().into_iter().for_each(|fields| fields.extend(text.clone()));
                issue
            }
            Read::Mrs => {
                let mut mrs = vec![];
                for iid in scope.mrs.iter().rev() {
                    mrs.push(
                        with_judged_text(self.read_json(&format!("merge_requests/{iid}")).await?, *iid, task).await?,
                    );
                }
                mrs.into()
            }
            Read::Mr { iid, part: Some(part @ ("pipelines" | "commits" | "diffs" | "versions")) } => {
                self.list_json(&format!("merge_requests/{iid}/{part}")).await?.into()
            }
            Read::Mr { iid, part } => {
                let read = self.read_json(&format!("merge_requests/{iid}/{}", part.unwrap_or(""))).await?;
                with_judged_text(read, iid, task).await?
            }
            Read::Notes(on) => {
                let mut notes = self.list_json(&format!("{}/notes", item_path(on))).await?;
                let texts = readable(task, &notes).await?;
                keep_readable(&mut notes, &texts);
                notes.into()
            }
            Read::Discussions { on, id: None } => self.readable_threads(task, on).await?.into(),
            Read::Discussions { on, id: Some(id) } => {
                let found = self.readable_threads(task, on).await?.into_iter().find(|thread| thread["id"] == id);
                found.ok_or_else(|| TaskApiError::invalid(format!("{on} has no such thread by trusted people")))?
            }
            Read::Pipelines(query) => {
                let page = self.read_json(&format!("pipelines?{query}")).await?;
                page.as_array().into_iter().flatten().filter(|it| may_read(it, scope)).cloned().collect()
            }
            Read::Ci { of, part } => match (of, part, self.read_ci(&of.path(), scope).await?) {
                (_, None, whole) => whole,
                (Ci::Job(id), ..) => self.log_excerpt(id).await?.unwrap_or_default().into(),
                (Ci::Pipeline(id), Some(part), _) => self.list_json(&format!("pipelines/{id}/{part}")).await?.into(),
            },
            Read::PastTheEnd => json!([]),
        })
    }

    /// A pipeline or a job, if the run may read it.
    pub async fn read_ci(&self, path: &str, scope: &Scope) -> TaskResult<Value> {
        let refusal = || TaskApiError::refused("a task can read only the pipelines of its branch, its target and tags");
        Some(self.read_json(path).await?).filter(|ci| may_read(ci, scope)).ok_or_else(refusal)
    }

    async fn readable_threads(&self, task: &dyn Requester, on: ItemRef) -> TaskResult<Vec<Value>> {
        let mut threads = self.list_json(&format!("{}/discussions", item_path(on))).await?;
        let notes: Vec<_> = threads.iter().filter_map(|thread| thread["notes"].as_array()).flatten().cloned().collect();
        let texts = readable(task, &notes).await?;
        threads.retain_mut(|thread| {
            thread.get_mut("notes").and_then(Value::as_array_mut).is_some_and(|notes| {
                keep_readable(notes, &texts);
                !notes.is_empty()
            })
        });
        Ok(threads)
    }

    /// What a route below the project gives; the project itself if `rest` is empty.
    async fn read_json(&self, rest: &str) -> Result<Value> {
        self.client.get(self.route(rest).trim_end_matches('/')).await
    }

    async fn list_json(&self, rest: &str) -> Result<Vec<Value>> {
        self.client.list(&self.route(rest)).await
    }
}

async fn readable(task: &dyn Requester, notes: &[Value]) -> TaskResult<BTreeMap<u64, String>> {
    task.readable(notes.iter().filter_map(|note| wire::Note::deserialize(note).ok()).map(Into::into).collect()).await
}

/// Whether a pipeline or a job is for the run's branch or one of its merge requests.
pub(super) fn is_of_the_change(ci: &Value, scope: &Scope) -> bool {
    let reference = ci["ref"].as_str().unwrap_or_default();
    scope.branch == reference
        || scope.mrs.iter().any(|iid| reference.starts_with(&format!("refs/merge-requests/{iid}/")))
}

fn may_read(ci: &Value, scope: &Scope) -> bool {
    is_of_the_change(ci, scope) || ci["ref"] == *scope.target || ci["tag"] == true
}
