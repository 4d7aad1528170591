//! Reads fields that authors put in more than one place, and under more than one name.

use std::time::Duration;

use serde_json::Value;

/// The places to look in, best first.
pub struct Fields<'a>(pub Vec<&'a Value>);

impl<'a> Fields<'a> {
    /// The first value that is not null.
    pub fn get(&self, names: &[&str]) -> &'a Value {
        self.values(names).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    /// The first text that is not empty.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.values(names).find_map(text)
    }

    /// Milliseconds, or a text such as `30s`.
    pub fn timeout(&self) -> Result<Option<Duration>, String> {
        let value = self.get(&["timeout", "timeoutMs"]);
        let Some(written) =
            value.as_str().map(|text| text.trim().to_owned()).or(value.as_f64().map(|it| it.to_string()))
        else {
            return if value.is_null() || *value == false { Ok(None) } else { Err(wrong_timeout(value)) };
        };
        match written.parse::<f64>() {
            Ok(milliseconds) => Ok(Duration::try_from_secs_f64(milliseconds.max(0.0) / 1000.0).ok()),
            Err(_) if written.is_empty() => Ok(None),
            Err(_) => humantime::parse_duration(&written).map(Some).map_err(|_| wrong_timeout(value)),
        }
    }

    /// The timeout of work, for which 0 means the default, and what is wrong with it.
    pub fn work_timeout(&self) -> (Option<Duration>, Option<String>) {
        let timeout = self.timeout();
        (timeout.clone().ok().flatten().filter(|timeout| !timeout.is_zero()), timeout.err())
    }

    fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a Value> {
        self.0.iter().flat_map(move |&place| names.iter().map(move |&name| &place[name]))
    }
}

fn wrong_timeout(value: &Value) -> String {
    format!("its timeout is {value}; give milliseconds, or a text such as \"30s\" or \"2h\"")
}

/// A text that is not empty, or a number or truth value as text.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (!text.trim().is_empty()).then(|| text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Any value as a command would be given it.
pub fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
