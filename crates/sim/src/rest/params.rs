//! A request's parameters: the query string and the body, merged, and checked as Grape does.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::Request;
use crate::error::{Failure, Outcome};

pub(super) struct Params(Map<String, Value>);

fn invalid(name: &str) -> Failure {
    Failure::parameter(name, "is invalid")
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Params {
    pub fn of(request: &Request) -> Outcome<Self> {
        let mut params = Self(Map::new());
        params.add_form(request.query.as_bytes());
        let content_type = request.header("content-type").unwrap_or("application/x-www-form-urlencoded");
        if content_type.starts_with("application/x-www-form-urlencoded") {
            params.add_form(&request.body);
        } else if request.body.is_empty() {
        } else if content_type.starts_with("application/json") {
            match serde_json::from_slice(&request.body) {
                Ok(Value::Object(body)) => params.0.extend(body),
                Ok(_) => {}
                Err(_) => return Err(Failure::parameter("message body", "does not match declared format")),
            }
        } else {
            let error = format!("The provided content-type '{content_type}' is not supported.");
            return Err(Failure { status: 415, body: json!({ "error": error }) });
        }
        Ok(params)
    }

    /// `a[]=1` adds to a list, `a[b]=1` to an object, and a plain name that is repeated keeps its last value.
    fn add_form(&mut self, form: &[u8]) {
        for (key, value) in url::form_urlencoded::parse(form) {
            let Some((name, inner)) = key.split_once('[') else {
                self.0.insert(key.into(), value.into());
                continue;
            };
            let inner = inner.split(']').next().unwrap_or_default();
            let slot = self.0.entry(name).or_insert_with(|| if inner.is_empty() { json!([]) } else { json!({}) });
            match slot {
                Value::Array(items) => items.push(value.into()),
                Value::Object(fields) => drop(fields.insert(inner.into(), value.into())),
                _ => {}
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// The parameters inside `name[...]`.
    pub fn nested(&self, name: &str) -> Self {
        Self(self.value(name).and_then(Value::as_object).cloned().unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> Outcome<Option<String>> {
        self.value(name).map(|value| scalar(value).ok_or_else(|| invalid(name))).transpose()
    }

    pub fn required(&self, name: &str) -> Outcome<String> {
        self.text(name)?.ok_or_else(|| Failure::parameter(name, "is missing"))
    }

    fn parsed<T>(&self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Outcome<Option<T>> {
        let text = self.text(name)?.filter(|text| !text.is_empty());
        text.map(|text| parse(&text).ok_or_else(|| invalid(name))).transpose()
    }

    pub fn number(&self, name: &str) -> Outcome<Option<u64>> {
        self.parsed(name, |text| text.parse().ok())
    }

    pub fn flag(&self, name: &str) -> Outcome<Option<bool>> {
        self.parsed(name, |text| match text.to_lowercase().as_str() {
            "true" | "1" | "yes" => Some(true),
            "false" | "0" | "no" => Some(false),
            _ => None,
        })
    }

    pub fn is_set(&self, name: &str) -> Outcome<bool> {
        Ok(self.flag(name)? == Some(true))
    }

    pub fn time(&self, name: &str) -> Outcome<Option<Timestamp>> {
        self.parsed(name, |text| text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok())
    }

    pub fn choice(&self, name: &str, allowed: &[&'static str]) -> Outcome<Option<&'static str>> {
        let known = |text: String| allowed.iter().copied().find(|choice| *choice == text);
        let choose = |text| known(text).ok_or_else(|| Failure::parameter(name, "does not have a valid value"));
        self.text(name)?.map(choose).transpose()
    }

    /// One of `allowed`, the first by default.
    pub fn option(&self, name: &str, allowed: &[&'static str]) -> Outcome<&'static str> {
        Ok(self.choice(name, allowed)?.unwrap_or(allowed[0]))
    }

    /// An array, or text with commas.
    pub fn list(&self, name: &str) -> Outcome<Option<Vec<String>>> {
        let Some(value) = self.value(name) else { return Ok(None) };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let text = items.iter().map(scalar).collect::<Option<Vec<_>>>().ok_or_else(|| invalid(name))?.join(",");
        Ok(Some(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()))
    }

    pub fn numbers(&self, name: &str) -> Outcome<Option<Vec<u64>>> {
        let parse = |items: Vec<String>| items.iter().map(|item| item.parse().map_err(|_| invalid(name))).collect();
        self.list(name)?.map(parse).transpose()
    }
}
