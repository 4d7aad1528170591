//! Users, organisations and Apps.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{api_url, links, time, with};
use crate::github::node_id::{encode, number_for};
use crate::world::{
    World,
    github::tokens::{App, Installation},
};

/// The id of the App that every job's check run belongs to, as on github.com.
pub(in crate::github) const ACTIONS_APP: u64 = 15368;

/// An account's id and its type. Any name that is no user's is an organisation's.
pub(in crate::github) fn account(world: &World, name: &str) -> (u64, &'static str) {
    match world.users.get(name) {
        Some(user) => (user.id, if user.bot { "Bot" } else { "User" }),
        None => (number_for(name) >> 2, "Organization"),
    }
}

pub(in crate::github) fn user(world: &World, name: &str) -> Value {
    let (id, kind) = account(world, name);
    let url = format!("{}/users/{}", api_url(world), name.replace('[', "%5B").replace(']', "%5D"));
    let page = name.strip_suffix("[bot]").map_or_else(|| name.to_owned(), |slug| format!("apps/{slug}"));
    let own = json!({
        "login": name, "id": id, "node_id": encode(&kind[..1], &[id]), "type": kind, "site_admin": false, "url": url,
        "avatar_url": format!("{}/avatars/u/{id}", world.url), "gravatar_id": "",
        "html_url": format!("{}/{page}", world.url),
    });
    let paths = [
        ("followers", "followers"),
        ("following", "following{/other_user}"),
        ("gists", "gists{/gist_id}"),
        ("starred", "starred{/owner}{/repo}"),
        ("subscriptions", "subscriptions"),
        ("organizations", "orgs"),
        ("repos", "repos"),
        ("events", "events{/privacy}"),
        ("received_events", "received_events"),
    ];
    with(own, links(&url, &paths))
}

pub(in crate::github) fn users<'a>(world: &World, names: impl IntoIterator<Item = &'a String>) -> Value {
    names.into_iter().map(|name| user(world, name)).collect()
}

/// Nobody has a name or shows an address.
pub(in crate::github) fn profile(world: &World, name: &str) -> Value {
    let public = (0..world.projects.len()).filter(|it| world.is_public(*it) && world.projects[*it].owner() == name);
    let more = json!({
        "name": null, "company": null, "blog": "", "location": null, "email": null, "hireable": null, "bio": null,
        "public_repos": public.count(), "public_gists": 0, "followers": 0, "following": 0,
        "created_at": time(Timestamp::UNIX_EPOCH), "updated_at": time(Timestamp::UNIX_EPOCH),
    });
    with(user(world, name), more)
}

pub(in crate::github) fn association(world: &World, user: &str, project: usize) -> &'static str {
    let state = &world.projects[project];
    match world.role(user, project) {
        _ if state.owner() == user => "OWNER",
        Some(_) if world.group_role(user, project).is_some() => "MEMBER",
        Some(_) if world.app_of(user).is_none() => "COLLABORATOR",
        _ if state.mrs.iter().any(|mr| mr.author == user && mr.merged_at.is_some()) => "CONTRIBUTOR",
        _ => "NONE",
    }
}

fn integration(world: &World, id: u64, slug: &str, owner: &str, permissions: Value) -> Value {
    let page = format!("{}/apps/{slug}", world.url);
    json!({
        "id": id, "slug": slug, "node_id": encode("A", &[id]), "owner": user(world, owner), "name": slug,
        "description": null, "external_url": page, "html_url": page, "permissions": permissions, "events": [],
        "created_at": time(Timestamp::UNIX_EPOCH), "updated_at": time(Timestamp::UNIX_EPOCH),
    })
}

pub(in crate::github) fn app(world: &World, app: &App) -> Value {
    let owner = app.installations.first().map_or("github", |installation| &installation.owner);
    with(integration(world, app.id, &app.slug, owner, json!(app.permissions)), json!({ "client_id": app.client_id() }))
}

pub(in crate::github) fn actions_app(world: &World) -> Value {
    let app = integration(world, ACTIONS_APP, "github-actions", "github", json!({ "checks": "write" }));
    with(app, json!({ "name": "GitHub Actions" }))
}

pub(in crate::github) fn installation(world: &World, app: &App, installation: &Installation) -> Value {
    let (id, api, (target_id, target_type)) = (installation.id, api_url(world), account(world, &installation.owner));
    json!({
        "id": id, "account": user(world, &installation.owner), "repository_selection": "selected",
        "access_tokens_url": format!("{api}/app/installations/{id}/access_tokens"),
        "repositories_url": format!("{api}/installation/repositories"),
        "html_url": format!("{}/settings/installations/{id}", world.url),
        "app_id": app.id, "app_slug": app.slug, "client_id": app.client_id(),
        "target_id": target_id, "target_type": target_type, "permissions": app.permissions, "events": [],
        "created_at": time(Timestamp::UNIX_EPOCH), "updated_at": time(Timestamp::UNIX_EPOCH),
        "single_file_name": null, "suspended_by": null, "suspended_at": null,
    })
}
