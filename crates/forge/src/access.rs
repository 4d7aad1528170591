//! Accounts, projects and branches, and who may do what.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::civil::Date;
use pinard_types::{BranchName, Sha};
use serde::Deserialize;

use crate::Result;

/// An account.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub username: String,
    pub name: String,
    /// Known only for the token's own account.
    pub commit_email: String,
    /// It is known to be no person's. [`Forge::is_automated`](crate::Forge::is_automated) can tell more.
    pub is_bot: bool,
}

impl User {
    /// Whether this is the account of that name. Forges ignore letter case in usernames.
    pub fn is(&self, username: &str) -> bool {
        self.username.eq_ignore_ascii_case(username)
    }
}

/// What a token may do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Token {
    /// Its scopes; none if the forge does not tell.
    pub scopes: Option<Vec<String>>,
    /// Whether it may write issues and merge requests; none if the forge does not tell.
    pub may_write: Option<bool>,
    /// It has permissions for each project in place of scopes, which [`Access::check_role`] looks at.
    pub is_by_project: bool,
    /// The day on which it stops working, if it has one.
    pub expires_on: Option<Date>,
}

/// A role in a project, by the names that the settings use on every forge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Role {
    Guest,
    Planner,
    Reporter,
    /// May push, and change issues.
    Developer,
    Maintainer,
    Owner,
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(name: String) -> std::result::Result<Self, String> {
        Ok(match name.trim().to_lowercase().as_str() {
            "guest" => Self::Guest,
            "planner" => Self::Planner,
            "reporter" => Self::Reporter,
            "developer" => Self::Developer,
            "maintainer" => Self::Maintainer,
            "owner" => Self::Owner,
            _ => {
                return Err(format!(
                    "{name:?} is not a role; use guest, planner, reporter, developer, maintainer or owner"
                ));
            }
        })
    }
}

/// The roles in one project, by user id. Whoever is missing has none, or is a bot.
pub type Roles = BTreeMap<u64, Role>;

/// A repository with its issues and merge requests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Project {
    pub id: u64,
    /// Such as `group/api`.
    pub path: String,
    /// None while it has no commits.
    pub default_branch: Option<BranchName>,
    /// The CI configuration's file, if the project names one.
    pub ci_config_path: Option<String>,
    pub http_url: String,
    pub ssh_url: String,
    /// A branch has to be rebased on its target before it is merged.
    pub wants_linear_history: bool,
    /// CI is switched off, as against hidden from this account.
    pub has_no_ci: bool,
    pub is_archived: bool,
}

/// The result of one check of `aoc doctor`. Whatever is not well comes with its remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    Ok(String),
    Warning(String),
    Failed(String),
}

/// What a project asks of pushes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PushRules {
    pub wants_signatures: bool,
    /// Regular expressions that must be found.
    pub branch_name: Option<String>,
    pub commit_message: Option<String>,
    pub author_email: Option<String>,
}

/// What a vigne's settings ask of its project.
#[derive(Debug, Clone, Copy)]
pub struct Requirements {
    pub auto_merge: bool,
    /// The highest role that the settings name, and that Pinard has to tell from those below it.
    pub highest_role: Role,
}

impl Requirements {
    /// The finding for a `fact` that leaves merge requests with no pipeline.
    pub fn without_ci(self, fact: &str) -> Finding {
        match self.auto_merge {
            true => Finding::Warning(format!("{fact}, and auto_merge merges nothing that has no green pipeline")),
            false => Finding::Ok(fact.into()),
        }
    }
}

/// A project's members and branches.
#[async_trait]
pub trait Access: Send + Sync {
    /// The roles of these users, inherited ones included. In doubt a role is given too low.
    async fn roles(&self, users: &[&User]) -> Result<Roles>;

    /// The commit that a branch is at; none if there is no such branch.
    async fn branch_tip(&self, branch: &BranchName) -> Result<Option<Sha>>;

    /// None for the first commit, and for one that is gone.
    async fn first_parent(&self, sha: &Sha) -> Result<Option<Sha>>;

    /// Makes a branch. Who may merge into a protected one but not push to it may be able to make it in this way alone.
    async fn create_branch(&self, branch: &BranchName, at: &Sha) -> Result<()>;

    /// Whether this account may merge into a branch; none if the forge does not tell.
    async fn may_merge(&self, branch: &BranchName) -> Result<Option<bool>>;

    /// Whether this account may push to a branch, which need not exist; none if the forge does not tell.
    async fn may_push(&self, branch: &BranchName) -> Result<Option<bool>>;

    /// Whether a rule protects the branch, whomever that lets push.
    async fn is_protected(&self, branch: &BranchName) -> Result<bool>;

    /// Whether all who can read the project's issues can read its code too. In doubt they cannot.
    async fn issue_readers_read_code(&self) -> Result<bool>;

    /// The rules for a push to that branch, or for its merge into `target`. None if this account may read none.
    async fn push_rules(&self, branch: &BranchName, target: &BranchName) -> Result<Option<PushRules>>;

    /// Whether this account's role is enough.
    async fn check_role(&self, requirements: Requirements) -> Result<Finding>;

    /// Whether this account's pushes will get pipelines that it can read. It starts none.
    async fn check_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding>;
}
