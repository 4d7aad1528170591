//! What the REST API gives a task, under GraphQL's names. What it lacks is left out, and so counts as withheld.

use serde_json::{Map, Value, json};

use super::lists;
use crate::task_api::fields::items;

/// An object's type. It is empty for one that only groups others.
pub(super) fn kind(node: &Value) -> &str {
    node["__typename"].as_str().unwrap_or_default()
}

struct Node<'a> {
    rest: &'a Value,
    fields: Map<String, Value>,
}

impl<'a> Node<'a> {
    fn new(kind: &str, rest: &'a Value) -> Self {
        Self { rest, fields: Map::new() }.set("__typename", kind)
    }

    fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Takes fields as they are. Each is `name`, or `name=path/in/rest`.
    fn copy(self, fields: &str) -> Self {
        let pairs = fields.split_whitespace().map(|field| field.split_once('=').unwrap_or((field, field)));
        pairs.fold(self, |node, (name, path)| node.convert(name, path, Value::clone))
    }

    /// Null stays null.
    fn convert(self, name: &str, path: &str, convert: impl FnOnce(&Value) -> Value) -> Self {
        match self.rest.pointer(&format!("/{path}")) {
            Some(Value::Null) => self.set(name, Value::Null),
            Some(value) => self.set(name, convert(value)),
            None => self,
        }
    }

    fn done(self) -> Value {
        self.fields.into()
    }
}

fn upper(word: &Value) -> Value {
    word.as_str().map(str::to_uppercase).into()
}

fn commit_id(sha: &Value) -> Value {
    json!({"__typename": "Commit", "oid": sha})
}

/// gh asks for the name of every author, so it is not worth a mention that nobody has one here.
pub(super) fn account(user: &Value) -> Value {
    let kind = user["type"].as_str().unwrap_or("User");
    Node::new(kind, user).copy("id=node_id databaseId=id login").set("name", Value::Null).done()
}

pub(super) fn repository(repository: &Value) -> Value {
    let node = Node::new("Repository", repository)
        .copy("id=node_id databaseId=id name nameWithOwner=full_name url=html_url sshUrl=ssh_url isPrivate=private")
        .copy("isArchived=archived hasIssuesEnabled=has_issues hasWikiEnabled=has_wiki")
        .copy("mergeCommitAllowed=allow_merge_commit squashMergeAllowed=allow_squash_merge")
        .copy("rebaseMergeAllowed=allow_rebase_merge")
        .convert("owner", "owner", account)
        .convert("defaultBranchRef", "default_branch", |name| json!({"__typename": "Ref", "name": name}));
    let roles =
        [("admin", "ADMIN"), ("maintain", "MAINTAIN"), ("push", "WRITE"), ("triage", "TRIAGE"), ("pull", "READ")];
    match roles.into_iter().find(|(right, _)| repository["permissions"][right] == true) {
        Some((_, role)) => node.set("viewerPermission", role).done(),
        None => node.done(),
    }
}

/// What an issue and a pull request both have.
fn item<'a>(kind: &str, item: &'a Value) -> Node<'a> {
    let label = |label| Node::new("Label", label).copy("id=node_id name description color").done();
    let assignees = |users: &Value| lists::of(items(users).map(account));
    Node::new(kind, item)
        .copy("id=node_id databaseId=id number title url=html_url createdAt=created_at updatedAt=updated_at")
        .copy("closedAt=closed_at")
        .set("fullDatabaseId", item["id"].to_string())
        .set("body", item["body"].as_str().unwrap_or_default())
        .set("closed", item["state"] == "closed")
        .set("labels", lists::of(items(&item["labels"]).map(label)))
        .convert("state", "state", upper)
        .convert("author", "user", account)
        .convert("assignees", "assignees", assignees)
        .convert("assignedActors", "assignees", assignees)
        .convert("milestone", "milestone", |it| Node::new("Milestone", it).copy("number title dueOn=due_on").done())
}

pub(super) fn issue(issue: &Value) -> Value {
    item("Issue", issue).convert("stateReason", "state_reason", upper).done()
}

