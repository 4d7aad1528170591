//! The routes that an App calls as itself, with a JSON web token.

use serde_json::{Value, json};

use super::{created, ok, params::Body};
use crate::error::{Failure, Outcome, require};
use crate::github::views;
use crate::wire::{Reply, Request};
use crate::world::{
    World,
    github::tokens::{App, Installation},
    grants::Permissions,
};

/// `None` for any other route.
pub(super) fn answer(world: &mut World, request: &Request, path: &[&str]) -> Option<Outcome<Reply>> {
    let is_theirs = matches!(
        path,
        ["app", ..] | ["repos", _, _, "installation"] | ["repositories" | "orgs" | "users", _, "installation"]
    );
    is_theirs.then(|| route(world, request, path))
}

fn route(world: &mut World, request: &Request, path: &[&str]) -> Outcome<Reply> {
    let app =
        world.authenticate_app(request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")))?;
    let with_id = |id: &str| app.installations.iter().find(|it| it.id.to_string() == id);
    let installation = match (request.method.as_str(), path) {
        ("GET", ["app"]) => return ok(views::app(world, &app)),
        ("GET", ["app", "installations"]) => {
            return ok(app.installations.iter().map(|it| views::installation(world, &app, it)).collect());
        }
        ("POST", ["app", "installations", id, "access_tokens"]) => {
            return issue_token(world, &app, with_id(id).ok_or_else(Failure::absent)?, &Body::of(request)?);
        }
        ("GET", ["app", "installations", id]) => with_id(id),
        ("GET", ["repos", owner, name, _]) => {
            let path = format!("{owner}/{name}");
            world.project_by_path(&path).or(world.project_by_old_path(&path)).and_then(|it| app.installation_on(it))
        }
        ("GET", ["repositories", id, _]) => world.project_by_id_or_path(id).and_then(|it| app.installation_on(it)),
        ("GET", [kind @ ("orgs" | "users"), owner, _]) if *kind == "users" || world.user_named(owner).is_none() => {
            app.installations.iter().find(|it| it.owner.eq_ignore_ascii_case(owner))
        }
        _ => None,
    };
    ok(views::installation(world, &app, installation.ok_or_else(Failure::absent)?))
}

/// A token may be asked for with fewer repositories or permissions than its installation has.
fn issue_token(world: &mut World, app: &App, installation: &Installation, body: &Body) -> Outcome<Reply> {
    let asked: Option<Permissions> = serde_json::from_value(body.0["permissions"].clone())
        .map_err(|_| Failure::message(422, "There is at least one permission action that is not supported."))?;
    let permissions = asked.unwrap_or_else(|| app.permissions.clone());
    require(permissions.iter().all(|(name, access)| app.permissions.get(name) >= Some(access)), || {
        Failure::message(422, "The permissions requested are not granted to this installation.")
    })?;
    let wanted = ["repositories", "repository_ids"].iter().filter_map(|key| body.0[*key].as_array()).flatten();
    let find = |wanted: &Value| {
        let is_it = |it: &&usize| *wanted == world.projects[**it].name() || *wanted == world.projects[**it].id;
        installation.projects.iter().find(is_it).copied()
    };
    let projects: Vec<_> = wanted.map(find).collect::<Option<_>>().ok_or_else(|| {
        let why =
            "There is at least one repository that does not exist or is not accessible to the parent installation.";
        Failure::message(422, why)
    })?;
    let projects = if projects.is_empty() { installation.projects.clone() } else { projects };
    let (token, until) = world.add_installation_token(&app.username(), permissions.clone(), projects);
    created(json!({
        "token": token, "expires_at": views::time(until), "permissions": permissions,
        "repository_selection": "selected",
    }))
}
