//! What people do, in their own verbs. Each goes through GitLab's routes and permission checks.

use jiff::civil::Date;
use serde_json::{Value, json};

use super::{Discussable, IssueRef, MrRef, Project, ThreadRef};
use crate::error::Failure;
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
        let (user, token) = world.change(|world| {
            let user = world.add_user(username);
            let token = world.add_token(&user.username, &["api"], None);
            (user, token)
        });
        Self { world, id: user.id, username: user.username, token }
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

    /// Says whether the account's identity is verified. While it is not, its pipelines fail with no jobs.
    pub fn set_verified(&self, verified: bool) {
        self.world.change(|world| world.users.get_mut(&self.username).map(|user| user.verified = verified));
    }

    /// Calls any route. `path` follows `/api/v4` and may have a query; `body` is an object or null.
    pub async fn api(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = Request::in_process(method, path, &self.token, &body);
        let reply = self.world.work(move |world| rest::answer(world, &request)).await;
        let text = || String::from_utf8_lossy(&reply.body).into();
        (reply.status, serde_json::from_slice(&reply.body).unwrap_or_else(|_| text()))
    }

    async fn call(&self, method: &str, path: String, body: Value) -> Result<Value> {
        match self.api(method, &path, body).await {
            (200..300, body) => Ok(body),
            (status, body) => Err(Failure { status, body }.during(format!("{}'s {method} {path}", self.username))),
        }
    }

    async fn update(&self, item: &impl Discussable, changes: Value) -> Result<()> {
        self.call("PUT", item.api_path(), changes).await.map(drop)
    }

    /// Opens an issue.
    pub async fn opens_issue(&self, project: &Project, title: &str, description: &str) -> Result<IssueRef> {
        let body = json!({ "title": title, "description": description });
        let issue = self.call("POST", format!("/projects/{}/issues", project.id()), body).await?;
        Ok(IssueRef::new(project, iid(&issue)?))
    }

    /// Opens a merge request.
    pub async fn opens_mr(&self, project: &Project, source: &str, target: &str, title: &str) -> Result<MrRef> {
        let body = json!({ "source_branch": source, "target_branch": target, "title": title });
        let mr = self.call("POST", format!("/projects/{}/merge_requests", project.id()), body).await?;
        Ok(MrRef::new(project, iid(&mr)?))
    }

    /// Makes `assignee` the only assignee. As on GitLab, it does nothing if this person's role is too low.
    pub async fn assigns(&self, item: &impl Discussable, assignee: &Person) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [assignee.id] })).await
    }

    /// Removes every assignee.
    pub async fn unassigns(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "assignee_ids": [] })).await
    }

    /// Adds a label.
    pub async fn labels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        self.update(item, json!({ "add_labels": label })).await
    }

    /// Removes a label.
    pub async fn unlabels(&self, item: &impl Discussable, label: &str) -> Result<()> {
        self.update(item, json!({ "remove_labels": label })).await
    }

    /// Replaces the title.
    pub async fn edits_title(&self, item: &impl Discussable, title: &str) -> Result<()> {
        self.update(item, json!({ "title": title })).await
    }

    /// Replaces the description.
    pub async fn edits_description(&self, item: &impl Discussable, description: &str) -> Result<()> {
        self.update(item, json!({ "description": description })).await
    }

    /// Closes an issue or a merge request.
    pub async fn closes(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "close" })).await
    }

    /// Reopens an issue or a merge request.
    pub async fn reopens(&self, item: &impl Discussable) -> Result<()> {
        self.update(item, json!({ "state_event": "reopen" })).await
    }

    /// Clones an issue within its project, with its notes.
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
        let posted = self.call("POST", format!("{}/notes", item.api_path()), json!({ "body": body })).await?;
        let note = item.issuable().notes.into_iter().find(|note| posted["id"] == note.id);
        Ok(ThreadRef::new(item, note.map(|note| note.discussion_id).unwrap_or_default()))
    }

    /// Starts a thread that must be resolved, on no particular line.
    pub async fn starts_thread(&self, mr: &MrRef, body: &str) -> Result<ThreadRef> {
        self.discuss(mr, json!({ "body": body })).await
    }

    /// Starts a thread on a line of a changed file, as it is at the merge request's head.
    pub async fn comments_on_line(&self, mr: &MrRef, file: &str, line: u32, body: &str) -> Result<ThreadRef> {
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
        self.call("POST", format!("{}/notes", thread.api_path()), json!({ "body": body })).await.map(drop)
    }

    /// Rewrites the first note of a thread. A Maintainer may rewrite anyone's.
    pub async fn edits_comment(&self, thread: &ThreadRef, body: &str) -> Result<()> {
        self.call("PUT", thread.first_note_path(), json!({ "body": body })).await.map(drop)
    }

    /// Puts an emoji on the first note of a thread.
    pub async fn reacts_to(&self, thread: &ThreadRef) -> Result<()> {
        self.call("POST", format!("{}/award_emoji", thread.first_note_path()), json!({ "name": "thumbsup" }))
            .await
            .map(drop)
    }

    /// Resolves a thread.
    pub async fn resolves(&self, thread: &ThreadRef) -> Result<()> {
        self.call("PUT", thread.api_path(), json!({ "resolved": true })).await.map(drop)
    }

    /// Approves a merge request.
    pub async fn approves(&self, mr: &MrRef) -> Result<()> {
        self.call("POST", format!("{}/approve", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Takes an approval back.
    pub async fn unapproves(&self, mr: &MrRef) -> Result<()> {
        self.call("POST", format!("{}/unapprove", mr.api_path()), Value::Null).await.map(drop)
    }

    /// Ends a review with "request changes".
    pub async fn requests_changes(&self, mr: &MrRef) -> Result<()> {
        self.comments_on(mr, "/submit_review requested_changes").await.map(drop)
    }

    /// Merges a merge request, squashing it if it is set to.
    pub async fn merges(&self, mr: &MrRef) -> Result<()> {
        let seen = self.call("GET", mr.api_path(), Value::Null).await?;
        let body = json!({ "sha": seen["sha"], "squash": seen["squash_on_merge"] });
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
        let body = json!({ "tag_name": name, "ref": revision });
        self.call("POST", format!("/projects/{}/repository/tags", project.id()), body).await.map(drop)
    }
}

fn iid(created: &Value) -> Result<u64> {
    created["iid"].as_u64().ok_or_else(|| Failure::internal("the reply has no iid").during("a creation"))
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
