//! The check against GitHub's OpenAPI description.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::Validator;
use pinard_sim::Exchange;
use serde_json::{Map, Value, json};

use super::published;

/// Any route may answer with these, though the description lists them only here and there.
const UNLISTED_STATUSES: [u16; 7] = [301, 304, 307, 401, 403, 404, 429];

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let text = std::fs::read(published("openapi/generated/api.github.com.json")).unwrap();
    let mut description: Value = serde_json::from_slice(&text).unwrap();
    // It asks for a user that is an enterprise too, which its own examples are not.
    let account = &mut description["components"]["schemas"]["installation"]["properties"]["account"];
    account["anyOf"] = account.as_object_mut().unwrap().remove("allOf").unwrap();
    description
});

/// Each path's segments, with its operations.
static ROUTES: LazyLock<Vec<(Vec<&str>, &Value)>> = LazyLock::new(|| {
    DESCRIPTION["paths"].as_object().unwrap().iter().map(|(path, it)| (path.split('/').collect(), it)).collect()
});

/// By the address of their schema, which lives as long as the process.
static VALIDATORS: LazyLock<Mutex<HashMap<usize, Arc<Validator>>>> = LazyLock::new(Mutex::default);

fn resolve(value: &'static Value) -> &'static Value {
    value["$ref"].as_str().map_or(value, |target| resolve(DESCRIPTION.pointer(&target[1..]).unwrap()))
}

/// OpenAPI 3.0's dialect as JSON Schema, with what it refers to put into `definitions`.
fn convert(schema: &'static Value, definitions: &mut Map<String, Value>) -> Value {
    if let Some(target) = schema["$ref"].as_str() {
        let name = target.rsplit('/').next().unwrap();
        if !definitions.contains_key(name) {
            definitions.insert(name.into(), Value::Null);
            let converted = convert(resolve(schema), definitions);
            definitions.insert(name.into(), converted);
        }
        return json!({"$ref": format!("#/definitions/{name}")});
    }
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut converted = Map::new();
    for (keyword, value) in keywords {
        let value = match keyword.as_str() {
            "properties" => Value::Object(
                value.as_object().unwrap().iter().map(|(name, it)| (name.clone(), convert(it, definitions))).collect(),
            ),
            "allOf" | "anyOf" | "oneOf" => {
                value.as_array().unwrap().iter().map(|it| convert(it, definitions)).collect()
            }
            "items" | "additionalProperties" | "not" => convert(value, definitions),
            // GitHub's own addresses break the format `uri`, since many are templates.
            "format" if value != "date-time" => continue,
            "description" | "example" | "examples" | "title" | "default" => continue,
            _ => value.clone(),
        };
        converted.insert(keyword.clone(), value);
    }
    if schema["nullable"] == true { json!({"if": {"type": "null"}, "else": converted}) } else { converted.into() }
}

fn check(schema: &'static Value, value: &Value, what: &str) -> Vec<String> {
    let compile = || {
        let mut definitions = Map::new();
        let root = json!({"allOf": [convert(schema, &mut definitions)], "definitions": definitions});
        Arc::new(jsonschema::draft7::options().should_validate_formats(true).build(&root).unwrap())
    };
    let validator =
        VALIDATORS.lock().unwrap().entry(std::ptr::from_ref(resolve(schema)).addr()).or_insert_with(compile).clone();
    if validator.is_valid(value) {
        return vec![];
    }
    validator
        .iter_errors(value)
        .map(|error| format!("{what} at `{}`: {}", error.instance_path(), error.masked()))
        .collect()
}

fn parameters(operation: &'static Value) -> impl Iterator<Item = &'static Value> {
    operation["parameters"].as_array().into_iter().flatten().map(resolve)
}

fn fits(template: &[&str], path: &[&str], operation: &'static Value) -> bool {
    let [first, rest @ ..] = template else { return path.is_empty() };
    let Some(name) = first.strip_prefix('{').and_then(|it| it.strip_suffix('}')) else {
        return path.first() == Some(first) && fits(rest, &path[1..], operation);
    };
    let Some(parameter) = parameters(operation).find(|it| it["name"] == name) else { return false };
    let is_number = resolve(&parameter["schema"])["type"] == "integer";
    let most = if parameter["x-multi-segment"] == true { path.len() } else { path.len().min(1) };
    path.first().is_some_and(|it| !it.is_empty() && (!is_number || it.parse::<u64>().is_ok()))
        && (1..=most).any(|taken| fits(rest, &path[taken..], operation))
}

/// Of the routes that fit, the one with the most fixed segments.
fn operation(method: &str, path: &str) -> Option<&'static Value> {
    let mut segments: Vec<_> = path.split('/').collect();
    // GitHub's redirects and `Link` headers lead there, as its recordings show.
    if segments.len() > 2 && segments[1] == "repositories" {
        segments.splice(1..3, ["repos", "owner", "repo"]);
    }
    let method = method.to_lowercase();
    let operations = ROUTES.iter().filter_map(|(template, operations)| Some((template, operations.get(&method)?)));
    let fitting = operations.filter(|(template, operation)| fits(template, &segments, operation));
    fitting.max_by_key(|(template, _)| template.iter().filter(|it| !it.starts_with('{')).count()).map(|(_, it)| it)
}

fn json_schema(of: &'static Value) -> Option<&'static Value> {
    resolve(of)["content"]["application/json"].get("schema")
}

fn query_violations(operation: &'static Value, query: &str) -> Vec<String> {
    let pair = |(name, text): (std::borrow::Cow<str>, std::borrow::Cow<str>)| {
        let Some(parameter) = parameters(operation).find(|it| it["in"] == "query" && it["name"] == *name) else {
            return vec![format!("there is no parameter `{name}`")];
        };
        let is_text = resolve(&parameter["schema"])["type"] == "string";
        let value = serde_json::from_str(&text).ok().filter(|_| !is_text).unwrap_or_else(|| json!(text));
        check(&parameter["schema"], &value, &format!("the parameter `{name}`"))
    };
    url::form_urlencoded::parse(query.as_bytes()).flat_map(pair).collect()
}

/// GitHub passes over a field that it does not know, so a misspelt one would go unnoticed.
fn unknown_fields(schema: &'static Value, body: &Value) -> Vec<String> {
    let schema = resolve(schema);
    let forms = schema["oneOf"].as_array().into_iter().flatten().chain([schema]);
    let known: Vec<_> = forms.filter_map(|form| resolve(form)["properties"].as_object()).collect();
    let field = |(name, value): (&String, &Value)| match known.iter().find_map(|fields| fields.get(name)) {
        Some(schema) => unknown_fields(schema, value),
        None => vec![format!("the request's body has the unknown field `{name}`")],
    };
    match body {
        Value::Object(fields) if !known.is_empty() => fields.iter().flat_map(field).collect(),
        Value::Array(items) => items.iter().flat_map(|item| unknown_fields(&schema["items"], item)).collect(),
        _ => vec![],
    }
}

fn body_violations(operation: &'static Value, body: &[u8]) -> Vec<String> {
    match (json_schema(&operation["requestBody"]), serde_json::from_slice::<Value>(body)) {
        _ if body.is_empty() && resolve(&operation["requestBody"])["required"] != true => vec![],
        (Some(schema), Ok(body)) => {
            [check(schema, &body, "the request's body"), unknown_fields(schema, &body)].concat()
        }
        (Some(_), Err(_)) => vec!["the request needs a body in JSON".into()],
        (None, _) => vec!["the request takes no body".into()],
    }
}

pub(super) fn error_violations(body: &[u8]) -> Vec<String> {
    match serde_json::from_slice::<Value>(body) {
        Ok(body) if body["message"].is_string() => {
            check(&DESCRIPTION["components"]["schemas"]["basic-error"], &body, "the error")
        }
        _ => vec!["the error has no message".into()],
    }
}

fn reply_violations(operation: &'static Value, status: u16, body: &[u8]) -> Vec<String> {
    let listed = operation["responses"].get(status.to_string());
    match listed.and_then(json_schema) {
        None if listed.is_none() && status < 500 && !UNLISTED_STATUSES.contains(&status) => {
            vec!["the route has no such status".into()]
        }
        None if status >= 400 || status == 301 || status == 307 => error_violations(body),
        None => Vec::from_iter((!body.is_empty()).then(|| "the reply should have no body".into())),
        Some(schema) => match serde_json::from_slice(body) {
            Ok(body) => check(schema, &body, "the reply"),
            Err(_) => vec!["the reply is not JSON".into()],
        },
    }
}

pub(super) fn violations(exchange: &Exchange) -> Vec<String> {
    let Some(operation) = operation(&exchange.method, &exchange.path) else {
        return vec!["there is no such route".into()];
    };
    [
        query_violations(operation, &exchange.query),
        body_violations(operation, &exchange.request_body),
        reply_violations(operation, exchange.status, &exchange.reply_body),
    ]
    .concat()
}
