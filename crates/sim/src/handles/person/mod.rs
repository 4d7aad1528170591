//! What people do, in their own verbs. Each goes through the forge's routes and permission checks.

mod github;

use jiff::civil::Date;
use serde_json::{Value, json};

use super::{Discussable, IssueRef, MrRef, Project, ThreadRef};
use crate::error::Failure;
use crate::github::Origin;
use crate::observed::Observed;
use crate::rest;
use crate::wire::Request;
use crate::world::World;
use crate::{Fault, Result, Role};

/// A user, acting with one token.
#[derive(Clone)]
pub struct Person {
    world: Observed<World>,
    id: u64,
    username: String,
    token: String,
}

impl Person {
    pub(super) fn sign_up(world: Observed<World>, username: &str) -> Self {
        let token = world.change(|world| {
            let user = world.add_user(username);
            world.add_token(&user.username, if world.is_github() { &["repo", "workflow"] } else { &["api"] }, None)
        });
        Self::with_secret(world, username, token)
    }

    pub(super) fn with_secret(world: Observed<World>, username: &str, token: String) -> Self {
        let user = world.change(|world| world.add_user(username));
        Self { world, id: user.id, username: user.username, token }
    }

    fn is_on_github(&self) -> bool {
        self.world.read(World::is_github)
    }

    /// The numeric user id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The name that follows `@`.
    pub fn username(&self) -> &str {
        &self.username
    }

    /// The personal access token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The same user with a new token, which stops working at the start of the day `expires_at` (UTC).
    pub fn with_token(&self, scopes: &[&str], expires_at: Option<Date>) -> Self {
        Self { token: self.world.change(|world| world.add_token(&self.username, scopes, expires_at)), ..self.clone() }
    }

    /// Revokes this token.
    pub fn revoke_token(&self) {
        self.world.change(|world| world.tokens.get_mut(&self.token).map(|token| token.revoked = true));
    }

    /// Blocks or unblocks the account.
    pub fn set_blocked(&self, blocked: bool) {
        self.world.change(|world| world.users.get_mut(&self.username).map(|user| user.blocked = blocked));
    }

    /// Makes the account a bot's, as that of a project's token or a service account is.
    pub fn set_bot(&self) {
        self.world.change(|world| world.users.get_mut(&self.username).map(|user| user.bot = true));
    }

    /// Says whether the account's identity is verified. While it is not, its pipelines fail with no jobs. On GitHub
    /// they end as `action_required`.
    pub fn set_verified(&self, verified: bool) {
        self.world.change(|world| world.users.get_mut(&self.username).map(|user| user.verified = verified));
    }

    /// Calls any route. `path` follows `/api/v4` or `/api/v3` and may have a query; `body` is an object or null.
    pub async fn api(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = Request::in_process(method, path, &self.token, &body);
        let answer = move |world: &mut World| match world.is_github() {
            true => crate::github::answer(world, &request, Origin::Person),
            false => rest::answer(world, &request),
        };
        let reply = self.world.work(answer).await;
        let text = || String::from_utf8_lossy(&reply.body).into();
        (reply.status, serde_json::from_slice(&reply.body).unwrap_or_else(|_| text()))
    }

    async fn call(&self, method: &str, path: String, body: Value) -> Result<Value> {
        match self.api(method, &path, body).await {
            (200..300, body) => Ok(body),
            (status, body) => Err(Failure { status, body }.during(format!("{}'s {method} {path}", self.username))),
        }
    }

    async fn update(&self, item: &impl Discussable, on_gitlab: Value, on_github: Value) -> Result<()> {
        match self.is_on_github() {
            true => self.call("PATCH", github::issue_path(item), on_github).await.map(drop),
            false => self.call("PUT", item.api_path(), on_gitlab).await.map(drop),
        }
    }

    /// Opens an issue.
    pub async fn opens_issue(&self, project: &Project, title: &str, description: &str) -> Result<IssueRef> {
        let key = if self.is_on_github() { "body" } else { "description" };
        let body = json!({ "title": title, key: description });
        let issue = self.call("POST", format!("{}/issues", project.api_path()), body).await?;
        Ok(IssueRef::new(project, iid(&issue)?))
    }

