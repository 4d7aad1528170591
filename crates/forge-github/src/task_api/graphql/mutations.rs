//! Each mutation is worded as a REST request, so that the same rules decide on both.

use pinard_forge::{Params, TaskApiError, TaskResult, rest};
use pinard_types::ApiRequest;
use serde_json::{Map, Value, json};

use super::{Answerer, nodes, query::Field, resolve::refuse};

/// The names that differ. Any other keeps its own, under which a route refuses it or passes over it.
const REST_NAMES: [(&str, &str); 2] = [("headRefName", "head"), ("baseRefName", "base")];

impl Answerer<'_> {
    pub(super) async fn mutate(&mut self, field: &Field) -> TaskResult<Value> {
        let mut input = field.arguments.get("input").and_then(Value::as_object).cloned().unwrap_or_default();
        input.retain(|name, value| name != "clientMutationId" && !value.is_null());
        Ok(match &*field.name {
            "addComment" => {
                let number = self.take_item(&mut input, "subjectId").await?;
                let comment = self.send("POST", format!("issues/{number}/comments"), input).await?;
                json!({"commentEdge": {"node": nodes::comment(&comment, &comment["user"])}})
            }
            "createIssue" => {
                self.take_repository(&mut input).await?;
                Params(&input).only("a new issue's", &["title", "body"])?;
                let issue = self.send("POST", "issues".into(), input).await?;
                json!({"issue": {"__typename": "Issue", "number": issue["number"], "url": issue["html_url"]}})
            }
            name @ ("closeIssue" | "reopenIssue") => {
                let number = self.take_item(&mut input, "issueId").await?;
                input.insert("state".into(), if name == "closeIssue" { "closed" } else { "open" }.into());
                json!({"issue": nodes::issue(&self.send("PATCH", format!("issues/{number}"), input).await?)})
            }
            "createPullRequest" => {
                self.take_repository(&mut input).await?;
                json!({"pullRequest": nodes::pull_request(&self.send("POST", "pulls".into(), input).await?)})
            }
            "updatePullRequest" => {
                let number = self.take_item(&mut input, "pullRequestId").await?;
                json!({"pullRequest": nodes::pull_request(&self.send("PATCH", format!("pulls/{number}"), input).await?)})
            }
            name => {
                return refuse(format!(
                    "{name} is not open to a task. It can comment on its own issue and pull request, open and reword \
                     that pull request, and answer in a thread with the reply action. Merging, approving and resolving \
                     conversations are for people"
                ));
            }
        })
    }

    /// The number of the run's issue or pull request whose id is under `key`.
    async fn take_item(&mut self, input: &mut Map<String, Value>, key: &str) -> TaskResult<Value> {
        let id = Params(input).required(key)?;
        input.remove(key);
        Ok(self.own_item(&id).await?["number"].take())
    }

    async fn take_repository(&mut self, input: &mut Map<String, Value>) -> TaskResult<()> {
        let id = Params(input).required("repositoryId")?;
        input.remove("repositoryId");
        match self.read(rest::Read::Repository).await?["node_id"] == id {
            true => Ok(()),
            false => refuse(format!("this run can reach only the repository {}", self.source.scope().path)),
        }
    }

    async fn send(&mut self, method: &str, route: String, input: Map<String, Value>) -> TaskResult<Value> {
        let renamed = |name: String| REST_NAMES.iter().find(|(old, _)| *old == name).map_or(name, |it| it.1.into());
        let params = input.into_iter().map(|(name, value)| (renamed(name), value)).collect();
        let request = ApiRequest { method: method.into(), path: format!("repos/{{owner}}/{{repo}}/{route}"), params };
        let rest::Route::Write(write) = rest::route(&request, self.source.scope())? else {
            return Err(TaskApiError::invalid(format!("{method} {route} changes nothing")));
        };
        self.reads.clear();
        self.source.write(write).await
    }
}
