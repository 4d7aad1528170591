//! What an agent gets in the place of a key and its service's address, and which requests it may make with them.

use std::net::SocketAddr;

use serde_json::Value;

/// One service behind the relay. It has no `Debug`, since it holds keys.
pub(super) struct Route {
    /// The first part of the path, which stands for the whole of `address`.
    pub id: String,
    pub provider: String,
    /// With none, the provider's own.
    pub address: Option<String>,
    /// Each token, with the key that it stands for.
    pub keys: Vec<(String, String)>,
}

impl Route {
    pub fn new(provider: &str, address: Option<String>) -> Result<Self, String> {
        Ok(Self { id: random()?, provider: provider.into(), address, keys: vec![] })
    }

    pub fn url(&self, relay: SocketAddr) -> String {
        format!("http://{relay}/{}", self.id)
    }

    /// A token that is worth that key at the relay, and nothing anywhere else.
    pub fn token_for(&mut self, key: &str) -> Result<String, String> {
        let token = format!("pinard-task-{}", random()?);
        self.keys.push((token.clone(), key.into()));
        Ok(token)
    }
}

fn random() -> Result<String, String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("the system gives no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}

/// Whether a request costs nothing and changes nothing. A key can also upload files, start batches and the like.
pub(super) fn is_a_lookup(method: &str, path: &str) -> bool {
    match method {
        "GET" => path.rsplit('/').take(2).any(|part| part == "models"),
        "POST" => ["/count_tokens", ":countTokens", "/input_tokens"].iter().any(|end| path.ends_with(end)),
        _ => false,
    }
}

/// Whether a path stays below the address that it is added to, however a server reads it.
pub(super) fn is_plain(path: &str) -> bool {
    let lower = path.to_lowercase();
    !["..", "//", "\\", ";", "%2e", "%2f", "%5c", "%3f", "%23", "%25"].iter().any(|sign| lower.contains(sign))
}

/// Whether a request has the provider fetch from the web, which would be a way round the proxy.
pub(super) fn reaches_the_web(request: &Value) -> bool {
    let is_a_web_tool = |tool: &Value| {
        let mut names =
            tool.as_object().into_iter().flat_map(|tool| tool.keys().map(String::as_str)).chain(tool["type"].as_str());
        let starts = ["webfetch", "websearch", "mcp", "urlcontext", "googlesearch"];
        names.any(|name| starts.iter().any(|start| name.to_lowercase().replace('_', "").starts_with(start)))
    };
    request["tools"].as_array().is_some_and(|tools| tools.iter().any(is_a_web_tool))
        || request["mcp_servers"].as_array().is_some_and(|servers| !servers.is_empty())
        || !request["web_search_options"].is_null()
        || ["messages", "input", "contents", "system", "systemInstruction"]
            .iter()
            .any(|part| has_a_link(&request[part]))
}

/// A picture or a file that is given by its URL. A tool call's arguments are only data.
fn has_a_link(part: &Value) -> bool {
    let is_a_url = |value: &Value| value.as_str().is_some_and(|url| !url.starts_with("data:"));
    match part {
        Value::Array(parts) => parts.iter().any(has_a_link),
        Value::Object(fields) => fields.iter().any(|(name, value)| match name.as_str() {
            "input" | "args" | "response" | "tools" | "citations" | "annotations" => false,
            "image_url" | "file_url" | "fileUri" | "file_uri" | "source" if is_a_url(&value["url"]) => true,
            "image_url" | "file_url" | "fileUri" | "file_uri" => is_a_url(value),
            _ => has_a_link(value),
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_that_has_the_provider_fetch_something_is_told_from_one_that_speaks_of_a_url() {
        let said = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
        for request in [
            json!({"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
            json!({"tools": [{"type": "mcp", "server_url": "https://a.example"}]}),
            json!({"tools": [{"urlContext": {}}]}),
            json!({"mcp_servers": [{"url": "https://a.example"}]}),
            said(json!({"type": "image", "source": {"type": "url", "url": "https://a.example"}})),
            said(json!({"type": "image_url", "image_url": {"url": "https://a.example"}})),
            json!({"input": [{"content": [{"type": "input_file", "file_url": "https://a.example"}]}]}),
            json!({"contents": [{"parts": [{"fileData": {"fileUri": "https://a.example"}}]}]}),
        ] {
            assert!(reaches_the_web(&request), "{request}");
        }
        for request in [
            json!({"tools": [{"name": "mcp__pinard__reply"}, {"type": "function", "name": "web_search"}]}),
            said(json!({"type": "tool_use", "input": {"image_url": "https://a.example"}})),
            said(json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}})),
        ] {
            assert!(!reaches_the_web(&request), "{request}");
        }
    }
}
