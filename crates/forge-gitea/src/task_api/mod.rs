//! Gitea's API for a task, with as much of Gitea's own JSON as it may see.

use async_trait::async_trait;
use pinard_forge::{
    Access, Comments, Requester, TaskApi, TaskApiError, TaskResult, TaskWrite, Written, keep_readable, only_fields,
    rest::{self, Read, Route},
    with_judged_text, without_profiles,
};
use pinard_types::{ApiReply, ApiRequest, ItemRef};
use serde_json::{Value, json};

use crate::client::RepoClient;

const REPOSITORY: &str = "id name full_name default_branch private default_merge_style html_url clone_url ssh_url";
/// Without its title and body, which may have been edited since they were approved.
const ISSUE: &str = "id number state labels user assignee assignees created_at updated_at closed_at due_date html_url";
/// Without its summary, which anybody who can read the pull request may have written.
const REVIEW: &str = "id user state commit_id stale official dismissed comments_count submitted_at html_url";

#[async_trait]
impl TaskApi for RepoClient {
    async fn serve(&self, request: &ApiRequest, task: &dyn Requester) -> TaskResult<ApiReply> {
        let read = match rest::route(request, task.scope())? {
            Route::Read(read) => {
                return Ok(ApiReply { status: 200, body: without_profiles(self.read_for(task, read).await?, "login") });
            }
            Route::Write(write) => {
                let Written { id, url } = task.write(write.clone()).await?;
                let created = |body| Ok(ApiReply { status: 201, body });
                match write {
                    TaskWrite::Comment { body, .. } | TaskWrite::Reply { body, .. } => {
                        return created(json!({"id": id, "body": body, "user": self.account()}));
                    }
                    TaskWrite::CreateIssue(_) => {
                        return created(json!({"number": id, "html_url": url, "state": "open"}));
                    }
                    TaskWrite::UpdateIssue(_) => Read::Issue(id.unwrap_or_default()),
                    _ => Read::Pull(id.unwrap_or_default()),
                }
            }
        };
        Ok(ApiReply { status: 201, body: without_profiles(self.read_for(task, read).await?, "login") })
    }
}

impl RepoClient {
    fn account(&self) -> Value {
        json!({"id": self.me.id, "login": self.me.username})
    }

    async fn read_for(&self, task: &dyn Requester, read: Read) -> TaskResult<Value> {
        let scope = task.scope();
        Ok(match read {
            Read::Bot => self.account(),
            Read::Repository => only_fields(self.client.get(&format!("/repositories/{}", self.id)).await?, REPOSITORY),
            Read::Issue(number) => {
                let (mut issue, (title, body)) =
                    (only_fields(self.get(&format!("issues/{number}")).await?, ISSUE), &scope.approved_text);
                issue
                    .as_object_mut()
                    .into_iter()
                    .for_each(|it| it.extend([("title".into(), json!(title)), ("body".into(), json!(body))]));
                issue
            }
            Read::Comments(on) => self.readable(task, on, &format!("issues/{}/comments", on.number())).await?,
            Read::ReviewComments { mr, review } => {
                self.readable(task, ItemRef::Mr(mr), &format!("pulls/{mr}/reviews/{review}/comments")).await?
            }
            Read::Pulls => {
                let mut pulls = vec![];
                for number in scope.mrs.iter().rev() {
                    pulls.push(with_judged_text(self.get(&format!("pulls/{number}")).await?, *number, task).await?);
                }
                pulls.into()
            }
            Read::Pull(number) => with_judged_text(self.get(&format!("pulls/{number}")).await?, number, task).await?,
            Read::PullPart(number, part) => self.list::<Value>(&format!("pulls/{number}/{part}")).await?.into(),
            Read::Reviews(number) => self
                .list(&format!("pulls/{number}/reviews"))
                .await?
                .into_iter()
                .map(|it| only_fields(it, REVIEW))
                .collect(),
            Read::Statuses(name) => {
                let branch = [&scope.branch, &scope.target].into_iter().find(|branch| **branch == *name);
                let sha = match branch {
                    Some(branch) => self.branch_tip(branch).await?,
                    None => self.commits_in(scope).await?.into_iter().find(|sha| *sha == *name),
                };
                let sha = sha.ok_or_else(|| {
                    TaskApiError::refused("a task can read only the statuses of its branch and its target")
                })?;
                self.client
                    .list_in::<Value>(&self.route(format!("commits/{sha}/status")).await?, "/statuses")
                    .await?
                    .into()
            }
            Read::PastTheEnd => json!([]),
        })
    }

    async fn readable(&self, task: &dyn Requester, on: ItemRef, route: &str) -> TaskResult<Value> {
        let mut comments = self.get::<Option<_>>(route).await?.unwrap_or_default();
        keep_readable(&mut comments, &task.readable(self.notes(on).await?).await?);
        Ok(comments.into())
    }
}
