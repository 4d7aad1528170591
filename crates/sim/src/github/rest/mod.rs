//! The REST API under `/api/v3`. Each module routes its own paths.

mod accounts;
mod actions;
mod apps;
mod checks;
mod comments;
mod git;
mod issues;
mod paging;
mod params;
mod permissions;
mod pulls;
mod repositories;
mod reviews;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::params::{Body, Query};
use super::{DOCUMENTATION, Origin, describe_token, limit_exceeded, refusal, secondary_refusal, views};
use crate::{
    Resource,
    error::{Failure, Outcome, require},
    wire::{Reply, Request},
    world::{World, access::Token},
};

/// One authenticated request.
struct Call<'a> {
    world: &'a mut World,
    request: &'a Request,
    method: &'a str,
    user: &'a str,
    token: &'a Token,
    query: Query,
    body: Body,
    /// The request's path, with a repository's id in place of its name.
    lasting_path: String,
    /// What the route asks of a token with permissions, such as `issues=write`.
    accepted_permissions: Option<String>,
}

pub(super) fn answer(world: &mut World, request: &Request, origin: Origin) -> Reply {
    let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    let segments: Vec<_> = request.path.trim_start_matches('/').split('/').map(decode).collect();
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    if let Some(outcome) = apps::answer(world, request, &path) {
        return outcome.unwrap_or_else(refusal);
    }
    let token = match world.authenticate_on_github(request.github_token().as_deref()) {
        Ok(token) => token,
        Err(_) if path == ["meta"] && request.header("authorization").is_none() => return accounts::meta(),
        Err(failure) => return refusal(failure),
    };

    let counts = origin == Origin::Http && path != ["rate_limit"];
    let reply = match secondary_refusal(world, &token).filter(|_| counts) {
        Some(reply) => reply,
        None if counts && world.budget(&token.user, Resource::Core).remaining() == 0 => {
            refusal(Failure::message(403, limit_exceeded(world, &token)))
        }
        None => {
            let reply = conditional(request, world.options.digest_etags, route(world, request, &token, &path));
            world.budget(&token.user, Resource::Core).spend((counts && reply.status != 304).into());
            reply
        }
    };
    describe_token(reply, world, &token, Resource::Core)
}

/// A tag is for one token, so an installation's new token finds none of the old ones valid.
fn conditional(request: &Request, is_digest: bool, reply: Reply) -> Reply {
    if request.method != "GET" || reply.status != 200 {
        return reply;
    }
    let varying = ["accept", "authorization", "cookie"].into_iter().filter_map(|name| request.header(name));
    let prefix: String = varying.chain((!is_digest).then_some("opaque")).flat_map(|value| [value, ":"]).collect();
    let digest = Sha256::new_with_prefix(prefix).chain_update(&reply.body);
    let tag = format!("\"{}\"", hex::encode(digest.finalize()));
    let unchanged = request.header("if-none-match").is_some_and(|sent| sent.trim_start_matches("W/") == tag);
    (if unchanged { Reply::empty(304) } else { reply }).header("etag", format!("W/{tag}"))
}

fn route(world: &mut World, request: &Request, token: &Token, path: &[&str]) -> Reply {
    let body = match Body::of(request) {
        Ok(body) => body,
        Err(failure) => return refusal(failure),
    };
    let (method, user, query, lasting_path) =
        (&*request.method, &*token.user, Query::of(request), request.path.clone());
    let mut call = Call { world, request, method, user, token, query, body, lasting_path, accepted_permissions: None };
    let outcome = match path {
        ["repos", owner, name, rest @ ..] => {
            let name = format!("{owner}/{name}");
            let current = call.world.project_by_path(&name);
            call.enter(current.or_else(|| call.world.project_by_old_path(&name)), current.is_none(), rest)
        }
        ["repositories", id, rest @ ..] => call.enter(call.world.project_by_id_or_path(id), false, rest),
        _ => call.account_routes(path),
    };
    let reply = outcome.unwrap_or_else(refusal);
    match call.accepted_permissions.filter(|_| token.grant.is_some()) {
        Some(accepted) => reply.header("x-accepted-github-permissions", accepted),
        None => reply,
    }
}

impl Call<'_> {
    fn enter(&mut self, project: Option<usize>, has_moved: bool, path: &[&str]) -> Outcome<Reply> {
        let project = project.filter(|it| self.world.token_sees(self.token, *it)).ok_or_else(Failure::absent)?;
        let segments: Vec<_> = self.request.path.split('/').collect();
        let rest: String = segments[segments.len() - path.len()..].iter().map(|it| format!("/{it}")).collect();
        self.lasting_path = format!("/repositories/{}{rest}", self.world.projects[project].id);
        if has_moved {
            return Ok(self.redirect(&self.lasting_path));
        }
        self.check_permission(project, path)?;
        require(self.method == "GET" || !self.world.projects[project].settings.archived, || {
            Failure::message(403, "Repository was archived so is read-only.")
        })?;
        match path {
            ["issues" | "pulls", "comments", rest @ ..] => self.comment_routes(project, path[0] == "pulls", rest),
            ["issues", rest @ ..] => self.issue_routes(project, rest),
            ["pulls", rest @ ..] => self.pull_routes(project, rest),
            ["actions", rest @ ..] => self.actions_routes(project, rest),
            ["statuses" | "check-runs", ..]
            | ["commits", _, .., "status" | "statuses" | "check-runs" | "check-suites"] => {
                self.check_routes(project, path)
            }
            ["git" | "commits" | "compare" | "activity", ..] => self.git_routes(project, path),
            _ => self.repository_routes(project, path),
        }
    }

    fn redirect(&self, path: &str) -> Reply {
        let query = if self.request.query.is_empty() { String::new() } else { format!("?{}", self.request.query) };
        let url = format!("{}{path}{query}", views::api_url(self.world));
        let body = json!({ "message": "Moved Permanently", "url": url, "documentation_url": DOCUMENTATION });
        Reply::json(if self.method == "GET" { 301 } else { 307 }, &body).header("location", url)
    }

    fn require_writer(&self, project: usize) -> Outcome<()> {
        require(self.world.writes(self.user, project), Failure::absent)
    }

    /// The commit that a branch, a tag or an id names. Its slashes may stand unencoded in the path.
    fn resolve(&self, project: usize, segments: &[&str]) -> Outcome<String> {
        let name = segments.join("/");
        let bare = name.trim_start_matches("refs/");
        let bare = bare.strip_prefix("heads/").or(bare.strip_prefix("tags/")).unwrap_or(bare);
        let found = self.world.projects[project].resolve(bare);
        found.ok_or_else(|| Failure::message(422, format!("No commit found for SHA: {name}")))
    }
}

fn ok(body: Value) -> Outcome<Reply> {
    Ok(Reply::json(200, &body))
}

fn created(body: Value) -> Outcome<Reply> {
    Ok(Reply::json(201, &body))
}

fn number(segment: &str) -> Outcome<u64> {
    segment.parse().map_err(|_| Failure::absent())
}
