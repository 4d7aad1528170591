//! Reading the body of a refusal.

use serde_json::Value;

/// The gist of an error's body, where `message` may be a text, a list or a map, and a proxy may send HTML.
pub(crate) fn message_of(body: &[u8], fallback: &str) -> String {
    fn flatten(value: &Value) -> String {
        let join = |parts: Vec<String>| parts.join("; ");
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => join(items.iter().map(flatten).collect()),
            Value::Object(map) => join(
                map.iter()
                    .filter(|(key, value)| {
                        !["url", "documentation_url", "status"].contains(&key.as_str()) && !value.is_null()
                    })
                    .map(|(key, value)| labelled(key, value))
                    .collect(),
            ),
            other => other.to_string(),
        }
    }
    fn labelled(key: &str, value: &Value) -> String {
        match key {
            "message" | "error" | "error_description" | "base" | "errors" => flatten(value),
            _ => format!("{key} {}", flatten(value)),
        }
    }
    let text =
        serde_json::from_slice(body).map_or_else(|_| String::from_utf8_lossy(body).into_owned(), |json| flatten(&json));
    let text = text.trim();
    if text.is_empty() || text.starts_with('<') { fallback.to_owned() } else { text.chars().take(500).collect() }
}
