//! Users, tokens, and who may do what.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Target, World, grants::Grant};
use crate::error::{Failure, Outcome, require};
use crate::{Kind, Note, Protection, Role, Visibility};

#[derive(Clone)]
pub(crate) struct User {
    pub id: u64,
    pub username: String,
    pub blocked: bool,
    /// A project's or a group's token, or a service account.
    pub bot: bool,
    /// GitLab.com Free runs no pipeline for an account until its identity is verified.
    pub verified: bool,
}

#[derive(Clone)]
pub(crate) struct Token {
    pub id: u64,
    pub user: String,
    pub scopes: Vec<String>,
    pub expires_at: Option<Date>,
    pub revoked: bool,
    pub grant: Option<Grant>,
}

impl Token {
    pub fn has_any(&self, scopes: &[&str]) -> bool {
        self.scopes.iter().any(|scope| scopes.contains(&scope.as_str()))
    }
}

/// Forty hex digits that differ for each `id`, and between instances wherever the system has randomness.
pub(crate) fn unique_hex(id: u64) -> String {
    let salt = getrandom::u64().unwrap_or_default();
    hex::encode(&Sha256::digest(format!("{salt} {id}"))[..20])
}

impl World {
    pub fn add_user(&mut self, username: &str) -> User {
        if let Some(user) = self.user_named(username) {
            return user.clone();
        }
        let user = User { id: self.next_id(), username: username.into(), blocked: false, bot: false, verified: true };
        self.users.insert(username.into(), user.clone());
        user
    }

    pub fn add_token(&mut self, user: &str, scopes: &[&str], expires_at: Option<Date>) -> String {
        let id = self.next_id();
        let (prefix, length) = if self.is_github() { ("ghp_", 36) } else { ("glpat-", 20) };
        let secret = format!("{prefix}{}", &unique_hex(id)[..length]);
        let scopes = scopes.iter().map(|scope| scope.to_string()).collect();
        self.tokens
            .insert(secret.clone(), Token { id, user: user.into(), scopes, expires_at, revoked: false, grant: None });
        secret
    }

    pub fn user_named(&self, name: &str) -> Option<&User> {
        self.users.values().find(|user| user.username.eq_ignore_ascii_case(name))
    }

    pub fn user_with_id(&self, id: u64) -> Option<&User> {
        self.users.values().find(|user| user.id == id)
    }

    pub fn authenticate(&self, secret: Option<&str>) -> Outcome<Token> {
        let token = secret.and_then(|secret| self.tokens.get(secret)).ok_or_else(Failure::unauthorized)?;
        let invalid =
            |why: &str| Failure { status: 401, body: json!({ "error": "invalid_token", "error_description": why }) };
        let today = self.now().to_zoned(TimeZone::UTC).date();
        require(!token.revoked, || invalid("Token was revoked. You have to re-authorize from the user."))?;
        require(token.expires_at.is_none_or(|day| today < day), || {
            invalid("Token is expired. You can either do re-authorization or token refresh.")
        })?;
        require(!self.users[&token.user].blocked, || {
            Failure::message(403, "403 Forbidden - Your account has been blocked.")
        })?;
        Ok(token.clone())
    }

    pub fn group_role(&self, user: &str, project: usize) -> Option<Role> {
        let path = self.projects[project].path.to_lowercase();
        let inherited = |(group, member): &(String, String)| member == user && path.starts_with(&format!("{group}/"));
        self.group_roles.iter().filter(|(key, _)| inherited(key)).map(|(_, role)| *role).max()
    }

    pub fn role(&self, user: &str, project: usize) -> Option<Role> {
        self.projects[project].members.get(user).copied().max(self.group_role(user, project))
    }

    pub fn is_at_least(&self, user: &str, project: usize, role: Role) -> bool {
        self.role(user, project) >= Some(role)
    }

    fn is_open_to_all(&self, project: usize) -> bool {
        self.projects[project].settings.visibility != Visibility::Private
    }

    pub fn sees_project(&self, user: &str, project: usize) -> bool {
        self.is_open_to_all(project) || self.role(user, project).is_some()
    }

    /// Code, merge requests and pipelines.
    pub fn reads_code(&self, user: &str, project: usize) -> bool {
        let lowest = if self.is_github() { Role::Guest } else { Role::Reporter };
        self.is_open_to_all(project) || self.is_at_least(user, project, lowest)
    }

    pub fn reads(&self, user: &str, target: Target) -> bool {
        let item = self.item(target);
        match target.kind {
            Kind::MergeRequest => self.reads_code(user, target.project),
            Kind::Issue => {
                self.sees_project(user, target.project)
                    && (!item.confidential || self.is_involved(user, target) || self.manages(user, target))
            }
        }
    }

    pub fn reads_note(&self, user: &str, target: Target, note: &Note) -> bool {
        (!note.internal || self.is_at_least(user, target.project, Role::Planner))
            && note.mentioned_in.is_none_or(|source| self.reads(user, source))
    }

    fn is_involved(&self, user: &str, target: Target) -> bool {
        let item = self.item(target);
        item.author == user || item.assignees.iter().any(|assignee| assignee == user)
    }

    /// Labels, assignees and the like.
    pub fn manages(&self, user: &str, target: Target) -> bool {
        let needs_less = target.kind == Kind::Issue && !self.is_github();
        self.is_at_least(user, target.project, if needs_less { Role::Planner } else { Role::Developer })
    }

    /// Title, description and state.
    pub fn edits(&self, user: &str, target: Target) -> bool {
        self.is_involved(user, target) || self.manages(user, target)
    }

    pub fn protections(&self, project: usize, branch: &str) -> Vec<&Protection> {
        self.projects[project].settings.protected_branches.iter().filter(|rule| rule.covers(branch)).collect()
    }

    /// Where several rules cover a branch, the most permissive one counts.
    fn passes(&self, user: &str, project: usize, branch: &str, level: fn(&Protection) -> Option<Role>) -> bool {
        let rules = self.protections(project, branch);
        let allows = |rule: &&Protection| level(rule).is_some_and(|role| self.is_at_least(user, project, role));
        self.is_at_least(user, project, Role::Developer) && (rules.is_empty() || rules.iter().any(allows))
    }

    pub fn may_push(&self, user: &str, project: usize, branch: &str) -> bool {
        self.passes(user, project, branch, |rule| rule.push)
    }

    pub fn may_merge_into(&self, user: &str, project: usize, branch: &str) -> bool {
        self.passes(user, project, branch, |rule| rule.merge) || self.may_push(user, project, branch)
    }
}
