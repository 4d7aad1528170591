//! The REST API under `/api/v4`. Each module routes its own paths and renders its own records.

mod ci;
pub(crate) mod graphql;
mod identity;
mod issuables;
mod issues;
mod merge_requests;
mod notes;
mod paging;
mod params;
mod repository;
mod statuses;
mod todos;
mod trains;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::params::Params;
use crate::{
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
    params: Params,
}

pub(crate) fn answer(world: &mut World, request: &Request) -> Reply {
    let reply = route(world, request).unwrap_or_else(|failure| Reply::json(failure.status, &failure.body));
    if request.method != "GET" || reply.status != 200 {
        return reply;
    }
    let etag = format!("W/\"{}\"", hex::encode(&Sha256::digest(&reply.body)[..16]));
    let unchanged = request.header("if-none-match") == Some(&etag);
    (if unchanged { Reply::empty(304) } else { reply }).header("etag", etag)
}

fn route(world: &mut World, request: &Request) -> Outcome<Reply> {
    let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    let segments: Vec<_> = request.path.trim_matches('/').split('/').map(decode).collect();
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let method = if request.method == "HEAD" { "GET" } else { &request.method };

    let token = world.authenticate(request.token().as_deref())?;
    let scopes: &[&str] = match (method, &path[..]) {
        ("GET", ["user" | "users" | "version", ..]) => &["read_user", "api", "read_api"],
        ("GET", _) => &["api", "read_api"],
        _ => &["api"],
    };
    require(token.has_any(scopes) || path == ["personal_access_tokens", "self"], || {
        let why = "The request requires higher privileges than provided by the access token.";
        let body = json!({ "error": "insufficient_scope", "error_description": why, "scope": scopes.join(" ") });
        Failure { status: 403, body }
    })?;

    let mut call = Call { world, request, method, user: &token.user, token: &token, params: Params::of(request)? };
    match (method, &path[..]) {
        (_, ["projects", name, rest @ ..]) => call.project_routes(name, rest),
        ("GET", ["groups", group, "projects"]) => call.list_projects(group),
        ("GET", ["todos"]) => call.list_todos(),
        ("GET", ["issues"]) => call.list_issues(None),
        ("GET", ["merge_requests"]) => call.list_mrs(None),
        (_, path) => call.identity_routes(path),
    }
}

impl Call<'_> {
    fn project_routes(&mut self, name: &str, path: &[&str]) -> Outcome<Reply> {
        const PARTS: [&str; 8] =
            ["issues", "merge_requests", "pipelines", "pipeline", "jobs", "repository", "members", "uploads"];
        const MORE: [&str; 6] = ["push_rule", "fork", "protected_branches", "merge_trains", "statuses", "ci"];
        require(path.first().is_none_or(|part| PARTS.contains(part) || MORE.contains(part)), Failure::no_route)?;
        let current = self.world.project_by_id_or_path(name);
        let project = current.or_else(|| self.world.project_by_old_path(name));
        let project = project.filter(|project| self.world.sees_project(self.user, *project));
        let project = project.ok_or_else(|| Failure::missing("Project"))?;
        if current.is_none() {
            return self.redirect(project);
        }
        require(self.method == "GET" || !self.world.projects[project].settings.archived, Failure::forbidden)?;
        match path {
            ["issues", rest @ ..] => self.issue_routes(project, rest),
            [] | ["members", ..] => self.membership_routes(project, path),
            ["uploads", secret, name] if self.method == "GET" => {
                let file = self.world.projects[project].uploads.get(&((*secret).into(), (*name).into()));
                let body = file.ok_or_else(|| Failure::missing("Upload"))?.clone();
                Ok(Reply { body, ..Reply::empty(200) }.header("content-type", "application/octet-stream"))
            }
            _ if !self.world.reads_code(self.user, project) => Err(Failure::forbidden()),
            ["fork"] if self.method == "POST" => {
                let fork = self.world.fork(self.user, project)?;
                created(self.project_json(fork))
            }
            ["merge_requests", rest @ ..] => self.mr_routes(project, rest),
            ["merge_trains", rest @ ..] => self.train_routes(project, rest),
            ["statuses", sha] if self.method == "POST" => self.post_status(project, sha),
            ["push_rule"] if self.method == "GET" => self.push_rule(project),
            ["ci", "lint"] if self.method == "GET" => self.lint(project),
            ["repository" | "protected_branches", ..] => self.repository_routes(project, path),
            _ => self.ci_routes(project, path),
        }
    }

    fn redirect(&self, project: usize) -> Outcome<Reply> {
        require(self.method == "GET", || Failure::message(405, "Non GET methods are not allowed for moved projects"))?;
        let rest: String = self.request.path.split('/').skip(3).map(|segment| format!("/{segment}")).collect();
        let query = if self.request.query.is_empty() { String::new() } else { format!("?{}", self.request.query) };
        let url = format!("{}/api/v4/projects/{}{rest}{query}", self.world.url, self.world.projects[project].id);
        Ok(Reply::text(301, format!("This resource has been moved permanently to {url}")).header("location", url))
    }
}

fn ok(body: Value) -> Outcome<Reply> {
    Ok(Reply::json(200, &body))
}

fn created(body: Value) -> Outcome<Reply> {
    Ok(Reply::json(201, &body))
}

fn number(name: &str, segment: &str) -> Outcome<u64> {
    segment.parse().map_err(|_| Failure::parameter(name, "is invalid"))
}

fn time(time: impl Into<Option<Timestamp>>) -> Value {
    json!(time.into().map(|time| format!("{time:.3}")))
}

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}
