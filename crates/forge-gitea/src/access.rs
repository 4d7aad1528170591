//! Members, branches and their protection.

use async_trait::async_trait;
use pinard_forge::{Access, Finding, PushRules, Requirements, Result, Role, Roles, User, optional, unless_denied};
use pinard_forge_http::encode;
use pinard_types::{BranchName, Sha};
use reqwest::Method;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::{client::RepoClient, wire};

#[async_trait]
impl Access for RepoClient {
    async fn roles(&self, users: &[&User]) -> Result<Roles> {
        self.find_roles(users).await
    }

    async fn branch_tip(&self, branch: &BranchName) -> Result<Option<Sha>> {
        Ok(self.branch(branch).await?.map(|branch| branch.commit.id.into()))
    }

    async fn first_parent(&self, sha: &Sha) -> Result<Option<Sha>> {
        let route = format!("git/commits/{}?stat=false&files=false&verification=false", encode(sha));
        let commit: Value = optional(self.get(&route).await)?.unwrap_or_default();
        Ok(commit["parents"][0]["sha"].as_str().map(Into::into))
    }

    async fn create_branch(&self, branch: &BranchName, at: &Sha) -> Result<()> {
        self.write::<Value>(Method::POST, "branches", json!({"new_branch_name": branch, "old_ref_name": at}))
            .await
            .map(drop)
    }

    async fn may_merge(&self, branch: &BranchName) -> Result<Option<bool>> {
        Ok(self.branch(branch).await?.map(|branch| branch.user_can_merge))
    }

    /// Only an administrator can read the rules that a new branch would come under.
    async fn may_push(&self, branch: &BranchName) -> Result<Option<bool>> {
        Ok(self.branch(branch).await?.map(|branch| branch.user_can_push))
    }

    async fn is_protected(&self, branch: &BranchName) -> Result<bool> {
        Ok(self.branch(branch).await?.is_some_and(|branch| branch.protected))
    }

    /// A collaborator reads all of a repository, and a team only the units that it is given.
    async fn issue_readers_read_code(&self) -> Result<bool> {
        let reads = |team: &wire::Team, unit: &str| team.units_map.get(unit).is_some_and(|access| access != "none");
        let reads_both = |team: &wire::Team| reads(team, "repo.code") || !reads(team, "repo.issues");
        Ok(!self.refresh().await?.private || self.teams().await?.is_some_and(|teams| teams.iter().all(reads_both)))
    }

    /// The one rule is for signatures, and only an administrator of the repository may read it.
    async fn push_rules(&self, branch: &BranchName, target: &BranchName) -> Result<Option<PushRules>> {
        let rules: Option<Vec<Value>> = unless_denied(self.get("branch_protections").await.map(Some))?;
        let applies = |rule: &&Value| {
            let name = WildMatch::new(rule["rule_name"].as_str().unwrap_or_default());
            name.matches(branch) || name.matches(target)
        };
        let wants_signatures =
            |rules: Vec<Value>| rules.iter().filter(applies).any(|rule| rule["require_signed_commits"] == true);
        Ok(rules.map(|rules| PushRules { wants_signatures: wants_signatures(rules), ..PushRules::default() }))
    }

    async fn check_role(&self, requirements: Requirements) -> Result<Finding> {
        let (repository, bot) = (self.refresh().await?, &self.me.username);
        let path = &repository.full_name;
        let units = [(repository.has_issues, "issues"), (repository.has_pull_requests, "pull requests")];
        if !repository.permissions.push {
            let remedy = "give it Write access, in the repository's Settings > Collaborators";
            return Ok(Finding::Failed(format!("{bot} may not write to {path}; {remedy}")));
        }
        if repository.archived {
            return Ok(Finding::Failed(format!("{path} is archived; unarchive it, or remove the vigne")));
        }
        if let Some((_, unit)) = units.iter().find(|(is_on, _)| !is_on) {
            return Ok(Finding::Failed(format!("{path} has its {unit} switched off; switch them on in its Settings")));
        }
        let fact = format!("{bot} may write to {path}");
        Ok(match self.teams_in_doubt().await?.join(", ") {
            _ if requirements.highest_role > Role::Developer && !repository.permissions.admin => {
                Finding::Failed(format!(
                    "{fact}, but Gitea tells only an administrator who is more than a writer, as `approvers` or \
                 `trusted_role` asks; give {bot} Administrator access, or name those people in `approvers`"
                ))
            }
            teams if teams.is_empty() => Finding::Ok(fact),
            teams => Finding::Warning(format!(
                "{fact}, but cannot tell the members of these teams from people who only read, and so passes on no \
                 comment of theirs: {teams}. Add {bot} to the teams, or name the people in `approvers`"
            )),
        })
    }

    async fn check_ci(&self, target: &BranchName, requirements: Requirements) -> Result<Finding> {
        self.examine_ci(target, requirements).await
    }
}
