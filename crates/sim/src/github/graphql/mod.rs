//! The GraphQL API. It has no schema: each type answers the fields that it knows, and any other fails the request.

mod checks;
mod connection;
mod document;
mod events;
mod execute;
mod items;
mod mutations;
mod pulls;
mod roots;
mod texts;

use serde_json::{Value, json};

use self::document::Field;
use super::{Origin, describe_token, limit_exceeded, refusal, secondary_refusal};
use crate::Resource;
use crate::error::Failure;
use crate::wire::{Reply, Request};
use crate::world::{Target, World, access::Token};

const MAX_NODES: u64 = 500_000;

/// One authenticated request.
struct Execution<'a> {
    world: &'a mut World,
    token: &'a Token,
    cost: u64,
    errors: Vec<Value>,
}

/// What a field gives, before the fields within it are chosen.
#[derive(Clone)]
enum Data {
    Leaf(Value),
    List(Vec<Data>),
    Object(Object),
    /// It is null, and has an entry among the errors.
    Refused(Problem),
}

#[derive(Clone)]
enum Object {
    Query,
    Mutation,
    Account(String),
    Repository(usize),
    Item(Target),
    /// These four go by the id of their note, and a thread by that of its first.
    Comment(Target, u64),
    ReviewComment(Target, u64),
    Review(Target, u64),
    Thread(Target, u64),
    Commit(usize, String),
    Rollup(usize, String),
    /// A type whose fields take no arguments and are cheap, with all of them.
    Record(&'static str, Vec<(&'static str, Data)>),
}

#[derive(Clone)]
struct Problem {
    /// Such as `NOT_FOUND`.
    kind: &'static str,
    message: String,
}

/// `None` for a field that the type does not have here.
type Resolved = Option<Data>;

fn leaf(value: impl serde::Serialize) -> Data {
    Data::Leaf(json!(value))
}

fn record(name: &'static str, fields: impl Into<Vec<(&'static str, Data)>>) -> Data {
    Data::Object(Object::Record(name, fields.into()))
}

fn refused(kind: &'static str, message: impl Into<String>) -> Data {
    Data::Refused(Problem { kind, message: message.into() })
}

fn optional(object: Option<Object>) -> Data {
    object.map_or(Data::Leaf(Value::Null), Data::Object)
}

fn account<'a>(name: impl Into<Option<&'a String>>) -> Data {
    optional(name.into().cloned().map(Object::Account))
}

/// Whatever is wrong with a query, the status is 200.
pub(super) fn answer(world: &mut World, request: &Request, origin: Origin) -> Reply {
    let token = match world.authenticate_on_github(request.github_token().as_deref()) {
        Ok(token) => token,
        Err(failure) => return refusal(failure),
    };
    let counts = origin == Origin::Http;
    let reply = match (secondary_refusal(world, &token).filter(|_| counts), serde_json::from_slice(&request.body)) {
        (Some(reply), _) => reply,
        _ if request.method != "POST" => refusal(Failure::absent()),
        (_, Err(_)) => refusal(Failure::message(400, "Problems parsing JSON")),
        (_, Ok(body)) => {
            Reply::json(200, &run(world, &token, &body, counts).unwrap_or_else(|error| json!({ "errors": [error] })))
        }
    };
    describe_token(reply, world, &token, Resource::GraphQl)
}

/// An error is one that leaves the reply with no data.
fn run(world: &mut World, token: &Token, body: &Value, counts: bool) -> Result<Value, Value> {
    if counts && world.budget(&token.user, Resource::GraphQl).remaining() == 0 {
        return Err(json!({ "type": "RATE_LIMITED", "message": limit_exceeded(world, token) }));
    }
    let operation = document::read(body).map_err(|message| json!({ "message": message }))?;
    let (connections, nodes) = size(&operation.fields, 1);
    if nodes > MAX_NODES {
        let message =
            format!("This query requests up to {nodes} possible nodes which exceeds the maximum limit of 500,000.");
        return Err(json!({ "type": "MAX_NODE_LIMIT_EXCEEDED", "message": message }));
    }
    let cost = ((connections + 50) / 100).max(1);
    world.budget(&token.user, Resource::GraphQl).spend(if counts { cost } else { 0 });
    let mut execution = Execution { world, token, cost, errors: Vec::new() };
    let root = if operation.is_mutation { Object::Mutation } else { Object::Query };
    let data = execution.select(&root, &operation.fields, &[]).map_err(|message| json!({ "message": message }))?;
    Ok(if execution.errors.is_empty() {
        json!({ "data": data })
    } else {
        json!({ "data": data, "errors": execution.errors })
    })
}

/// How many connections a query reads and how many nodes, if every page is full. A point is a hundred connections.
fn size(fields: &[Field], times: u64) -> (u64, u64) {
    fields.iter().fold((0, 0), |(connections, nodes): (u64, u64), field| {
        let page = field.arguments["first"].as_u64().or(field.arguments["last"].as_u64());
        let each = page.or(field.arguments["ids"].as_array().map(|ids| ids.len() as u64));
        let rows = times.saturating_mul(each.unwrap_or(1));
        let (own, inner) = (page.map_or((0, 0), |_| (times, rows)), size(&field.fields, rows));
        (connections.saturating_add(own.0).saturating_add(inner.0), nodes.saturating_add(own.1).saturating_add(inner.1))
    })
}
