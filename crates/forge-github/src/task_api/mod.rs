//! GitHub's two APIs for a task, as `gh` and `aoc api` use them.
//!
//! All that decides what a task may see is in the REST answers. GraphQL is answered from those.

mod ci;
mod comments;
mod diff;
mod fields;
mod graphql;
mod reading;
mod routes;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use pinard_forge::{Params, Requester, Scope, TaskApi, TaskResult, TaskWrite, Written, rest};
use pinard_types::{ApiReply, ApiRequest, ItemRef};
use routes::{Read, Route};
use serde_json::{Value, json};

use crate::repo::RepoClient;

#[async_trait]
impl TaskApi for RepoClient {
    async fn serve(&self, request: &ApiRequest, task: &dyn Requester) -> TaskResult<ApiReply> {
        let source = TaskView { repo: self, task };
        let (status, body) = match routes::route(request, task.scope())? {
            Route::GraphQl => (200, graphql::answer(Params(&request.params), &source).await),
            Route::Read(read) => (200, source.read(read).await?),
            Route::Write(write) => (if request.method == "POST" { 201 } else { 200 }, source.write(write).await?),
            Route::Retry(run) => (201, source.retry(run).await?),
        };
        Ok(ApiReply { status, body })
    }
}

/// The REST API as one task sees it.
#[async_trait]
trait Source: Sync {
    fn scope(&self) -> &Scope;

    /// The caller has checked that an issue's or a pull request's number is the run's own.
    async fn read(&self, read: Read) -> TaskResult<Value>;

    /// Gives what was made or changed.
    async fn write(&self, write: TaskWrite) -> TaskResult<Value>;
}

/// The repository, with the task that asks.
struct TaskView<'a> {
    repo: &'a RepoClient,
    task: &'a dyn Requester,
}

#[async_trait]
impl Source for TaskView<'_> {
    fn scope(&self) -> &Scope {
        self.task.scope()
    }

    async fn read(&self, read: Read) -> TaskResult<Value> {
        match read {
            Read::Common(read) => self.read_common(read).await,
            Read::Server => Ok(fields::pick(self.repo.client.get("/meta").await?, "installed_version")),
            Read::Issues => self.issues().await,
            Read::LineComments(mr) => Ok(self.line_comments(mr).await?.into()),
            Read::Diff(mr) => Ok(diff::of_files(&self.repo.list(&format!("pulls/{mr}/files")).await?).into()),
            Read::Ci(ci) => self.read_ci(ci).await,
        }
    }

    async fn write(&self, write: TaskWrite) -> TaskResult<Value> {
        let Written { id, url } = self.task.write(write.clone()).await?;
        match write {
            TaskWrite::Comment { on, body } => Ok(self.posted(on, id, body).await),
            TaskWrite::Reply { mr, body, .. } => Ok(self.posted(ItemRef::Mr(mr), id, body).await),
            TaskWrite::CreateIssue(_) => Ok(json!({"number": id, "html_url": url, "state": "open"})),
            TaskWrite::UpdateIssue(_) => self.read_common(rest::Read::Issue(id.unwrap_or_default())).await,
            _ => self.read_common(rest::Read::Pull(id.unwrap_or_default())).await,
        }
    }
}
