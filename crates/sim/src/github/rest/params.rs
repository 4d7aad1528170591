//! A request's query and its JSON body, which GitHub keeps apart.

use jiff::Timestamp;
use serde_json::Value;

use crate::error::{Failure, Outcome};
use crate::wire::Request;

/// GitHub passes over a parameter that it does not know, and over most values that it cannot read.
pub(super) struct Query(pub Vec<(String, String)>);

impl Query {
    pub fn of(request: &Request) -> Self {
        Self(url::form_urlencoded::parse(request.query.as_bytes()).into_owned().collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok().filter(|number| *number > 0)
    }

    /// Whether the filter is absent, or names this value.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.get(name).is_none_or(|wanted| wanted == value)
    }

    /// One of `allowed`, the first by default.
    pub fn option(&self, name: &str, allowed: &[&'static str]) -> Outcome<&'static str> {
        let found = allowed.iter().find(|choice| self.admits(name, choice));
        found.copied().ok_or_else(|| Failure::unprocessable("Query", name, &format!("{name} is invalid")))
    }

    /// The second that `since` names, or the start of time. What was updated in that very second is included.
    pub fn since(&self) -> Outcome<i64> {
        let since = self.get("since").map(str::parse::<Timestamp>).transpose();
        let why = "The since parameter needs to be in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ";
        Ok(since.map_err(|_| Failure::message(422, why))?.map_or(i64::MIN, Timestamp::as_second))
    }
}

pub(super) struct Body(pub Value);

fn invalid(detail: String) -> Failure {
    Failure::message(422, format!("Invalid request.\n\n{detail}"))
}

impl Body {
    /// It is read as JSON whatever its content type says.
    pub fn of(request: &Request) -> Outcome<Self> {
        let parsed = if request.body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&request.body) };
        parsed.map(Self).map_err(|_| Failure::message(400, "Problems parsing JSON"))
    }

    fn typed<T>(&self, name: &str, kind: &str, read: impl FnOnce(&Value) -> Option<T>) -> Outcome<Option<T>> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        let wrong = |value| invalid(format!("For 'properties/{name}', {value} is not {kind}."));
        value.map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    pub fn text(&self, name: &str) -> Outcome<Option<String>> {
        self.typed(name, "a string", |value| value.as_str().map(Into::into))
    }

    pub fn required(&self, name: &str) -> Outcome<String> {
        self.text(name)?.ok_or_else(|| invalid(format!("\"{name}\" wasn't supplied.")))
    }

    pub fn number(&self, name: &str) -> Outcome<Option<u64>> {
        self.typed(name, "an integer", Value::as_u64)
    }

    pub fn flag(&self, name: &str) -> Outcome<Option<bool>> {
        self.typed(name, "a boolean", Value::as_bool)
    }

    pub fn choice(&self, name: &str, allowed: &[&'static str]) -> Outcome<Option<&'static str>> {
        self.typed(name, &format!("a member of {allowed:?}"), |value| allowed.iter().copied().find(|it| value == it))
    }

    /// A list of strings, or of objects with a `name`.
    pub fn names(&self, name: &str) -> Outcome<Option<Vec<String>>> {
        let one = |item: &Value| item.as_str().or(item["name"].as_str()).map(Into::into);
        self.typed(name, "an array of strings", |value| value.as_array()?.iter().map(one).collect())
    }

    pub fn objects(&self, name: &str) -> Outcome<Vec<Self>> {
        let list = self.typed(name, "an array", |value| value.as_array().cloned())?;
        Ok(list.into_iter().flatten().map(Self).collect())
    }
}