    /// Opens a merge request.
    pub async fn opens_mr(&self, project: &Project, source: &str, target: &str, title: &str) -> Result<MrRef> {
        let (route, body) = match self.is_on_github() {
            true => ("pulls", json!({ "head": source, "base": target, "title": title })),
            false => ("merge_requests", json!({ "source_branch": source, "target_branch": target, "title": title })),
        };
        let mr = self.call("POST", format!("{}/{route}", project.api_path()), body).await?;
        Ok(MrRef::new(project, iid(&mr)?))
    }

    /// Makes `assignee` the only assignee. As on the real forges, it does nothing if this person's role is too low.
    pub async fn assigns(&self, item: &impl Discussable, assignee: &Person) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [assignee.id] }), json!({ "assignees": [assignee.username] })).await
    }

    /// Removes every assignee.
    pub async fn unassigns(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [] }), json!({ "assignees": [] })).await
    }

    /// Adds a label.
    pub async fn labels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        let labels = [item.issuable().labels, vec![label.into()]].concat();
        self.update(item, json!({ "add_labels": label }), json!({ "labels": labels })).await
    }

    /// Removes a label.
    pub async fn unlabels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        let labels: Vec<_> = item.issuable().labels.into_iter().filter(|other| other != label).collect();
        self.update(item, json!({ "remove_labels": label }), json!({ "labels": labels })).await
    }

    /// Replaces the title.
    pub async fn edits_title(&self, item: &impl Discussable, title: &str) -> Result<()> {
        self.update(item, json!({ "title": title }), json!({ "title": title })).await
    }

    /// Replaces the description.
    pub async fn edits_description(&self, item: &impl Discussable, description: &str) -> Result<()> {
        self.update(item, json!({ "description": description }), json!({ "body": description })).await
    }

    /// Closes an issue or a merge request.
    pub async fn closes(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "close" }), json!({ "state": "closed" })).await
    }

    /// Reopens an issue or a merge request.
    pub async fn reopens(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "reopen" }), json!({ "state": "open" })).await
    }

    /// Clones an issue within its project, with its notes. Only GitLab can.
    pub async fn clones(&self, issue: &IssueRef) -> Result<IssueRef> {
        let body = json!({ "to_project_id": issue.project.id(), "with_notes": true });
        let clone = self.call("POST", format!("{}/clone", issue.api_path()), body).await?;
        Ok(IssueRef::new(&issue.project, iid(&clone)?))
    }

    /// Writes a plain comment. One that holds only quick actions leaves no note, so its thread is empty.
    pub async fn comments_on<D>(&self, item: &D, body: &str) -> Result<ThreadRef>
    where
        D: Discussable + Clone + Send + 'static,
    {
        let path =
            if self.is_on_github() { github::issue_path(item) + "/comments" } else { item.api_path() + "/notes" };
        Ok(ThreadRef::of_note(item, &self.call("POST", path, json!({ "body": body })).await?["id"]))
    }

    /// Starts a thread that must be resolved, on no particular line.
    pub async fn starts_thread(&self, mr: &MrRef, body: &str) -> Result<ThreadRef> {
        if self.is_on_github() {
            return self.comment_on_diff(mr, None, body).await;
        }
        self.discuss(mr, json!({ "body": body })).await
    }

    /// Starts a thread on a line of a changed file, as it is at the merge request's head.
    pub async fn comments_on_line(&self, mr: &MrRef, file: &str, line: u32, body: &str) -> Result<ThreadRef> {
        if self.is_on_github() {
            return self.comment_on_diff(mr, Some((file, line)), body).await;
        }
        let version = mr.view().versions.pop();
        let position = version.map(|version| {
            json!({
                "base_sha": version.base_sha, "start_sha": version.start_sha, "head_sha": version.head_sha,
                "position_type": "text", "old_path": file, "new_path": file, "new_line": line,
            })
        });
        self.discuss(mr, json!({ "body": body, "position": position.unwrap_or_else(|| json!({})) })).await
    }

    async fn discuss(&self, mr: &MrRef, body: Value) -> Result<ThreadRef> {
        let thread = self.call("POST", format!("{}/discussions", mr.api_path()), body).await?;
        Ok(ThreadRef::new(mr, thread["id"].as_str().unwrap_or_default().into()))
    }

    /// Replies in a thread.
    pub async fn replies_to(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        if self.is_on_github() {
            return self.reply_on_github(thread, body).await;
        }
        self.call("POST", format!("{}/notes", thread.api_path()), json!({ "body": body })).await.map(drop)
    }

    /// Rewrites the first note of a thread. A Maintainer may rewrite anyone's, and on GitHub so may any writer.
    pub async fn edits_comment(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        let (method, path) = if self.is_on_github() {
            ("PATCH", github::comment_path(thread))
        } else {
            ("PUT", thread.first_note_path())
        };
        self.call(method, path, json!({ "body": body })).await.map(drop)
    }

    /// Puts an emoji on the first note of a thread.
    pub async fn reacts_to(&self, thread: &ThreadRef) -> Result<()> {
        let (path, body) = match self.is_on_github() {
            true => (github::comment_path(thread) + "/reactions", json!({ "content": "+1" })),
            false => (thread.first_note_path() + "/award_emoji", json!({ "name": "thumbsup" })),
        };
        self.call("POST", path, body).await.map(drop)
    }

    /// Resolves a thread.
    pub async fn resolves(&self, thread: &ThreadRef) -> Result<()> {
        if self.is_on_github() {
            return self.resolve_on_github(thread).await;
        }
        self.call("PUT", thread.api_path(), json!({ "resolved": true })).await.map(drop)
    }

    /// Approves a merge request.
    pub async fn approves(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.reviews(mr, "APPROVE", "").await;
        }
        self.call("POST", format!("{}/approve", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Takes an approval back.
    pub async fn unapproves(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.dismisses_review(mr, self).await;
        }
        self.call("POST", format!("{}/unapprove", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Ends a review with "request changes". GitHub wants words with that.
    pub async fn requests_changes(&self, mr: &MrRef) -> Result<()> {
        if self.is_on_github() {
            return self.reviews(mr, "REQUEST_CHANGES", "This needs more work.").await;
        }
        self.comments_on(mr, "/submit_review requested_changes").await.map(drop)
    }

    /// Merges a merge request, squashing it if it is set to.
    pub async fn merges(&self, mr: &MrRef) -> Result<()> {
        let seen = self.call("GET", mr.api_path(), Value::Null).await?;
        let body = match self.is_on_github() {
            true => json!({ "sha": seen["head"]["sha"] }),
            false => json!({ "sha": seen["sha"], "squash": seen["squash_on_merge"] }),
        };
        self.call("PUT", format!("{}/merge", mr.api_path()), body).await.map(drop)
    }

    /// A schedule of this person's starts a pipeline on a branch.
    pub fn schedule_fires(&self, project: &Project, branch: &str) {
        self.world.change(|world| world.fire_schedule(&self.username, project.index, branch));
    }

    /// Commits `files` to a branch and gives the commit's id. A new branch starts from the default one.
    /// The text `Subproject commit <id>` makes a submodule.
    pub async fn pushes_to(
        &self,
        project: &Project,
        branch: &str,
        files: &[(&str, &str)],
        message: &str,
    ) -> Result<String> {
        let (user, index, files) = (self.username.clone(), project.index, super::owned(files));
        let (name, message) = (branch.to_owned(), message.to_owned());
        let pushed = self.world.work(move |world| world.commit_files(&user, index, &name, &files, &message)).await;
        pushed.map_err(|failure| failure.during(format!("{}'s push to {branch}", self.username)))
    }

    /// Puts a tag on a branch's tip or on a commit.
    pub async fn tags(&self, project: &Project, name: &str, revision: &str) -> Result<()> {
        if self.is_on_github() {
            let commit = self.call("GET", format!("{}/commits/{revision}", project.api_path()), Value::Null).await?;
            let body = json!({ "ref": format!("refs/tags/{name}"), "sha": commit["sha"] });
            return self.call("POST", format!("{}/git/refs", project.api_path()), body).await.map(drop);
        }
        let body = json!({ "tag_name": name, "ref": revision });
        self.call("POST", format!("/projects/{}/repository/tags", project.id()), body).await.map(drop)
    }
}

fn iid(created: &Value) -> Result<u64> {
    created["iid"]
        .as_u64()
        .or(created["number"].as_u64())
        .ok_or_else(|| Failure::internal("the reply has no iid").during("a creation"))
}

impl Project {
    /// Gives or changes a role.
    pub fn add_member(&self, person: &Person, role: Role) {
        self.change(|project| project.members.insert(person.username().into(), role));
    }

    /// Takes a direct role away.
    pub fn remove_member(&self, person: &Person) {
        self.change(|project| project.members.remove(person.username()));
    }
}

impl Fault {
    /// Applies only to this user's requests.
    pub fn by(self, person: &Person) -> Self {
        self.by_username(person.username())
    }
}
