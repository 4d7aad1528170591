//! GraphQL's connections: lists with filters and pages.

use pinard_forge::{Params, TaskApiError, TaskResult};
use serde_json::{Value, json};

use super::query::Field;
use crate::task_api::fields::items;

const KIND: &str = "Connection";

/// A whole list, oldest first.
pub(super) fn of(nodes: impl IntoIterator<Item = Value>) -> Value {
    json!({"__typename": KIND, "nodes": Value::from_iter(nodes)})
}

/// The page that `field` asks for, if `value` is a list. A cursor is the number of nodes before it.
pub(super) fn page(value: Value, field: &Field) -> TaskResult<Value> {
    if value["__typename"] != KIND {
        return Ok(value);
    }
    let mut all: Vec<_> = items(&value["nodes"]).collect();
    let filter_by = field.arguments.get("filterBy").and_then(Value::as_object).into_iter().flatten();
    for (name, wanted) in field.arguments.iter().chain(filter_by).filter(|(_, wanted)| !wanted.is_null()) {
        let is_them =
            |user: &Value| user["login"].as_str().zip(wanted.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        match &**name {
            "first" | "last" | "after" | "filterBy" => {}
            "orderBy" if wanted["direction"] == "DESC" => all.reverse(),
            "orderBy" => {}
            "states" => all.retain(|node| node["state"] == *wanted || items(wanted).any(|it| node["state"] == *it)),
            "headRefName" | "baseRefName" => all.retain(|node| node[name] == *wanted),
            "author" | "createdBy" => all.retain(|node| is_them(&node["author"])),
            "assignee" => all.retain(|node| items(&node["assignees"]["nodes"]).any(is_them)),
            // To pass over it would give a wrong list.
            _ => {
                return Err(TaskApiError::refused(format!(
                    "a task cannot filter {} by {name}; list them all",
                    field.name
                )));
            }
        }
    }

    let number = |name| {
        let parsed = Params(&field.arguments).text(name).map(|text| text.parse::<usize>()).transpose();
        parsed.map_err(|_| TaskApiError::invalid(format!("the {name} of {} is not valid", field.name)))
    };
    let after = number("after")?.unwrap_or(0).min(all.len());
    let end = after.saturating_add(number("first")?.unwrap_or(usize::MAX)).min(all.len());
    let start = end.saturating_sub(number("last")?.unwrap_or(usize::MAX)).max(after);
    let shown = &all[start..end];
    let edges = shown.iter().zip(start + 1..).map(|(node, place)| json!({"node": node, "cursor": place.to_string()}));
    Ok(json!({
        "totalCount": all.len(),
        "nodes": shown,
        "edges": Value::from_iter(edges),
        "pageInfo": {"hasNextPage": end < all.len(), "hasPreviousPage": start > 0, "endCursor": end.to_string()},
    }))
}
