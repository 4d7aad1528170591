//! What people do, in their own verbs. Each goes through the forge's routes and permission checks.

mod github;
mod issues;
mod reviews;

use jiff::civil::Date;
use serde_json::{Value, json};

use super::Project;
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
