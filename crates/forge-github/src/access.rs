//! Collaborators, branches and their protection.

use async_trait::async_trait;
use pinard_forge::{Access, Finding, PushRules, Requirements, Result, Roles, User, optional};
use pinard_forge_http::encode;
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{merging, records, repo::RepoClient, rules::AGAINST_PUSHES, wire};

#[async_trait]
impl Access for RepoClient {
    async fn roles(&self, users: &[&User]) -> Result<Roles> {
        let (is_private, mut roles) = (self.repository().await?.private, Roles::new());
        for user in users {
            let route = format!("collaborators/{}/permission", encode(&user.username));
            let given = optional(self.get::<wire::Permission>(&route).await)?;
            // The name may have gone to somebody else.
            let given = given.filter(|it| it.user.as_ref().is_some_and(|it| it.id == user.id));
            roles.extend(given.and_then(|given| records::role(&given, is_private)).map(|role| (user.id, role)));
        }
        Ok(roles)
    }

    async fn branch_tip(&self, branch: &BranchName) -> Result<Option<Sha>> {
        Ok(self.branch(branch).await?.map(|branch| branch.commit.sha.into()))
    }

    async fn first_parent(&self, sha: &Sha) -> Result<Option<Sha>> {
        let commit: Value = optional(self.get(&format!("git/commits/{}", encode(sha))).await)?.unwrap_or_default();
        Ok(commit["parents"][0]["sha"].as_str().map(Into::into))
    }

    async fn create_branch(&self, branch: &BranchName, at: &Sha) -> Result<()> {
        let body = json!({"ref": format!("refs/heads/{branch}"), "sha": at});
        self.write::<Value>(Method::POST, "git/refs", body).await.map(drop)
    }

    /// Only an administrator can read whom the older kind of protection lets merge.
    async fn may_merge(&self, branch: &BranchName) -> Result<Option<bool>> {
        let (repository, rules) = (self.repository().await?, self.rules(branch).await?);
        if !self.may_write(&repository) || rules.has("update") || merging::methods(&repository, &rules, None).is_empty()
        {
            return Ok(Some(false));
        }
        let protection = self.branch(branch).await?.unwrap_or_default().protection;
        Ok((protection["enabled"] != true).then_some(true))
    }

    async fn may_push(&self, branch: &BranchName) -> Result<Option<bool>> {
        let (found, rules) = (self.branch(branch).await?, self.rules(branch).await?);
        let is_bound = self.is_bound_by(&rules, AGAINST_PUSHES).await?
            || (found.is_none() && self.is_bound_by(&rules, &["creation"]).await?);
        if is_bound || !self.may_write(&*self.repository().await?) {
            return Ok(Some(false));
        }
        Ok(found.filter(|branch| !branch.protected).map(|_| true))
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        let rules = self.rules(branch).await?;
        Ok(AGAINST_PUSHES.iter().any(|kind| rules.has(kind))
            || self.branch(branch).await?.is_some_and(|it| it.protected))
    }

    /// The lowest role reads all of a repository.
    async fn issue_readers_read_code(&self) -> Result<bool> {
        Ok(true)
    }

    async fn push_rules(&self, branch: &BranchName, target: &BranchName) -> Result<Option<PushRules>> {
        Ok(Some(self.rules(branch).await?.for_pushes(&self.rules(target).await?)))
    }

    async fn check_role(&self, _: Requirements) -> Result<Finding> {
        self.examine_permissions().await
    }

    async fn check_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding> {
        self.examine_ci(target, requirements).await
    }
}

impl RepoClient {
    /// By the account's role. An App has none.
    pub fn may_write(&self, repository: &wire::Repository) -> bool {
        self.me.is_bot || repository.permissions.get("push") == Some(&true)
    }
}
