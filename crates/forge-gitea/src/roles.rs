//! Who has which role, as far as Gitea tells.
//!
//! Only a repository's administrator may ask for a person's permission, and the answer leaves out what a team grants for
//! single units. The possible assignees are all writers, but also the members of teams that only read.

use std::collections::BTreeSet;

use pinard_forge::{Result, Role, Roles, User, unless_denied};
use pinard_forge_http::encode;
use serde_json::Value;

use crate::{client::RepoClient, wire};

impl RepoClient {
    pub async fn find_roles(&self, users: &[&User]) -> Result<Roles> {
        if users.is_empty() {
            return Ok(Roles::new());
        }
        let (repository, writers, readers) =
            (self.repository().await?, self.sure_writers().await?, self.ids("reviewers").await?);
        let mut roles = Roles::new();
        for user in users {
            let mut role = match user.id {
                id if id == repository.owner.id.cast_unsigned() => Some(Role::Owner),
                id if writers.contains(&id) => Some(Role::Developer),
                id => readers.contains(&id).then_some(Role::Reporter),
            };
            if repository.permissions.admin && role.is_some() {
                role = role.max(self.granted_role(user).await?);
            }
            roles.extend(role.map(|role| (user.id, role)));
        }
        Ok(roles)
    }

    /// The role that is granted for the whole repository, from Developer up. Anyone may ask for their own.
    pub async fn granted_role(&self, user: &User) -> Result<Option<Role>> {
        let granted: Value =
            unless_denied(self.get(&format!("collaborators/{}/permission", encode(&user.username))).await)?;
        Ok(match granted["permission"].as_str() {
            Some("owner") => Some(Role::Owner),
            Some("admin") => Some(Role::Maintainer),
            Some("write") => Some(Role::Developer),
            _ => None,
        })
    }

    /// The teams that may push, and whose members cannot be told from those of a team that may not.
    pub async fn teams_in_doubt(&self) -> Result<Vec<String>> {
        let mut in_doubt = vec![];
        for team in self.writing_teams().await?.unwrap_or_default() {
            if self.members(&team).await?.is_empty() {
                in_doubt.push(team.name);
            }
        }
        Ok(in_doubt)
    }

    async fn sure_writers(&self) -> Result<BTreeSet<u64>> {
        let assignees: Vec<wire::User> = self.get("assignees").await?;
        let mut sure = ids(&assignees);
        let Some(teams) = self.writing_teams().await? else { return Ok(sure) };
        let mut vouched = ids(&self.list("collaborators").await?);
        for team in &teams {
            vouched.extend(self.members(team).await?);
        }
        sure.retain(|id| vouched.contains(id));
        Ok(sure)
    }

    /// The repository's teams; none if Gitea does not tell.
    pub async fn teams(&self) -> Result<Option<Vec<wire::Team>>> {
        match self.get::<Option<_>>("teams").await {
            // A person's repository has none.
            Err(error) if error.status == Some(405) => Ok(Some(vec![])),
            Err(error) if error.is_denial() => Ok(None),
            teams => Ok(Some(teams?.unwrap_or_default())),
        }
    }

    /// The repository's teams that may push; none if all may, so that every possible assignee is a writer.
    async fn writing_teams(&self) -> Result<Option<Vec<wire::Team>>> {
        let Some(teams) = self.teams().await? else { return Ok(Some(vec![])) };
        let may_push = |team: &wire::Team| {
            team.units_map.get("repo.code").is_some_and(|it| !matches!(it.as_str(), "read" | "none"))
        };
        Ok((!teams.iter().all(may_push)).then(|| teams.into_iter().filter(may_push).collect()))
    }

    /// Empty unless this account is in the team, or owns the organisation.
    async fn members(&self, team: &wire::Team) -> Result<BTreeSet<u64>> {
        Ok(ids(&unless_denied(self.client.list(&format!("/teams/{}/members", team.id)).await)?))
    }

    async fn ids(&self, list: &str) -> Result<BTreeSet<u64>> {
        Ok(ids(&unless_denied(self.get::<Vec<_>>(list).await)?))
    }
}

fn ids(users: &[wire::User]) -> BTreeSet<u64> {
    users.iter().map(|user| user.id.cast_unsigned()).collect()
}