pub(super) fn pull_request(pull: &Value) -> Value {
    let team = |team| {
        let owner = pull["base"]["repo"]["full_name"].as_str().and_then(|path| path.split('/').next());
        Node::new("Team", team).copy("name slug").set("organization", json!({"login": owner})).done()
    };
    let asked = items(&pull["requested_reviewers"]).map(account).chain(items(&pull["requested_teams"]).map(team));
    let auto_merge = |it: &Value| {
        let node = Node::new("AutoMergeRequest", it).convert("mergeMethod", "merge_method", upper);
        node.convert("enabledBy", "enabled_by", account).done()
    };
    let mergeable = pull["mergeable"].as_bool().map_or("UNKNOWN", |is| if is { "MERGEABLE" } else { "CONFLICTING" });
    let is_merged = pull["merged_at"].is_string();
    let node = item("PullRequest", pull)
        .copy("isDraft=draft headRefName=head/ref headRefOid=head/sha baseRefName=base/ref baseRefOid=base/sha")
        .copy("additions deletions changedFiles=changed_files maintainerCanModify=maintainer_can_modify")
        .copy("mergedAt=merged_at")
        .set("merged", is_merged)
        .set("mergeable", mergeable)
        .set("mergeCommit", is_merged.then(|| commit_id(&pull["merge_commit_sha"])))
        .set("isCrossRepository", pull["head"]["repo"]["id"] != pull["base"]["repo"]["id"])
        .set("reviewRequests", lists::of(asked.map(|reviewer| json!({"requestedReviewer": reviewer}))))
        .convert("mergeStateStatus", "mergeable_state", upper)
        .convert("mergedBy", "merged_by", account)
        .convert("autoMergeRequest", "auto_merge", auto_merge)
        .convert("headRepository", "head/repo", repository)
        .convert("headRepositoryOwner", "head/repo/owner", account);
    if is_merged { node.set("state", "MERGED").done() } else { node.done() }
}

fn text<'a>(kind: &str, text: &'a Value, bot: &Value) -> Node<'a> {
    Node::new(kind, text)
        .copy("id=node_id databaseId=id body url=html_url authorAssociation=author_association")
        .set("viewerDidAuthor", text["user"]["id"] == bot["id"])
        .convert("author", "user", account)
}

pub(super) fn comment(comment: &Value, bot: &Value) -> Value {
    text("IssueComment", comment, bot).copy("createdAt=created_at updatedAt=updated_at").done()
}

pub(super) fn review(review: &Value, bot: &Value) -> Value {
    let node = text("PullRequestReview", review, bot).copy("state submittedAt=submitted_at");
    node.convert("commit", "commit_id", commit_id).done()
}

pub(super) fn commit(commit: &Value) -> Value {
    let message = commit["commit"]["message"].as_str().unwrap_or_default();
    let (headline, body) = message.split_once('\n').unwrap_or((message, ""));
    let author = Node::new("GitActor", commit).copy("name=commit/author/name email=commit/author/email");
    let node = Node::new("Commit", commit)
        .copy("oid=sha message=commit/message authoredDate=commit/author/date committedDate=commit/committer/date")
        .set("messageHeadline", headline)
        .set("messageBody", body.trim())
        .set("authors", lists::of([author.convert("user", "author", account).done()]));
    json!({"__typename": "PullRequestCommit", "commit": node.done()})
}

pub(super) fn file(file: &Value) -> Value {
    let change = |status: &Value| if status == "removed" { "DELETED".into() } else { upper(status) };
    let node = Node::new("PullRequestChangedFile", file).copy("path=filename additions deletions");
    node.convert("changeType", "status", change).done()
}

pub(super) fn status(status: &Value) -> Value {
    let node = Node::new("StatusContext", status).copy("context description targetUrl=target_url createdAt=created_at");
    node.convert("state", "state", upper).done()
}

/// A workflow goes by its file.
pub(super) fn check_run(check: &Value) -> Value {
    let run = |run: &Value| {
        let workflow = Node::new("Workflow", run).copy("name=path").done();
        Node::new("WorkflowRun", run).copy("databaseId=id event").set("workflow", workflow).done()
    };
    Node::new("CheckRun", check)
        .copy("databaseId=id name startedAt=started_at completedAt=completed_at detailsUrl=details_url")
        .set("checkSuite", Node::new("CheckSuite", check).convert("workflowRun", "workflow_run", run).done())
        .convert("status", "status", upper)
        .convert("conclusion", "conclusion", upper)
        .done()
}
