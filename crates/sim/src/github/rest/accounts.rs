//! The routes outside any repository.

use serde_json::{Value, json};

use super::{Call, ok};
use crate::error::{Failure, Outcome, require};
use crate::github::{budget_json, views};
use crate::{Resource, wire::Reply};

pub(super) fn meta() -> Reply {
    Reply::json(200, &json!({ "verifiable_password_authentication": false, "installed_version": "3.17.0" }))
}

impl Call<'_> {
    pub fn account_routes(&mut self, path: &[&str]) -> Outcome<Reply> {
        require(self.method == "GET", Failure::absent)?;
        let is_installation = self.token.is_installation();
        match path {
            ["user" | "issues", ..] if is_installation => Err(self.token.not_accessible()),
            ["meta"] => Ok(meta()),
            ["rate_limit"] => {
                let [core, graphql] =
                    [Resource::Core, Resource::GraphQl].map(|it| budget_json(self.world, self.token, it));
                let search = json!({ "limit": 30, "remaining": 30, "reset": core["reset"], "used": 0 });
                ok(json!({ "resources": { "core": core, "graphql": graphql, "search": search }, "rate": core }))
            }
            ["user"] => ok(views::profile(self.world, self.user)),
            ["users", name] => ok(views::profile(self.world, &self.account_named(name)?)),
            ["issues"] => self.list_own_issues(),
            ["user", "repos"] => self.page(self.own_projects(), |project| self.repository_json(project)),
            ["installation", "repositories"] if is_installation => {
                self.counted_page("repositories", self.own_projects(), |project| self.repository_json(project))
            }
            ["installation", "repositories"] => {
                Err(Failure::message(403, "You must authenticate with an installation access token"))
            }
            [kind @ ("orgs" | "users"), name, "repos"] => {
                let owner = self.account_named(name)?;
                require(*kind == "users" || !self.world.users.contains_key(&owner), Failure::absent)?;
                // A user's list has only public ones, also for that user.
                let shows = |it: &usize| {
                    self.world.is_public(*it) || (*kind == "orgs" && self.world.token_sees(self.token, *it))
                };
                let owned = (0..self.world.projects.len()).filter(|it| self.world.projects[*it].owner() == owner);
                self.page(owned.filter(shows), |project| self.repository_json(project))
            }
            _ => Err(Failure::absent()),
        }
    }

    /// A user's or an organisation's name, as it is spelt.
    fn account_named(&self, name: &str) -> Outcome<String> {
        let owners = self.world.projects.iter().map(|project| project.owner());
        let mut names = self.world.users.keys().map(String::as_str).chain(owners);
        names.find(|known| known.eq_ignore_ascii_case(name)).map(Into::into).ok_or_else(Failure::absent)
    }

    /// Those where the user has a role, by name.
    pub fn own_projects(&self) -> Vec<usize> {
        let is_own = |it: &usize| self.world.role(self.user, *it).is_some() && self.world.token_sees(self.token, *it);
        let mut projects: Vec<_> = (0..self.world.projects.len()).filter(is_own).collect();
        projects.sort_by_key(|project| &self.world.projects[*project].path);
        projects
    }

    /// `permissions` are the user's, whatever the token allows. An installation's are all false.
    pub fn repository_json(&self, project: usize) -> Value {
        let is_person = !self.token.is_installation();
        let permissions = views::permissions(self.world.role(self.user, project).filter(|_| is_person), is_person);
        views::with(views::repository(self.world, project), json!({ "permissions": permissions }))
    }
}
