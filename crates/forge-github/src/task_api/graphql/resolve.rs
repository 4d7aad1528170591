//! The fields that take a read of their own.

use std::collections::HashSet;

use pinard_forge::{
    Params, TaskApiError, TaskResult, own_number,
    rest::{
        self,
        Read::{Bot, Comments, Issue, Pull, PullPart, Pulls, Repository, Reviews, Statuses},
    },
};
use pinard_types::ItemRef;
use serde_json::{Value, json};

use super::{Answerer, lists, nodes, query::Field};
use crate::task_api::{
    fields::items,
    routes::{Ci, Read},
};

impl Answerer<'_> {
    /// None if the field is withheld or unknown.
    pub(super) async fn resolve(&mut self, object: &Value, field: &Field) -> TaskResult<Option<Value>> {
        let (scope, arguments) = (self.source.scope(), Params(&field.arguments));
        let number = object["number"].as_u64().unwrap_or_default();
        Ok(Some(match (nodes::kind(object), &*field.name) {
            ("Mutation", _) => self.mutate(field).await?,
            ("Query", "viewer") => nodes::account(self.read(Bot).await?),
            ("Query", "repository") => {
                rest::check_repository(&arguments.required("owner")?, &arguments.required("name")?, scope)?;
                nodes::repository(self.read(Repository).await?)
            }
            ("Query", "node") => self.own_item(&arguments.required("id")?).await?,
            // gh asks what the server has, and does without the rest.
            ("Query", "__type") if arguments.text("name").is_some_and(|name| name == "WorkflowRun") => {
                json!({"fields": [{"name": "event"}]})
            }
            ("Query", "__type") => Value::Null,
            ("Query", "search") => {
                return refuse("a task cannot search. `gh issue list` and `gh pr list` give its own, and take --state");
            }
            ("Query", name) => return refuse(format!("{name} is not open to a task; start at repository or viewer")),

            ("Repository", "issues") => lists::of(items(self.read(Read::Issues).await?).map(nodes::issue)),
            ("Repository", "pullRequests") => lists::of(items(self.read(Pulls).await?).rev().map(nodes::pull_request)),
            ("Repository", name @ ("issue" | "pullRequest" | "issueOrPullRequest")) => {
                let issue = scope.issue.iter().filter(|_| name != "pullRequest");
                let own = issue.chain(scope.mrs.iter().filter(|_| name != "issue"));
                let kind = if name == "pullRequest" { "pull request" } else { "issue" };
                match own_number(&arguments.required("number")?, kind, own)? {
                    number if scope.mrs.contains(&number) => nodes::pull_request(self.read(Pull(number)).await?),
                    number => nodes::issue(self.read(Issue(number)).await?),
                }
            }
            // Given none, gh would say that a label or a person does not exist.
            ("Repository", "labels" | "assignableUsers" | "suggestedActors") => {
                return refuse(
                    "a task sets labels and assignees by name: with the update_issue action, or as in \
                     `gh api repos/{owner}/{repo}/issues/<number>/labels -f labels[]=bug`",
                );
            }

            ("Issue", "comments") if scope.issue == Some(number) => self.comments(ItemRef::Issue(number)).await?,
            ("PullRequest", _) if scope.mrs.contains(&number) => return self.of_pull_request(number, field).await,
            ("Commit", "statusCheckRollup") => return self.checks(object["oid"].as_str().unwrap_or_default()).await,
            _ => return Ok(None),
        }))
    }

    async fn of_pull_request(&mut self, number: u64, field: &Field) -> TaskResult<Option<Value>> {
        Ok(Some(match &*field.name {
            "comments" => self.comments(ItemRef::Mr(number)).await?,
            "commits" => lists::of(items(self.read(PullPart(number, "commits")).await?).map(nodes::commit)),
            "files" => lists::of(items(self.read(PullPart(number, "files")).await?).map(nodes::file)),
            name @ ("reviews" | "latestReviews") => {
                let (bot, mut reviewers) = (self.read(Bot).await?.clone(), HashSet::new());
                let newest_first = items(self.read(Reviews(number)).await?).rev();
                let shown: Vec<_> = newest_first
                    .filter(|it| name == "reviews" || reviewers.insert(it["user"]["id"].as_u64()))
                    .collect();
                lists::of(shown.into_iter().rev().map(|review| nodes::review(review, &bot)))
            }
            "reviewThreads" => {
                return refuse(format!(
                    "a task reads the threads with the read_discussion action, or with \
                     `gh api repos/{{owner}}/{{repo}}/pulls/{number}/comments`"
                ));
            }
            _ => return Ok(None),
        }))
    }

    async fn comments(&mut self, on: ItemRef) -> TaskResult<Value> {
        let bot = self.read(Bot).await?.clone();
        Ok(lists::of(items(self.read(Comments(on)).await?).map(|comment| nodes::comment(comment, &bot))))
    }

    /// Those of a pull request's head. If some are hidden from the token, the others would pass for all.
    async fn checks(&mut self, sha: &str) -> TaskResult<Option<Value>> {
        if !items(self.read(Pulls).await?).any(|pull| pull["head"]["sha"] == sha) {
            return Ok(None);
        }
        match self.all_checks(sha).await {
            Err(TaskApiError::Forge(error)) if error.is_denial() => Ok(None),
            checks => Ok(Some(json!({"__typename": "StatusCheckRollup", "contexts": lists::of(checks?)}))),
        }
    }

    async fn all_checks(&mut self, sha: &str) -> TaskResult<Vec<Value>> {
        let runs = self.read(Read::Ci(Ci::CheckRuns(sha.into()))).await?;
        let mut checks: Vec<_> = items(&runs["check_runs"]).map(nodes::check_run).collect();
        checks.extend(items(self.read(Statuses(sha.into())).await?).map(nodes::status));
        Ok(checks)
    }

    /// The run's issue or pull request with that id.
    pub(super) async fn own_item(&mut self, id: &str) -> TaskResult<Value> {
        if let Some(pull) = items(self.read(Pulls).await?).find(|pull| pull["node_id"] == id) {
            return Ok(nodes::pull_request(pull));
        }
        match items(self.read(Read::Issues).await?).find(|issue| issue["node_id"] == id) {
            Some(issue) => Ok(nodes::issue(issue)),
            None => refuse(format!("{id} is not this run's own issue or pull request")),
        }
    }
}

pub(super) fn refuse<T>(why: impl ToString) -> TaskResult<T> {
    Err(TaskApiError::refused(why))
}
