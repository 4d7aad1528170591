//! Members, branches and their protection.

use async_trait::async_trait;
use pinard_forge::{
    Access, Finding, PushRules, Requirements, Result, Roles, User, fits_wildcards, optional, unless_denied,
};
use pinard_forge_http::encode;
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{client::ProjectClient, records, wire};

const REPORTER: u32 = 20;
const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
struct Member {
    access_level: u32,
}

/// A rule for protected branches.
#[derive(Deserialize)]
struct Protection {
    /// `*` stands for anything.
    name: String,
    #[serde(default)]
    push_access_levels: Vec<Grant>,
    #[serde(default)]
    merge_access_levels: Vec<Grant>,
}

/// Whom a rule lets in: a role and those above it, or in paid editions a user or a group.
#[derive(Deserialize)]
struct Grant {
    access_level: Option<u32>,
    user_id: Option<u64>,
    group_id: Option<u64>,
    deploy_key_id: Option<u64>,
}

impl Grant {
    /// None for a group, whose members are not known here.
    fn admits(&self, user: u64, level: u32) -> Option<bool> {
        match self {
            Self { user_id: Some(id), .. } => Some(*id == user),
            Self { group_id: Some(_), .. } => None,
            Self { deploy_key_id: Some(_), .. } => Some(false),
            // The level 0 is "no one".
            Self { access_level, .. } => Some(access_level.is_some_and(|least| (1..=level).contains(&least))),
        }
    }
}

#[async_trait]
impl Access for ProjectClient {
    async fn roles(&self, users: &[&User]) -> Result<Roles> {
        let mut roles = Roles::new();
        for user in users {
            roles.extend(records::role(self.access_level(user).await?).map(|role| (user.id, role)));
        }
        Ok(roles)
    }

    async fn branch_tip(&self, branch: &BranchName) -> Result<Option<Sha>> {
        #[derive(Deserialize)]
        struct Branch {
            commit: wire::Commit,
        }
        let route = self.route(format!("repository/branches/{}", encode(branch)));
        Ok(optional(self.client.get::<Branch>(&route).await)?.map(|branch| branch.commit.id.into()))
    }

    async fn first_parent(&self, sha: &Sha) -> Result<Option<Sha>> {
        Ok(self.parents(sha).await?.into_iter().next().map(Into::into))
    }

    async fn create_branch(&self, branch: &BranchName, at: &Sha) -> Result<()> {
        let (route, body) = (self.route("repository/branches"), json!({"branch": branch, "ref": at}));
        self.client.write::<Value>(Method::POST, &route, body).await.map(drop)
    }

    async fn may_merge(&self, branch: &BranchName) -> Result<Option<bool>> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Branch {
            can_push: bool,
            developers_can_merge: bool,
        }
        let (route, level) =
            (self.route(format!("repository/branches/{}", encode(branch))), self.access_level(&self.me).await?);
        let shown = optional(self.client.get::<Branch>(&route).await)?.unwrap_or_default();
        if level >= DEVELOPER && (shown.can_push || shown.developers_can_merge) {
            return Ok(Some(true));
        }
        self.admits(branch, level, |rule| rule.merge_access_levels).await
    }

    async fn may_push(&self, branch: &BranchName) -> Result<Option<bool>> {
        self.admits(branch, self.access_level(&self.me).await?, |rule| rule.push_access_levels).await
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        let shown: Value = self.client.get(&self.route(format!("repository/branches/{}", encode(branch)))).await?;
        Ok(shown["protected"] != false)
    }

    /// A Guest reads the issues of a private project and not its code, and any project can keep its code to members.
    async fn issue_readers_read_code(&self) -> Result<bool> {
        let project: Value = self.client.get(&format!("/projects/{}", self.id)).await?;
        let is_open = |part: &str| project["visibility"] != "private" && project[part] == "enabled";
        if is_open("repository_access_level") || is_open("issues_access_level") {
            return Ok(is_open("repository_access_level"));
        }
        let members: Vec<Member> = unless_denied(self.client.list(&self.route("members/all")).await)?;
        Ok(!members.is_empty() && members.iter().all(|member| member.access_level >= REPORTER))
    }

    /// Only paid editions have them, and only a Maintainer may read them. A project with none answers null.
    async fn push_rules(&self, _: &BranchName, _: &BranchName) -> Result<Option<PushRules>> {
        let rules: Option<Value> = unless_denied(self.client.get(&self.route("push_rule")).await.map(Some))?;
        Ok(rules.map(|rules| {
            let pattern = |key: &str| rules[key].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
            PushRules {
                wants_signatures: rules["reject_unsigned_commits"] == true,
                branch_name: pattern("branch_name_regex"),
                commit_message: pattern("commit_message_regex"),
                author_email: pattern("author_email_regex"),
            }
        }))
    }

    async fn check_role(&self, _: Requirements) -> Result<Finding> {
        let level = self.access_level(&self.me).await?;
        let role = match level {
            0 => "no member",
            1..DEVELOPER => "less than a Developer",
            DEVELOPER..40 => "a Developer",
            40..50 => "a Maintainer",
            50.. => "an Owner",
        };
        Ok(match format!("{} is {role} in {}", self.me.username, self.details().await?.path) {
            fact if level >= DEVELOPER => Finding::Ok(fact),
            fact => Finding::Failed(format!("{fact}; make it a Developer, in the project's Manage > Members")),
        })
    }

    async fn check_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding> {
        self.try_a_pipeline(target, requirements).await
    }
}

impl ProjectClient {
    /// Inherited levels included; 0 for a non-member.
    async fn access_level(&self, user: &User) -> Result<u32> {
        let member = optional(self.client.get::<Member>(&self.route(format!("members/all/{}", user.id))).await)?;
        Ok(member.map_or(0, |member| member.access_level))
    }

    async fn admits(&self, branch: &str, level: u32, grants: fn(Protection) -> Vec<Grant>) -> Result<Option<bool>> {
        if level < DEVELOPER {
            return Ok(Some(false));
        }
        let mut rules: Vec<Protection> = match self.client.list(&self.route("protected_branches")).await {
            // Older versions show the rules only to Maintainers.
            Err(error) if error.status == Some(403) => return Ok(None),
            rules => rules?,
        };
        rules.retain(|rule| fits_wildcards(&rule.name, branch));
        let is_open = rules.is_empty();
        // Of several rules, the most permissive holds.
        let verdicts: Vec<_> =
            rules.into_iter().flat_map(grants).map(|grant| grant.admits(self.me.id, level)).collect();
        let is_admitted = is_open || verdicts.contains(&Some(true));
        Ok((is_admitted || !verdicts.contains(&None)).then_some(is_admitted))
    }
}
