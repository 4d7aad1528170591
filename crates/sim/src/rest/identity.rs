//! Users, tokens, the project itself and its members.

use serde_json::{Value, json};

use super::{Call, Reply, number, ok, with};
use crate::{
    Role,
    error::{Failure, Outcome, require},
};

impl Call<'_> {
    pub fn identity_routes(&self, path: &[&str]) -> Outcome<Reply> {
        match (self.method, path) {
            ("GET", ["user"]) => {
                let (email, bot) = (self.world.signature(self.user).email, self.world.users[self.user].bot);
                ok(with(self.user_json(self.user), json!({ "bot": bot, "email": email, "commit_email": email })))
            }
            ("GET", ["users"]) => {
                let wanted = self.params.text("username")?;
                let is_wanted = |name: &&String| wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
                self.page(self.world.users.keys().filter(is_wanted), |name| self.user_json(name))
            }
            ("GET", ["users", id]) => {
                let user = self.world.user_with_id(number("id", id)?).ok_or_else(|| Failure::missing("User"))?;
                ok(with(self.user_json(&user.username), json!({ "bot": user.bot })))
            }
            ("GET", ["personal_access_tokens", "self"]) => ok(json!({
                "id": self.token.id, "name": self.user, "scopes": self.token.scopes, "active": true, "revoked": false,
                "user_id": self.world.users[self.user].id, "granular": false, "expires_at": self.token.expires_at,
            })),
            ("GET", ["version"]) => {
                let version = if self.world.is_ee() { "18.11.0-ee" } else { "18.11.0" };
                ok(json!({ "version": version, "revision": "simulated", "enterprise": self.world.is_ee() }))
            }
            _ => Err(Failure::no_route()),
        }
    }

    pub fn membership_routes(&self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let inherited = path.get(1) == Some(&"all");
        let member = |name: &str| {
            let role = if inherited {
                self.world.role(name, project)
            } else {
                self.world.projects[project].members.get(name).copied()
            };
            Some(with(self.user_json(name), json!({ "access_level": role? as u8, "expires_at": null })))
        };
        match (self.method, path) {
            ("GET", []) => ok(self.project_json(project)),
            ("GET", ["members"] | ["members", "all"]) => {
                self.page(self.world.users.keys().filter_map(|name| member(name)), |json| json)
            }
            ("GET", ["members", id] | ["members", "all", id]) => {
                let user = self.world.user_with_id(number("user_id", id)?);
                ok(user.and_then(|user| member(&user.username)).ok_or_else(Failure::not_found)?)
            }
            _ => Err(Failure::no_route()),
        }
    }

    /// A group exists by the projects in it. One is seen by whoever sees one of those, or is its member.
    pub fn list_projects(&self, group: &str) -> Outcome<Reply> {
        let (prefix, is_deep) =
            (format!("{}/", group.to_lowercase()), self.params.flag("include_subgroups")? == Some(true));
        let below = |index: &usize| {
            self.world.projects[*index].path.to_lowercase().strip_prefix(&prefix).map(|rest| rest.contains('/'))
        };
        let mut rows: Vec<_> = (0..self.world.projects.len())
            .filter(|it| below(it).is_some() && self.world.sees_project(self.user, *it))
            .collect();
        require(
            !rows.is_empty() || self.world.group_roles.contains_key(&(group.to_lowercase(), self.user.into())),
            || Failure::missing("Group"),
        )?;
        let archived = self.params.flag("archived")?;
        rows.retain(|it| {
            (is_deep || below(it) == Some(false))
                && archived.is_none_or(|wanted| wanted == self.world.projects[*it].settings.archived)
        });
        if self.params.option("sort", &["desc", "asc"])? == "desc" {
            rows.reverse();
        }
        self.page(rows, |index| self.project_json(index))
    }

    pub fn push_rule(&self, project: usize) -> Outcome<Reply> {
        require(self.world.is_ee(), Failure::no_route)?;
        require(self.world.is_at_least(self.user, project, Role::Maintainer), Failure::forbidden)?;
        let settings = &self.world.projects[project].settings;
        ok(match (&settings.branch_name_regex, &settings.commit_message_regex) {
            (None, None) => Value::Null,
            (branch, message) => json!({
                "project_id": self.world.projects[project].id, "branch_name_regex": branch, "commit_message_regex": message,
                "author_email_regex": null, "reject_unsigned_commits": false,
            }),
        })
    }

    pub fn user_json(&self, name: &str) -> Value {
        json!(self.world.users.get(name).map(|user| json!({
            "id": user.id, "username": name, "public_email": null, "name": name,
            "state": if user.blocked { "blocked" } else { "active" }, "locked": false, "avatar_url": null,
            "web_url": format!("{}/{name}", self.world.url),
        })))
    }

    pub fn optional_user_json(&self, name: Option<&String>) -> Value {
        json!(name.map(|name| self.user_json(name)))
    }

    pub fn project_json(&self, index: usize) -> Value {
        let (project, url) = (&self.world.projects[index], self.world.project_url(index));
        let settings = &project.settings;
        let (namespace, name) = project.path.rsplit_once('/').unwrap_or(("", &project.path));
        let access = |role: Option<Role>| role.map(|role| json!({ "access_level": role as u8 }));
        let mut json = json!({
            "id": project.id, "name": name, "path": name, "path_with_namespace": project.path,
            "namespace": { "kind": "group", "full_path": namespace },
            "default_branch": settings.default_branch, "web_url": url, "http_url_to_repo": self.world.http_clone_url(index),
            "ssh_url_to_repo": format!("{}{}.git", self.world.ssh_clone_root, project.path),
            "archived": settings.archived, "empty_repo": project.branches.is_empty(), "visibility": settings.visibility,
            "issues_access_level": "enabled", "repository_access_level": "enabled",
            "issues_enabled": true, "merge_requests_enabled": true, "jobs_enabled": settings.jobs_enabled,
            "builds_access_level": if settings.jobs_enabled { "enabled" } else { "disabled" }, "ci_config_path": null,
            "automatic_rebase_enabled": settings.automatic_rebase_enabled,
            "merge_method": settings.merge_method, "squash_option": settings.squash_option,
            "only_allow_merge_if_pipeline_succeeds": settings.only_allow_merge_if_pipeline_succeeds,
            "allow_merge_on_skipped_pipeline": settings.allow_merge_on_skipped_pipeline.then_some(true),
            "only_allow_merge_if_all_discussions_are_resolved": settings.only_allow_merge_if_all_discussions_are_resolved,
            "remove_source_branch_after_merge": settings.remove_source_branch_after_merge,
            "autoclose_referenced_issues": settings.autoclose_referenced_issues,
            "permissions": {
                "project_access": access(project.members.get(self.user).copied()),
                "group_access": access(self.world.group_role(self.user, index)),
            },
        });
        if self.world.is_at_least(self.user, index, Role::Maintainer) {
            json["auto_devops_enabled"] = false.into();
        }
        if self.world.is_ee() {
            json["merge_pipelines_enabled"] = settings.merge_pipelines_enabled.into();
            json["merge_trains_enabled"] = self.world.has_trains(index).into();
        }
        json
    }
}
