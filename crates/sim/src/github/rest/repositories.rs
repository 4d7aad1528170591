//! A repository itself, its collaborators, its branches and their rules.

use serde_json::{Value, json};

use super::{Call, number, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::views::{self, with};
use crate::wire::Reply;
use crate::{Access, MergeStrategy, Role};

impl Call<'_> {
    pub fn repository_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        match (self.method, path) {
            ("GET", []) => ok(self.full_repository_json(project)),
            ("POST", ["forks"]) => {
                let own = self.world.project_by_path(&format!("{}/{}", self.user, self.world.projects[project].name()));
                let fork = own.map_or_else(|| self.world.fork(self.user, project), Ok)?;
                Ok(Reply::json(202, &self.full_repository_json(fork)))
            }
            ("GET", ["collaborators", name, "permission"]) => self.permission(project, name),
            ("GET", ["branches", name @ ..]) => self.branch(project, &name.join("/")),
            // It lists the rules of a branch that does not exist too, and never a classic protection.
            ("GET", ["rules", "branches", name @ ..]) => {
                self.page(self.world.ruleset_rules(None, project, &name.join("/")), |(id, rule)| {
                    let source = &self.world.projects[project].path;
                    let origin =
                        json!({ "ruleset_source_type": "Repository", "ruleset_source": source, "ruleset_id": id });
                    with(views::rule(&rule), origin)
                })
            }
            ("GET", ["rulesets", id]) => self.ruleset(project, number(id)?),
            _ => Err(Failure::absent()),
        }
    }

    /// Only those who may write to the contents see how it merges.
    fn full_repository_json(&self, project: usize) -> Value {
        let (state, settings) = (&self.world.projects[project], &self.world.projects[project].settings.github);
        let mut full = with(self.repository_json(project), json!({ "subscribers_count": 0, "network_count": 0 }));
        if let Some(parent) = state.forked_from {
            full["parent"] = views::repository(self.world, parent);
        }
        if !self.world.writes(self.user, project)
            || !self.world.token_allows(self.token, project, "contents", Access::Write)
        {
            return full;
        }
        let [merge, squash, rebase] = MergeStrategy::ALL.map(|strategy| settings.merge_strategies.contains(&strategy));
        let merging = json!({
            "allow_merge_commit": merge, "allow_squash_merge": squash, "allow_rebase_merge": rebase,
            "allow_auto_merge": settings.allow_auto_merge, "delete_branch_on_merge": settings.delete_branch_on_merge,
        });
        with(full, merging)
    }

    /// Everybody has `read` on a public repository. An App has nothing.
    fn permission(&self, project: usize, name: &str) -> Outcome<Reply> {
        require(self.world.writes(self.user, project), || {
            Failure::message(403, "Must have push access to view collaborator permission.")
        })?;
        let user = self.world.user_named(name).ok_or_else(|| Failure::message(404, format!("{name} is not a user")))?;
        let role = self.world.role(&user.username, project).or(self.world.is_public(project).then_some(Role::Guest));
        let role = role.filter(|_| !user.username.ends_with("[bot]"));
        let (permission, role_name) = match role {
            Some(Role::Owner) => ("admin", "admin"),
            Some(Role::Maintainer) => ("write", "maintain"),
            Some(Role::Developer) => ("write", "write"),
            Some(Role::Reporter | Role::Planner) => ("read", "triage"),
            Some(Role::Guest) => ("read", "read"),
            None => ("none", ""),
        };
        let more = json!({ "role_name": role_name, "permissions": views::permissions(role, role.is_some()) });
        let user = with(views::user(self.world, &user.username), more);
        ok(json!({ "permission": permission, "role_name": role_name, "user": user }))
    }

    /// A ruleset makes it `protected` too. Of a classic protection it shows only the required checks.
    fn branch(&self, project: usize, name: &str) -> Outcome<Reply> {
        let state = &self.world.projects[project];
        let tip = state.branches.get(name).ok_or_else(|| Failure::message(404, "Branch not found"))?;
        let is_classic = !self.world.protections(project, name).is_empty();
        let contexts = if is_classic { &state.settings.github.required_checks[..] } else { &[] };
        let checks: Value = contexts.iter().map(|context| json!({ "context": context, "app_id": null })).collect();
        let level = if contexts.is_empty() { "off" } else { "non_admins" };
        let url = format!("{}/branches/{name}", views::repo_url(self.world, project));
        ok(json!({
            "name": name, "commit": views::commit(self.world, project, &self.commit(project, tip)?),
            "_links": { "self": url, "html": format!("{}/tree/{name}", self.world.project_url(project)) },
            "protected": self.world.is_protected(project, name), "protection_url": format!("{url}/protection"),
            "protection": {
                "enabled": is_classic,
                "required_status_checks": { "enforcement_level": level, "contexts": contexts, "checks": checks },
            },
        }))
    }

    fn ruleset(&self, project: usize, id: u64) -> Outcome<Reply> {
        let (_, ruleset) = self.world.rulesets(project).find(|(other, _)| *other == id).ok_or_else(Failure::absent)?;
        let bypass = if self.world.bypasses(self.user, project, ruleset) { "always" } else { "never" };
        ok(json!({
            "id": id, "name": format!("Rules for {}", ruleset.branches), "target": "branch", "enforcement": "active",
            "source_type": "Repository", "source": self.world.projects[project].path,
            "conditions": { "ref_name": { "include": [format!("refs/heads/{}", ruleset.branches)], "exclude": [] } },
            "rules": ruleset.rules.iter().map(views::rule).collect::<Value>(),
            "current_user_can_bypass": bypass,
        }))
    }
}
