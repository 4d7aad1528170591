//! GitLab's API for a task, as `glab` uses it.

mod reading;
mod routes;

use async_trait::async_trait;
use pinard_forge::{Requester, TaskApi, TaskApiError, TaskResult, TaskWrite, Written, without_profiles};
use pinard_types::{ApiReply, ApiRequest};
use routes::{Own, Read, Route};
use serde_json::json;

use crate::client::ProjectClient;

#[async_trait]
impl TaskApi for ProjectClient {
    async fn serve(&self, request: &ApiRequest, task: &dyn Requester) -> TaskResult<ApiReply> {
        let scope = task.scope();
        let project = [self.id.to_string(), scope.path.clone(), scope.first_path.clone()];
        let created = |body| Ok(ApiReply { status: 201, body });
        let read = match routes::route(request, &Own { project, scope, bot: &self.me })? {
            Route::Read(read) => read,
            Route::Retry(ci) => {
                // A retry on the target could deploy again.
                if !reading::is_of_the_change(&self.client.get(&self.route(ci.path())).await?, scope) {
                    return Err(TaskApiError::refused("a task can retry only the jobs of its own merge request"));
                }
                task.write(TaskWrite::RetryJobs).await?;
                Read::Ci { of: ci, part: None }
            }
            Route::Write(write) => {
                let Written { id, url } = task.write(write.clone()).await?;
                let author = reading::account(&self.me);
                let posted =
                    |iid, body| created(json!({"id": id, "noteable_iid": iid, "body": body, "author": author}));
                match write {
                    TaskWrite::Comment { on, body } => return posted(on.number(), body),
                    TaskWrite::Reply { mr, body, .. } => return posted(mr, body),
                    TaskWrite::CreateIssue(_) => return created(json!({"iid": id, "web_url": url, "state": "opened"})),
                    TaskWrite::UpdateIssue(_) => Read::Issue(id.unwrap_or_default()),
                    _ => Read::Mr { iid: id.unwrap_or_default(), part: None },
                }
            }
        };
        Ok(ApiReply {
            status: if request.method == "POST" { 201 } else { 200 },
            body: without_profiles(self.read_for(task, read).await?, "username"),
        })
    }
}
