//! GitHub's API, as Enterprise Server serves it: REST under `/api/v3`, and GraphQL at `/api/graphql`.

mod graphql;
pub(crate) mod logs;
mod node_id;
mod rest;
mod views;
pub(crate) mod webhooks;

use serde_json::{Value, json};

use crate::{
    Exchange, Resource,
    error::Failure,
    wire::{Reply, Request},
    world::{World, access::Token},
};

pub(crate) const GRAPHQL_PATH: &str = "/api/graphql";
const DOCUMENTATION: &str = "https://docs.github.com/rest";

/// Where a request comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Http,
    /// A [`crate::Person`], who stands for somebody in a browser, and so has no rate limit.
    Person,
}

pub(crate) fn answer(world: &mut World, request: &Request, origin: Origin) -> Reply {
    let reply = if origin == Origin::Http && request.header("user-agent").is_none() {
        let why = "Request forbidden by administrative rules. Please make sure your request has a User-Agent header";
        Reply::text(403, why)
    } else if request.path == GRAPHQL_PATH {
        graphql::answer(world, request, origin)
    } else {
        rest::answer(world, request, origin)
    };
    if let Some(observer) = &world.options.observer {
        observer(Exchange {
            method: request.method.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            request_body: request.body.to_vec(),
            status: reply.status,
            reply_body: reply.body.clone(),
        });
    }
    reply
}

fn refusal(failure: Failure) -> Reply {
    let mut body = json!({ "message": failure.text() });
    if let Some(errors) = failure.body.get("errors") {
        body["errors"] = errors.clone();
    }
    (body["documentation_url"], body["status"]) = (DOCUMENTATION.into(), failure.status.to_string().into());
    Reply::json(failure.status, &body)
}

fn secondary_refusal(world: &World, token: &Token) -> Option<Reply> {
    let (status, seconds) = world.secondary_limit(&token.user)?;
    let why = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
    Some(refusal(Failure::message(status, why)).header("retry-after", seconds.to_string()))
}

fn limit_exceeded(world: &World, token: &Token) -> String {
    let kind = if token.is_installation() { "installation" } else { "user" };
    format!("API rate limit exceeded for {kind} ID {}.", world.users[&token.user].id)
}

fn budget_json(world: &mut World, token: &Token, resource: Resource) -> Value {
    let it = *world.budget(&token.user, resource);
    json!({ "limit": it.limit, "remaining": it.remaining(), "reset": it.reset.as_second(), "used": it.used })
}

/// Adds what every reply says about its token.
fn describe_token(mut reply: Reply, world: &mut World, token: &Token, resource: Resource) -> Reply {
    for (name, value) in budget_json(world, token, resource).as_object().into_iter().flatten() {
        reply = reply.header(&format!("x-ratelimit-{name}"), value.to_string());
    }
    reply = reply.header("x-ratelimit-resource", if resource == Resource::Core { "core" } else { "graphql" });
    if token.grant.is_none() {
        reply = reply.header("x-oauth-scopes", token.scopes.join(", "));
    }
    match token.expiry().filter(|_| !token.is_installation()) {
        Some(end) => reply.header("github-authentication-token-expiration", end.strftime("%F %T UTC").to_string()),
        None => reply,
    }
}
